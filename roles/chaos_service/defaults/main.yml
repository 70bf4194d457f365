---
chaos_service_state: "{{ chaos_appliance_state | default('present') }}"
chaos_service_group: chaos
chaos_service_users: []
chaos_service_rules: []
chaos_service_tables: {}
chaos_service_profiles: "{{ chaos_profiles | default({}) }}"
chaos_service_wheels: ~/.cache/chaos-network/wheels
