---
- name: Reach the wanted state
  ansible.builtin.include_tasks: "{{ chaos_bridge_state }}.yml"
