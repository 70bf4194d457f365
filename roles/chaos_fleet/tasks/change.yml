---
# Ansible would drop a host that fails, and run no `rescue` for one that is unreachable, so both stay in the play.
# Each step first looks at how the last one went on every host, and the caller's report fails the play.
- name: Change every host or none
  become: "{{ chaos_fleet_surveyed.needs_become | default(false) }}"
  timeout: "{{ chaos_fleet_timeout }}"
  ignore_errors: true # noqa: ignore-errors
  ignore_unreachable: true
  block:
    - name: Rehearse
      chaos.network.chaos_fleet:
        step: rehearse
        run: "{{ chaos_fleet_begun.run }}"

    - name: Apply
      chaos.network.chaos_fleet:
        step: apply
        run: "{{ chaos_fleet_begun.run }}"

    - name: Verify
      chaos.network.chaos_fleet:
        step: verify
        run: "{{ chaos_fleet_begun.run }}"

    - name: Confirm
      chaos.network.chaos_fleet:
        step: confirm
        run: "{{ chaos_fleet_begun.run }}"

    - name: Revert
      chaos.network.chaos_fleet:
        step: revert
        run: "{{ chaos_fleet_begun.run }}"
