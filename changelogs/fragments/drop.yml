---
minor_changes:
  - chaos_impair - the ``drop`` option drops every Nth packet, packets past a quota or in outage windows, whole flows, and
    packets that match pcap expressions.
  - chaos_facts - the capabilities include ``ebpf``, ``ebpf_modes`` and ``libpcap``.
