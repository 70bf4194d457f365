"""The state of every link, as data and as lines."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._model import options
from ...module_utils._model.rule import DEFAULT_LAYER, EGRESS, INGRESS
from ...module_utils._model.units import SECOND
from ...module_utils._model.values import Json
from . import links, placement, sites
from .job import FleetJob, FleetPlan, InventoryContext, Surveys, some
from .placement import UNREACHABLE, Placement, Problem, Spot

CLEAN, IMPAIRED, SCOPED, FOREIGN, NOT_APPLICABLE = "clean", "impaired", "scoped", "foreign", "not-applicable"
# A link's state is the first of these that one of its directions has.
_STATES = (UNREACHABLE, NOT_APPLICABLE, FOREIGN, IMPAIRED, SCOPED, CLEAN)
_RULE_KEYS = ("direction", "layer", "match", "exclude", "summary", "impairment", "expires_in_ns")
_LONGEST_SCOPE = 80


def _rules(spot: Spot | Problem, direction: str, surveys: Surveys) -> list[Json]:
    if isinstance(spot, Problem):
        return []
    return [
        {"host": spot.host, "interface": spot.interface, **{key: state[key] for key in _RULE_KEYS if key in state}}
        for state in surveys.answers[spot.host]["interfaces"][spot.interface].get("applied", ())
        if state.get("direction", EGRESS) == direction
    ]


def _direction(located: Placement, way: int, surveys: Surveys) -> Json:
    """Describes one direction of a link, with the ingress rules of the interface that the other one leaves by."""
    sender, receiver = located.link.ways[way]
    row: Json = {"from": sender.host, "to": receiver.host, "rules": []}
    if located.obstacle:
        return {**row, "state": NOT_APPLICABLE, "reason": located.obstacle}
    spot = located.spots[way]
    if isinstance(spot, Problem):
        return {**row, "state": UNREACHABLE if spot.kind == UNREACHABLE else NOT_APPLICABLE, "reason": spot.message}
    answer = surveys.answers[spot.host]
    rules = _rules(spot, EGRESS, surveys) + _rules(located.spots[1 - way], INGRESS, surveys)
    divergences = answer["interfaces"][spot.interface].get("divergences", ())
    altered = any((item["direction"], item["field"]) == (EGRESS, "qdisc-tree") for item in divergences)
    state = IMPAIRED if any("match" not in rule for rule in rules) else SCOPED if rules else CLEAN
    return {
        **row,
        "state": FOREIGN if altered or placement.is_foreign(spot, surveys) else state,
        "host": spot.host,
        "interface": spot.interface,
        "rules": rules,
        "unconfirmed": any(item["interface"] == spot.interface for item in answer["unconfirmed"]),
    }


def _link_row(located: Placement, surveys: Surveys) -> Json:
    directions = [_direction(located, way, surveys) for way in (0, 1)]
    return {
        "name": located.link.name,
        "endpoints": [{"host": end.host, "interface": end.interface} for end in located.link.ends],
        "via": located.link.via,
        "state": min((direction["state"] for direction in directions), key=_STATES.index),
        "directions": directions,
    }


def _summary(rule: Mapping[str, object]) -> str:
    layer, left_ns = rule.get("layer", DEFAULT_LAYER), rule.get("expires_in_ns")
    notes = [f"layer {layer}"] if layer != DEFAULT_LAYER else []
    notes += [f"on ingress of {rule['host']}"] if rule.get("direction") == INGRESS else []
    notes += [f"except {_scope(rule['exclude'])}"] if "exclude" in rule else []
    notes += [f"expires in {-(-left_ns // SECOND)}s"] if isinstance(left_ns, int) else []
    return f"{rule.get('summary', IMPAIRED)}" + (f" ({', '.join(notes)})" if notes else "")


def _scope(match: object) -> str:
    words = options.words(match)
    return words if len(words) <= _LONGEST_SCOPE else f"{words[:_LONGEST_SCOPE].rpartition(',')[0]},..."


def _arrow(direction: Json) -> str:
    return f"{direction['from']}->{direction['to']}"


def _cell(direction: Json) -> str:
    state, rules = direction["state"], direction["rules"]
    texts = {
        IMPAIRED: " and ".join(_summary(rule) for rule in rules if "match" not in rule),
        SCOPED: f"scoped ({len(rules)})",
        FOREIGN: "foreign qdisc",
        NOT_APPLICABLE: "n/a",
    }
    return f"{_arrow(direction)}: {texts.get(state, state)}" + (
        " [unconfirmed]" if direction.get("unconfirmed") else ""
    )


def _link_lines(link: links.DeclaredLink, row: Json) -> Iterator[str]:
    directions = row["directions"]
    reasons = {item["reason"]: None for item in directions if item["state"] == NOT_APPLICABLE}
    ends = f"{link.ends[0]} <-> {link.ends[1]}" + (f" via {link.via}" if link.via else "")
    yield "  ".join([link.name, ends, *map(_cell, directions), *reasons])
    for direction in directions:
        scoped = (rule for rule in direction["rules"] if "match" in rule)
        yield from (f"  {_arrow(direction)}  {_scope(rule['match'])}  {_summary(rule)}" for rule in scoped)


def _layer_row(host: str, layer: str, answer: Json) -> Json:
    states = [state for facts in answer["interfaces"].values() for state in facts.get("applied", ())]
    return {
        "host": host,
        "layer": layer,
        "summaries": [state.get("summary", IMPAIRED) for state in states if state.get("layer") == layer],
        "unconfirmed": any(item["layer"] == layer for item in answer["unconfirmed"]),
    }


def _layer_rows(hosts: Sequence[str], surveys: Surveys) -> Iterator[Json]:
    """Describes each layer that any host has, on every host: that is how a half-made change shows."""
    for layer in (sites.WAN, sites.PARTITION):
        rows = [_layer_row(host, layer, surveys.answers[host]) for host in hosts if host in surveys.answers]
        if any(row["summaries"] or row["unconfirmed"] for row in rows):
            yield from rows


def _layer_lines(rows: Sequence[Json]) -> Iterator[str]:
    """Formats the layers' rows. Hosts that hold the same share a line."""
    alike: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        text = ("; ".join(sorted(set(row["summaries"]))) or CLEAN) + (" [unconfirmed]" if row["unconfirmed"] else "")
        alike.setdefault((row["layer"], text), []).append(row["host"])
    return (f"layer {layer}  {some(hosts)}: {text}" for (layer, text), hosts in alike.items())


class Status(FleetJob):
    """Reads the state of links. With no `chaos_link` it also asks every host about site tables and partitions."""

    def __init__(self, context: InventoryContext) -> None:
        super().__init__()
        self._inventory = set(context.groups["all"])
        self._links = links.chosen(context, default=links.ALL)[0]
        self._hosts = list(context.playing) if context.variable("link") is None else []
        self.queries = {**{host: {"detail": True} for host in self._hosts}, **links.queries(context, self._links)}
        self.bystanders = set(self.queries)

    def plan(self, surveys: Surveys) -> FleetPlan:
        rows = [_link_row(placement.locate(link, surveys, self._inventory), surveys) for link in self._links]
        layers = list(_layer_rows(self._hosts, surveys))
        lines = [line for pair in zip(self._links, rows) for line in _link_lines(*pair)]
        lines += _layer_lines(layers)
        unread = [row["name"] for row in rows if row["state"] == UNREACHABLE]
        gaps = [f"Could not fully read {some(unread)}."] if unread else []
        gaps += [some(map(surveys.error, surveys.errors), " ")] if surveys.errors else []
        data = {
            "links": rows,
            "layers": layers,
            "partial": bool(gaps),
            "unread_hosts": dict(surveys.errors),
            "lines": lines or ["There are no links, and no host that was read has a site table or a partition."],
        }
        return FleetPlan(warnings=[" ".join(["Partial scan.", *gaps])] if gaps else [], data=data)
