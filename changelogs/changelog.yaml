---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: 'The first release. It has modules that set, remove and read
        rules, play scenarios and replay traces; playbooks for

        links, site tables and partitions; and roles that build an in-line appliance.

        '
    fragments:
      - first.yml
    modules:
      - description: Change rules so that they go back by themselves unless confirmed
        name: chaos_change
        namespace: ''
      - description: Remove impairments from network links
        name: chaos_clear
        namespace: ''
      - description: Gather the impairments that a host's kernel holds
        name: chaos_facts
        namespace: ''
      - description: Install or remove the files of one appliance role
        name: chaos_files
        namespace: ''
      - description: Take one step of a job on links, a site table or a partition
        name: chaos_fleet
        namespace: ''
      - description: Make a network link slow, lossy or broken
        name: chaos_impair
        namespace: ''
      - description: Join two ports in a transparent bridge, and bind them as port1
          and port2
        name: chaos_ports
        namespace: ''
      - description: Play a timeline of impairments, or replay a trace
        name: chaos_scenario
        namespace: ''
    release_date: '2027-01-04'
