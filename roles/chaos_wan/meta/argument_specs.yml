---
argument_specs:
  main:
    short_description: Put distance between sites
    description:
      - Gives each host one rule for each remote site of C(chaos_wan_paths), on all hosts or none.
      - Each entry has C(between), or C(from) and C(to), and C(rtt), C(profile) or impairment options.
    # The table is not listed, because Ansible would template all of it again for every host.
    options:
      chaos_wan_state:
        description: V(present) (the default) or V(absent).
        type: str
      chaos_wan_expire:
        description: The rules remove themselves after this long. It needs a unit.
        type: raw
      chaos_confirm_within:
        description: How long a host waits for the next step before it goes back. By default at least 60s.
        type: raw
      chaos_step_timeout:
        description: The seconds that one host has for one step. The default is 120.
        type: int
