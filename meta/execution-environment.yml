---
# ansible-builder installs these on the controller, which sends pyroute2 to targets that lack it.
version: 1
dependencies:
  python: requirements.txt
