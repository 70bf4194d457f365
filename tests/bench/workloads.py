"""The options that are timed. The rate differs from round to round, so that each round is a change."""

import ipaddress
from typing import Any

from tests.support.network import Namespace

Options = dict[str, Any]


def add_interfaces(namespace: Namespace, count: int) -> None:
    namespace.add_interfaces(*(f"link{number}" for number in range(count)))


def whole(round_number: int) -> Options:
    """One rule on each interface that add_interfaces made."""
    return {"interface": "link*", "rate": f"{10 + round_number}mbit"}


def single(round_number: int) -> Options:
    return {**whole(round_number), "interface": "link0"}


def scoped(round_number: int, count: int = 256) -> Options:
    return {**single(round_number), "rules": [{"match": {"port": 1000 + number}} for number in range(count)]}


def addresses(round_number: int, count: int = 4000) -> Options:
    """No two are neighbours, so none can be joined into a network."""
    hosts = [str(ipaddress.ip_address("198.18.0.1") + 3 * number) for number in range(count)]
    return {**single(round_number), "match": {"host": hosts}}
