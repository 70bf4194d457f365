---
namespace: chaos
name: network
version: 0.2.0
readme: README.md
authors:
  - The chaos.network maintainers
description: Make Linux network links slow, lossy or broken on purpose, and report what the kernel really holds.
license:
  - GPL-3.0-or-later
tags:
  - networking
  - linux
  - testing
  - netem
repository: ""
build_ignore:
  - .*
  - dev
  - extensions
  - tests
  - pyproject.toml
  - "*.tar.gz"
