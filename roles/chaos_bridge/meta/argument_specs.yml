---
argument_specs:
  main:
    short_description: Join two spare ports in a transparent bridge
    description:
      - Builds a bridge with no address and no traffic of its own, binds its ports as C(port1) and C(port2), and brings it
        back at boot. Needs root and systemd.
    options:
      chaos_bridge_ports:
        description:
          - Two interfaces, such as V([eth1, eth2]). The first is C(port1), which faces the client.
          - Where both have PCI addresses, the first must have the lower one.
        type: raw
        default: []
      chaos_bridge_mtu:
        description: The MTU of both ports. By default they keep their own.
        type: raw
      chaos_bridge_state:
        description: V(absent) clears the ports' rules, gives them their earlier settings and removes the bridge.
        type: str
        choices: [present, absent]
        default: present
