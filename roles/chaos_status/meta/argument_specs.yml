---
argument_specs:
  main:
    short_description: Show the state of links, site tables and partitions
    description:
      - Prints a line for each link of C(chaos_links), and registers the table as C(chaos_status_result).
    # The table is not listed, because Ansible would template all of it again for every host.
    options:
      chaos_link:
        description: Only these links, or V(all), and no other hosts.
        type: raw
      chaos_step_timeout:
        description: The seconds that one host has for one step. The default is 120.
        type: int
