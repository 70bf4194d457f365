---
- name: Build the appliance
  ansible.builtin.import_playbook: chaos.network.appliance
