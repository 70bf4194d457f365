---
chaos_appliance_hosts: appliance
chaos_setcap_users: [tester]
chaos_service_tables:
  steps: "{{ lookup('ansible.builtin.env', 'MOLECULE_SCENARIO_DIRECTORY') }}/files/steps.dist"
chaos_service_rules:
  - {interface: port2, delay: 100ms, jitter: 1ms, distribution: steps}
