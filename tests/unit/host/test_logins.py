"""Finding the SSH connection by which a process was reached."""

import socket

import pytest

from ansible_collections.chaos.network.plugins.module_utils._host import logins


@pytest.fixture(autouse=True)
def _no_ancestors(monkeypatch):
    monkeypatch.setattr(logins, "_inherited", lambda _parent_id: (None, False))


@pytest.mark.parametrize(
    ("announced", "expected"),
    [
        ("10.0.0.1 40000 10.0.0.2 22", [("10.0.0.1", "10.0.0.2", 22, "")]),
        ("::ffff:10.0.0.1 40000 ::ffff:10.0.0.2 2222", [("10.0.0.1", "10.0.0.2", 2222, "")]),
        ("fe80::1%eth0 40000 fe80::2%eth0 22", [("fe80::1", "fe80::2", 22, "eth0")]),
        ("UNKNOWN 65535 UNKNOWN 65535", []),
        ("", []),
    ],
)
def test_the_variable_that_sshd_sets_is_read(monkeypatch, announced, expected):
    monkeypatch.setenv("SSH_CONNECTION", announced)

    found = [
        (logins.formatted(one.peer), logins.formatted(one.local), one.port, one.zone) for one in logins.current(None)
    ]

    assert found == expected


def test_without_it_every_connection_to_the_port_counts(monkeypatch):
    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        with socket.create_connection(("127.0.0.1", port), source_address=("127.0.0.2", 0)), server.accept()[0]:
            assert logins.Login(logins.packed("127.0.0.2"), logins.packed("127.0.0.1"), port) in logins.current(port)
