---
release_summary: The first release.
major_changes:
  - The modules ``chaos_impair``, ``chaos_clear`` and ``chaos_facts`` set, remove and read rules, for whole interfaces
    or matched traffic, in either direction and in any network namespace.
