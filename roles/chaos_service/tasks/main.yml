---
- name: Reach the wanted state
  ansible.builtin.include_tasks: "{{ chaos_service_state }}.yml"
