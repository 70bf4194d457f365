---
- name: Remove the interpreter
  chaos.network.chaos_files:
    name: setcap
    state: absent
  register: chaos_setcap_files

- name: Remove the group if nothing else needs it
  ansible.builtin.import_tasks: no_group.yml
  when: chaos_setcap_files is changed and chaos_setcap_group == 'chaos' and 'service' not in chaos_setcap_files.others
