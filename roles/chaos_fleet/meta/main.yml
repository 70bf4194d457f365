---
galaxy_info:
  author: The chaos.network maintainers
  description: The steps that the roles for links, sites and partitions share
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
