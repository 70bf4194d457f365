---
# It changes nothing, and needs no privilege.
- name: Show the state of links, site tables and partitions
  hosts: all
  gather_facts: false
  tasks:
    # The role checks its variables once. Ansible's own check would start a process for every host.
    - name: Run the role
      ansible.builtin.import_role:
        name: chaos.network.chaos_status
        rolespec_validate: false
      vars:
        chaos_fleet_is_whole_play: true
