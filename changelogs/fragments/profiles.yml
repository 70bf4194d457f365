major_changes:
  - Add ``profile``, ``uplink`` and the variable ``chaos_profiles``, for named links such as ``3g``.
