---
galaxy_info:
  author: The chaos.network maintainers
  description: Impair or repair named links
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
