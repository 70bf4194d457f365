---
major_changes:
  - Add the playbooks ``impair``, ``repair``, ``status``, ``wan`` and ``partition`` and their roles, which change named
    links, site tables and partitions on all hosts or none.
minor_changes:
  - Add ``chaos_change``, whose rules go back by themselves unless they are confirmed.
  - The host variable ``chaos_impairer`` hands a host's tasks over to another collection.
  - Add metadata for execution environments.
