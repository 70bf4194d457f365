---
galaxy_info:
  author: The chaos.network maintainers
  description: A transparent bridge whose ports are port1 and port2
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
