---
- name: Set the group up
  ansible.builtin.import_tasks: group.yml
  vars:
    chaos_setcap_team: "{{ chaos_setcap_group }}"
    chaos_setcap_members: "{{ chaos_setcap_users }}"

- name: Install the interpreter with capabilities
  chaos.network.chaos_files:
    name: setcap
    interpreter_group: "{{ chaos_setcap_group }}"
