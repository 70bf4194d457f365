---
- name: Close the persistent connection
  ansible.builtin.meta: reset_connection
