---
# When a task that runs once fails, Ansible drops the other hosts even if they are rescued. So each host fails for
# itself, unless the play has nothing else in it.
- name: Stop if that failed # noqa: run-once[task]
  ansible.builtin.fail:
    msg: "{{ chaos_fleet_failure }}"
  when: chaos_fleet_failure is not none
  run_once: "{{ chaos_fleet_failure is none or chaos_fleet_is_whole_play | default(false) }}"
