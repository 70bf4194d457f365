"""Site tables and partitions. Each replaces one layer on every host of the play."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping

from ...module_utils._model import request, values
from ...module_utils._model.errors import InputError
from ...module_utils._model.rule import SPARE
from ...module_utils._model.values import Json, read
from . import sites, variables
from .job import FleetJob, FleetPlan, InventoryContext, Surveys, require_playing, some
from .sites import PARTITION, WAN, Members

_PRIORITIES = {WAN: -100, PARTITION: 100}


def _unread(layer: str, hosts: list[str]) -> list[str]:
    return [f"Could not look for old rules of layer {layer} on {some(hosts)}."] if hosts else []


class _LayerJob(FleetJob):
    """Replaces one layer on groups of hosts. A host outside every group is changed only if it still holds the layer."""

    all_or_nothing = True

    def __init__(self, context: InventoryContext, layer: str, path: str, members: Members) -> None:
        super().__init__()
        self._layer, self._members = layer, members
        self._site = sites.site_of_each(path, members)
        require_playing(context, self._site)
        self.queries = {host: {} for host in context.playing}
        self.bystanders = self.queries.keys() - self._site.keys()
        self._settings: Json = {"priority": _PRIORITIES[layer], "management": SPARE}
        prefix, expire = f"chaos_{layer}_", context.variable(f"{layer}_expire")
        if expire is not None:
            self._settings["expire"] = expire
            variables.require_units(prefix, self._settings)
            with variables.named_with(prefix):
                request.read_impair({"expire": expire, "rules": []})
        elif "chaos_expire" in context.typed:
            self.warnings.append(f"chaos_expire is for links. These rules end only with {prefix}expire.")

    def rules(self, site: str, addresses: Mapping[str, str]) -> Iterator[Json]:
        raise NotImplementedError

    def _misfits(self, surveys: Surveys) -> Iterator[str]:
        for host in self._site:
            answer = surveys.answers.get(host)
            if answer is None:
                yield surveys.error(host)
            elif answer.get("given_interface") and answer["given_interface"] not in answer["names"]:
                yield f"chaos_host_interface: {host} has no {answer['given_interface']!r}. Name one that it has."
            elif answer.get("impairer") and not answer.get("given_interface"):
                yield f"{host} has another impairer, which cannot follow routes. Set its chaos_host_interface."

    def plan(self, surveys: Surveys) -> FleetPlan:
        failures = list(self._misfits(surveys))
        if failures:
            return FleetPlan(failures=failures)
        addresses = sites.addresses(self._members, surveys.answers)

        @functools.cache
        def host_plan(site: str | None, interface: str | None) -> Json:
            common = {**self._settings, **({"interface": interface} if interface else {})}
            rules = [{**rule, **common} for rule in self.rules(site, addresses)] if site else []
            return {"change": {"state": request.OVERRIDDEN, "layer": self._layer, "rules": rules}}

        host_plans = {
            host: host_plan(self._site.get(host), answer.get("given_interface"))
            for host, answer in surveys.answers.items()
            if host in self._site or self._layer in answer["layers"]
        }
        return FleetPlan(host_plans, warnings=_unread(self._layer, list(surveys.errors)))


def _table_members(context: InventoryContext, table: Mapping[sites.Pair, Json]) -> Members:
    return {site: list(context.groups[site]) for site in {site: None for pair in table for site in pair}}


class Wan(_LayerJob):
    def __init__(self, context: InventoryContext) -> None:
        self._table = sites.read_table(context)
        if not self._table:
            raise InputError(
                "chaos_wan_paths is missing or empty. Write it like `[{between: [eu, us], rtt: 80ms}]`, "
                "or remove the rules with `chaos_wan_state: absent`.",
                option=sites.PATHS,
            )
        super().__init__(context, WAN, sites.PATHS, _table_members(context, self._table))
        self.warnings += [f"The site {site} has no hosts." for site, hosts in self._members.items() if not hosts]

    def rules(self, site: str, addresses: Mapping[str, str]) -> Iterator[Json]:
        for other, dst in addresses.items():
            if self._table.get((site, other)):
                yield {"match": {"dst": dst}, **self._table[site, other]}


class Partition(_LayerJob):
    def __init__(self, context: InventoryContext) -> None:
        super().__init__(context, PARTITION, sites.SIDES, sites.read_sides(context))
        self._one_way = read("chaos_partition_one_way", context.variable("partition_one_way") or False, values.flag)

    def rules(self, site: str, addresses: Mapping[str, str]) -> Iterator[Json]:
        """Drops what a side sends to the others, or in a one-way partition to those after it."""
        sides = list(self._members)
        at = sides.index(site)
        cut = sides[at + 1 :] if self._one_way else sides[:at] + sides[at + 1 :]
        if cut:
            yield {"match": {"dst": ",".join(addresses[side] for side in cut)}, "loss": "100%"}


class Removal(FleetJob):
    """Clears a layer, and goes on past failures as every repair does. Without its groups, any host may hold it."""

    def __init__(self, context: InventoryContext, layer: str) -> None:
        super().__init__()
        self._layer = layer
        self.queries = {host: {} for host in context.playing}
        try:
            members = _table_members(context, sites.read_table(context)) if layer == WAN else sites.read_sides(context)
        except InputError:
            members = {}
        self._named = {host for hosts in members.values() for host in hosts}
        self.bystanders = self.queries.keys() - self._named if members else set()

    def _may_hold(self, host: str, answer: Json) -> bool:
        waiting = (item["layer"] for item in answer["unconfirmed"])
        return host in self._named or self._layer in (*answer["layers"], *waiting)

    def plan(self, surveys: Surveys) -> FleetPlan:
        host_plan = {"clear": [{"layer": self._layer}]}
        return FleetPlan(
            {host: host_plan for host, answer in surveys.answers.items() if self._may_hold(host, answer)},
            [surveys.error(host) for host in surveys.errors if host not in self.bystanders],
            _unread(self._layer, [host for host in surveys.errors if host in self.bystanders]),
        )
