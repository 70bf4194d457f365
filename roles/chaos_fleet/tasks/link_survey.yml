---
- name: Begin
  ansible.builtin.import_tasks: begin.yml

# Unlike a condition on each task, this starts no process for a host that leaves.
- name: Let the host go if the request does not concern it
  ansible.builtin.meta: end_role
  when: inventory_hostname is not chaos.network.participant(chaos_fleet_begun.run)

- name: Ask the others
  ansible.builtin.import_tasks: plan.yml
