---
- name: Read the request # noqa: run-once[task]
  chaos.network.chaos_fleet:
    step: begin
    job: "{{ chaos_fleet_job }}"
  run_once: true
  register: chaos_fleet_begun

- name: Refuse a bad request
  ansible.builtin.import_tasks: fail.yml
  vars:
    chaos_fleet_failure: "{{ chaos_fleet_begun.failure }}"
