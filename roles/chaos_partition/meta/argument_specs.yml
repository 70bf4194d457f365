---
argument_specs:
  main:
    short_description: Cut groups of hosts apart
    description:
      - Loses every packet between the sides but Ansible's own, on all hosts or none.
    options:
      chaos_partition_sides:
        description: Two or more host patterns. Healing needs none.
        type: raw
      chaos_partition_one_way:
        description: Whether a side only cannot send to those after it. The default is V(false).
        type: raw
      chaos_partition_expire:
        description: The cut heals itself after this long. It needs a unit.
        type: raw
      chaos_partition_state:
        description: V(present) (the default) or V(absent).
        type: str
      chaos_confirm_within:
        description: How long a host waits for the next step before it goes back. By default at least 60s.
        type: raw
      chaos_step_timeout:
        description: The seconds that one host has for one step. The default is 120.
        type: int
