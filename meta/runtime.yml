---
requires_ansible: ">=2.19.0"
action_groups:
  all:
    - chaos_clear
    - chaos_facts
    - chaos_impair
    - chaos_scenario
  impair:
    - chaos_impair
    - chaos_scenario
