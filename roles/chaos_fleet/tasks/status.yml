---
- name: Begin
  ansible.builtin.import_tasks: begin.yml

- name: Keep the hosts to be read
  ansible.builtin.import_tasks: narrow.yml

- name: Ask them
  ansible.builtin.import_tasks: plan.yml
