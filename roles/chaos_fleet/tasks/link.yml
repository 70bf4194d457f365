---
- name: Ask the links' hosts
  ansible.builtin.import_tasks: link_survey.yml

- name: Change
  ansible.builtin.import_tasks: change.yml
