---
argument_specs:
  main:
    short_description: The steps that the roles for links, sites and partitions share
    description:
      - Surveys, plans, and changes every host or none. Its caller then takes the step V(report).
    options:
      chaos_fleet_job:
        description: V(link), V(status), V(wan) or V(partition).
        type: str
