---
- name: Begin
  ansible.builtin.import_tasks: begin.yml

- name: Ask every host
  ansible.builtin.import_tasks: plan.yml

- name: Change
  ansible.builtin.import_tasks: change.yml
