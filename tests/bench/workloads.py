"""The options that are timed. The rate differs from round to round, so that each round is a change."""

from typing import Any

from tests.support.network import Namespace

Options = dict[str, Any]


def add_interfaces(namespace: Namespace, count: int) -> None:
    namespace.add_interfaces(*(f"link{number}" for number in range(count)))


def whole(round_number: int) -> Options:
    """One rule on each interface that add_interfaces made."""
    return {"interface": "link*", "rate": f"{10 + round_number}mbit"}


def scoped(round_number: int) -> Options:
    return {**whole(round_number), "rules": [{"match": {"port": 1000 + number}} for number in range(256)]}
