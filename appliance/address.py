"""Where chaosd listens."""

SOCKET = "/run/chaos/chaosd.sock"
