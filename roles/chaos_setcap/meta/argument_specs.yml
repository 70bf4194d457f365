---
argument_specs:
  main:
    short_description: Let a group run the modules without become
    description:
      - Installs a private Python with C(cap_bpf,cap_net_admin,cap_net_raw=ep) that only root and the group can run.
        The modules move to it by themselves. Needs root.
    options:
      chaos_setcap_group:
        description: The group, which is made if need be.
        type: str
        default: chaos
      chaos_setcap_users:
        description: Existing users to add to the group. Its other members stay.
        type: list
        elements: str
        default: []
      chaos_setcap_state:
        description: V(absent) removes the interpreter, and the group C(chaos) unless chaosd still uses it.
        type: str
        choices: [present, absent]
        default: present
