---
chaos_bridge_state: "{{ chaos_appliance_state | default('present') }}"
chaos_bridge_ports: []
chaos_bridge_mtu:
