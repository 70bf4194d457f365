---
- name: Take the steps
  ansible.builtin.import_role:
    name: chaos.network.chaos_fleet
    tasks_from: link
    rolespec_validate: false
  vars:
    chaos_fleet_job: link

- name: Report # noqa: run-once[task]
  chaos.network.chaos_fleet:
    step: report
    run: "{{ chaos_fleet_begun.run }}"
  run_once: true
  register: chaos_link_result

- name: Fail if the job did
  ansible.builtin.import_role:
    name: chaos.network.chaos_fleet
    tasks_from: fail
  vars:
    chaos_fleet_failure: "{{ chaos_link_result.failure }}"
