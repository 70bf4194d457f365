---
title: chaos.network
changes_file: changelog.yaml
changes_format: combined
keep_fragments: false
notesdir: fragments
prelude_section_name: release_summary
prelude_section_title: Release Summary
new_plugins_after_name: removed_features
output:
  - file: CHANGELOG.rst
    format: rst
sections:
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [breaking_changes, Breaking Changes and Upgrade Steps]
  - [deprecated_features, Deprecated Features]
  - [removed_features, Removed Features]
  - [security_fixes, Security Fixes]
  - [bugfixes, Bugfixes]
  - [known_issues, Known Issues]
changelog_nice_yaml: true
