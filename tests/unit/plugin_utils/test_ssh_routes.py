"""The machines on SSH's way to a host, as the real `ssh -G` reports them. It connects to nothing."""

import shlex

import pytest

from ansible_collections.chaos.network.plugins.plugin_utils import ssh_routes

CONFIG = """
Host inner
    HostName 10.0.0.9
    ProxyJump middle
Host middle
    HostName 10.0.0.2
    Port 2200
    ProxyCommand ssh -F {path} -W %h:%p outer
Host outer
    HostName 10.0.0.1
"""


def way(arguments, host="db"):
    hops = ssh_routes.route(ssh_routes.Endpoint(host), tuple(shlex.split(arguments)))
    return " ".join(f"{hop.host}/{hop.port}" for hop in hops)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "db/22"),
        ("-p 2222", "db/2222"),
        ("-o Port=2222", "db/2222"),
        ("-J a,me@b:2200,[fd00::1]:7", "a/22 b/2200 fd00::1/7 db/22"),
        ("-o ProxyJump=none", "db/22"),
        ("-o 'ProxyCommand=nc %h %p'", "db/22"),
        ("-o 'ProxyCommand=ssh -i key -qW %h:%p -p2200 me@a'", "a/2200 db/22"),
        ("-o 'ProxyCommand=/usr/bin/ssh a -p 2200 -W %h:%p'", "a/2200 db/22"),
        ("-o 'ProxyCommand=ssh -W [%h]:%p me@fd00::1'", "fd00::1/22 db/22"),
        ("-o 'ProxyCommand=sshpass -p secret ssh a nc -p 9 %h %p'", "a/22 db/22"),
        ("-o 'ProxyCommand=ssh -F none -J a -W %h:%p b'", "a/22 b/22 db/22"),
        ("""-o 'ProxyCommand=ssh -F none -o ProxyCommand="ssh -W b:22 a" -W %h:%p b'""", "a/22 b/22 db/22"),
        ("""-o 'ProxyCommand=sh -c "sleep 1; ssh -W %h:%p a"'""", "a/22 db/22"),
    ],
)
def test_arguments_give_the_way(arguments, expected):
    assert way(f"-F none {arguments}") == expected


@pytest.mark.parametrize("option", ["-F {}", "-F{}", "-F none -F {}"])
def test_aliases_are_followed_through_included_files(tmp_path, option):
    top = tmp_path / "config"
    top.write_text(f"Include {tmp_path}/*.conf\n")
    (tmp_path / "hosts.conf").write_text(CONFIG.format(path=top))

    assert way(option.format(top), "inner") == "10.0.0.1/22 10.0.0.2/2200 10.0.0.9/22"


def test_the_systems_configuration_counts(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("Host *.internal\n  ProxyJump bastion\n")
    monkeypatch.setattr(ssh_routes, "SYSTEM_CONFIG", tmp_path / "config")

    assert ssh_routes._may_reroute.__wrapped__(())
