---
ancestor: null
releases:
  0.1.0:
    changes:
      release_summary: 'The first release. It has modules that set, remove and read
        rules, play scenarios and replay traces; playbooks for

        links, site tables and partitions; and roles that build an in-line appliance.

        '
    fragments:
      - first.yml
    modules:
      - description: Change rules so that they go back by themselves unless confirmed
        name: chaos_change
        namespace: ''
      - description: Remove impairments from network links
        name: chaos_clear
        namespace: ''
      - description: Gather the impairments that a host's kernel holds
        name: chaos_facts
        namespace: ''
      - description: Install or remove the files of one appliance role
        name: chaos_files
        namespace: ''
      - description: Take one step of a job on links, a site table or a partition
        name: chaos_fleet
        namespace: ''
      - description: Make a network link slow, lossy or broken
        name: chaos_impair
        namespace: ''
      - description: Join two ports in a transparent bridge, and bind them as port1
          and port2
        name: chaos_ports
        namespace: ''
      - description: Play a timeline of impairments, or replay a trace
        name: chaos_scenario
        namespace: ''
    release_date: '2027-01-04'
  0.2.0:
    changes:
      breaking_changes:
        - A lone rule now hangs under an htb root, as scoped rules do, so every rule
          needs the kernel modules ``sch_htb`` and ``cls_bpf``. A script that reads
          ``tc qdisc show`` finds netem or tbf below that root.
        - A user's timers pass to this release at that user's first task. Until then
          they cannot take back an unconfirmed change on an interface that another
          user has changed with this release. Where several users share an interface,
          let such changes end before the upgrade.
        - Rules, scenarios and unconfirmed changes of 0.1.0 are read as they are,
          and rewritten when a task first changes them. 0.1.0 fails on an interface
          that this release has changed, so upgrade every controller, run the playbook
          ``chaos.network.appliance`` again on each appliance, and clear all rules
          before a downgrade.
        - The ``pyroute2_path`` and ``pyroute2_sha256`` of the option ``controller``
          are now one key, ``pyroute2``. Only the action plugin sets it.
      bugfixes:
        - A scenario and an unconfirmed change end on time even if the earlier rule
          needed DNS or a table that has since changed.
        - A scenario no longer keeps a container's namespace alive, or the ``ifb``
          of an interface that was deleted.
        - A scenario no longer makes an unconfirmed change permanent.
        - A task that is killed while a second rule or a scenario joins a lone rule
          no longer loses that rule.
        - Rules are no longer missed, or lost, while other devices are being deleted.
        - The runner survives a limit on processes.
        - chaosd names the right ``field`` in every error, and a deeply nested value
          is an input error.
      minor_changes:
        - A deadline is no longer rounded down to 20 ms, and scenarios need no thread
          each.
        - A rule that could not be put back is reported as the divergence ``not-restored``.
        - A second rule joins the first, and a lone rule gains or loses its ``rate``,
          with no loss of packets.
        - An error that one option caused has its path in ``option``. In Python it
          also has the ``value``.
        - chaos_change - take ``profiles`` and the variable ``chaos_profiles``. Any
          user who may change rules can verify, confirm or revert a change.
        - chaos_impair, chaos_scenario - add ``dscp`` to ``match`` and ``exclude``,
          by number or by name.
        - chaos_impair, chaos_scenario - add ``loss_states``, netem's four-state loss.
      release_summary: Every rule now has one record in the kernel, so going back
        needs no file and no DNS. There is four-state loss, and matching by DSCP.
      security_fixes:
        - Root's ``chaos_clear`` no longer follows a link that another user has put
          among the notes of scenarios.
    fragments:
      - core.yml
    release_date: '2027-01-04'
