---
- name: Turn hosts with two spare ports into in-line appliances
  hosts: "{{ chaos_appliance_hosts | default('chaos_appliances') }}"
  become: true
  gather_facts: false
  roles:
    - role: chaos.network.chaos_bridge
    - role: chaos.network.chaos_setcap
    - role: chaos.network.chaos_service
