---
- name: Reach the wanted state
  ansible.builtin.include_tasks: "{{ chaos_setcap_state }}.yml"
