---
galaxy_info:
  author: The chaos.network maintainers
  description: Lets a group run the modules without become
  license: GPL-3.0-or-later
  min_ansible_version: "2.19"
  platforms:
    - name: Debian
    - name: Ubuntu
    - name: EL
dependencies: []
