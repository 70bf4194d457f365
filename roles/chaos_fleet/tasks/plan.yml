---
- name: Survey
  chaos.network.chaos_fleet:
    step: survey
    run: "{{ chaos_fleet_begun.run }}"
  timeout: "{{ chaos_fleet_timeout }}"
  ignore_errors: true
  ignore_unreachable: true
  register: chaos_fleet_surveyed

- name: Plan # noqa: run-once[task]
  chaos.network.chaos_fleet:
    step: plan
    run: "{{ chaos_fleet_begun.run }}"
  run_once: true
