---
major_changes:
  - The module ``chaos_scenario`` plays timed steps, or replays a mahimahi or CSV trace, on the target by itself.
  - The options ``profile`` and ``uplink`` and the variable ``chaos_profiles`` give named links such as ``3g``.
