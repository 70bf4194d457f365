---
chaos_fleet_timeout: "{{ chaos_step_timeout | default(120) }}"
