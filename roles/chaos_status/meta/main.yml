---
galaxy_info:
  author: The chaos.network maintainers
  description: Show the state of links, site tables and partitions
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
