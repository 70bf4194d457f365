---
- name: Remove the appliance
  ansible.builtin.import_playbook: chaos.network.appliance
  vars:
    chaos_appliance_state: absent
