---
chaos_setcap_state: "{{ chaos_appliance_state | default('present') }}"
chaos_setcap_group: chaos
chaos_setcap_users: []
