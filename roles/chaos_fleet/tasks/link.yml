---
- name: Begin
  ansible.builtin.import_tasks: begin.yml

- name: Keep the links' hosts
  ansible.builtin.import_tasks: narrow.yml

- name: Ask them
  ansible.builtin.import_tasks: plan.yml

- name: Change
  ansible.builtin.import_tasks: change.yml
