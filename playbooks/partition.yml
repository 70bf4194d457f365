---
# Only the hosts in chaos_partition_sides get rules. Other hosts are asked whether they hold old ones.
- name: Cut groups of hosts apart
  hosts: all
  gather_facts: false
  tasks:
    # The role checks its variables once. Ansible's own check would start a process for every host.
    - name: Run the role
      ansible.builtin.import_role:
        name: chaos.network.chaos_partition
        rolespec_validate: false
      vars:
        chaos_fleet_is_whole_play: true
