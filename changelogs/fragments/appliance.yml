---
minor_changes:
  - appliance playbook - turns a host with two spare ports into an in-line impairer, with the roles ``chaos_bridge``,
    ``chaos_setcap`` and ``chaos_service``, the daemon ``chaosd`` and the command ``chaos``.
  - chaos_facts - returns an appliance's ``ports``. Every module takes ``port1`` and ``port2`` as interfaces.
