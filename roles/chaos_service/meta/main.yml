---
galaxy_info:
  author: The chaos.network maintainers
  description: The daemon chaosd and the command chaos
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
