---
# Only the sites in chaos_wan_paths get rules. Other hosts are asked whether they hold old ones.
- name: Put distance between sites
  hosts: all
  gather_facts: false
  tasks:
    # The role checks its variables once. Ansible's own check would start a process for every host.
    - name: Run the role
      ansible.builtin.import_role:
        name: chaos.network.chaos_wan
        rolespec_validate: false
      vars:
        chaos_fleet_is_whole_play: true
