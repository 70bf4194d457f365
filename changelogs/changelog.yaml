ancestor: null
releases:
  0.1.0:
    changes:
      major_changes:
      - The modules ``chaos_impair``, ``chaos_clear`` and ``chaos_facts`` set, remove
        and read rules, for whole interfaces or matched traffic, in either direction
        and in any network namespace.
      release_summary: The first release.
    fragments:
    - modules.yml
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
    - description: Make a network link slow, lossy or broken
      name: chaos_impair
      namespace: ''
    release_date: '2027-01-04'
