---
# Only the hosts of the links that chaos_link names are contacted.
- name: Repair links
  hosts: all
  gather_facts: false
  tasks:
    # The role checks its variables once. Ansible's own check would start a process for every host.
    - name: Run the role
      ansible.builtin.import_role:
        name: chaos.network.chaos_link
        rolespec_validate: false
      vars:
        chaos_link_state: absent
        chaos_fleet_is_whole_play: true
