---
argument_specs:
  main:
    short_description: Impair or repair named links
    description:
      - Impairs the links of the inventory variable C(chaos_links) on all their hosts or none, or repairs them.
      - Each option of M(chaos.network.chaos_impair) that is not fixed by the link is a variable C(chaos_<option>).
    # The table is not listed, because Ansible would template all of it again for every host.
    options:
      chaos_link:
        description: A link's name, or a list of them. For a repair, also V(all).
        type: raw
      chaos_link_state:
        description: V(present) (the default) impairs, and V(absent) repairs.
        type: str
      chaos_from:
        description: Only the packets that this endpoint sends. By default both directions.
        type: str
      chaos_confirm_within:
        description: How long a host waits for the next step before it goes back. By default at least 60s.
        type: raw
      chaos_step_timeout:
        description: The seconds that one host has for one step. The default is 120.
        type: int
