---
argument_specs:
  main:
    short_description: Install the daemon chaosd and the command chaos
    description:
      - Installs both from the controller, so the target needs no internet. Needs root, systemd and the ports that
        C(chaos_bridge) binds.
    options:
      chaos_service_rules:
        description:
          - Rules for C(port1) and C(port2), as the C(rules) of M(chaos.network.chaos_impair).
          - They are applied at each boot, and when they change.
        type: list
        elements: dict
        default: []
      chaos_service_tables:
        description: Distribution tables to install. Each name has the path of a file on the controller.
        type: dict
        default: {}
      chaos_service_profiles:
        description: Profiles of your own. By default those of the variable C(chaos_profiles).
        type: dict
      chaos_service_group:
        description: The group that may open the socket. It is made if need be.
        type: str
        default: chaos
      chaos_service_users:
        description: Existing users to add to the group. Its other members stay.
        type: list
        elements: str
        default: []
      chaos_service_wheels:
        description: The directory on the controller that has the libraries' wheels. Missing ones are fetched with pip.
        type: str
        default: ~/.cache/chaos-network/wheels
      chaos_service_state:
        description: V(absent) removes the programs, their user and tables, and the rules on both ports.
        type: str
        choices: [present, absent]
        default: present
