---
- name: Take the steps
  ansible.builtin.import_role:
    name: chaos.network.chaos_fleet
    tasks_from: link_survey
    rolespec_validate: false
  vars:
    chaos_fleet_job: status

- name: Report # noqa: run-once[task]
  chaos.network.chaos_fleet:
    step: report
    run: "{{ chaos_fleet_begun.run }}"
  run_once: true
  register: chaos_status_result

- name: Show the table # noqa: run-once[task]
  ansible.builtin.debug:
    msg: "{{ chaos_status_result.lines }}"
  run_once: true

- name: Give the table to ansible-runner and AWX # noqa: run-once[task]
  ansible.builtin.set_stats:
    data:
      chaos_status: "{{ chaos_status_result }}"
    aggregate: false
  run_once: true
