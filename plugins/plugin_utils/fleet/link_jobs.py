"""Impairing and repairing links."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._model import options, profiles, request, values
from ...module_utils._model.errors import InputError, about
from ...module_utils._model.options import LOSS_MODELS
from ...module_utils._model.rule import BOTH, DEFAULT_LAYER, EGRESS, INGRESS
from ...module_utils._model.values import Json, read
from . import links, placement, variables
from .job import FleetJob, FleetPlan, InventoryContext, Surveys, require_playing, some
from .links import DeclaredLink
from .placement import Placement, Problem, Spot
from .variables import PREFIX

_OTHER_WAY = {"src": "dst", "dst": "src", "src_port": "dst_port", "dst_port": "src_port"}


def _swapped(match: Any) -> Any:
    if isinstance(match, list):
        return list(map(_swapped, match))
    return {_OTHER_WAY.get(key, key): value for key, value in match.items()}


def _given(context: InventoryContext, names: tuple[str, ...]) -> Json:
    found = {name: context.variable(name) for name in names}
    return {name: value for name, value in found.items() if value is not None}


class _LinkJob(FleetJob):
    def __init__(self, context: InventoryContext) -> None:
        super().__init__()
        self._inventory = set(context.groups["all"])
        self._links, self._all = links.chosen(context)
        self._sender = variables.optional(context, "from", values.text)
        if self._sender:
            self._keep_links_of(self._sender)
        self.queries = links.queries(context, self._links)

    def _keep_links_of(self, sender: str) -> None:
        own = [link for link in self._links if self._ways(link)]
        if not own or (not self._all and len(own) < len(self._links)):
            ends = {end.host: None for link in self._links if link not in own for end in link.ends}
            raise values.invalid("chaos_from", sender, f"is no endpoint of the link. Use one of {some(ends)}.")
        self._links = own

    def _ways(self, link: DeclaredLink) -> list[int]:
        return [way for way, (sender, _receiver) in enumerate(link.ways) if self._sender in (None, sender.host)]

    def _oriented(self, written: Json, way: int) -> Json:
        """Turns a match to suit a way. It is written for the packets of `chaos_from`, or else of the first endpoint."""
        turned = ("match", "exclude") if way and not self._sender else ()
        return {key: _swapped(value) if key in turned else value for key, value in written.items()}

    def _located(self, surveys: Surveys) -> Iterator[Placement]:
        return (placement.locate(link, surveys, self._inventory) for link in self._links)


def _halves(given: Json, own_profiles: object) -> list[Json]:
    """The options of each way. The first endpoint is a profile's client, unless `uplink` is ingress."""
    explicit = {key: value for key, value in given.items() if key not in ("profile", "uplink")}
    if "profile" not in given:
        if "uplink" in given:
            raise about("uplink", " does nothing without chaos_profile. Add that, or remove it.", given["uplink"])
        return [explicit, explicit]
    displaced = LOSS_MODELS if explicit.keys() & set(LOSS_MODELS) else ()
    halves = [
        {**{key: value for key, value in half.items() if key not in displaced}, **explicit}
        for half in profiles.halves(given["profile"], own_profiles)
    ]
    uplink = read("uplink", given.get("uplink", EGRESS), values.choice(EGRESS, INGRESS))
    return halves if uplink == EGRESS else halves[::-1]


class Impair(_LinkJob):
    all_or_nothing = True

    def __init__(self, context: InventoryContext) -> None:
        super().__init__(context)
        if self._all:
            raise about("chaos_link", ": 'all' is only for repair and status. Name each link to impair.", links.ALL)
        given = _given(context, variables.LINK_OPTIONS)
        if not given.keys() & {"profile", *options.OPTIONS}:
            listed = ", ".join(PREFIX + name for name in (*options.EFFECTS, "profile"))
            raise InputError(f"There is no impairment to set. Give one of {listed}.", None)
        variables.require_units(PREFIX, given)
        self._layer = given.pop("layer", DEFAULT_LAYER)
        with variables.named_with(PREFIX):
            self._halves = _halves(given, context.variable("profiles"))
            for half in self._halves:
                request.read_impair({**half, "interface": "any", "layer": self._layer, "state": request.MERGED})
        for link in self._links:
            if obstacle := link.obstacle(self._inventory):
                raise InputError(f"The link {link.name} cannot be impaired. {obstacle}", "chaos_link", link.name)
            require_playing(context, (host for host, _interface in link.interfaces() if host in self._inventory))

    def _refusals(self, located: Placement, surveys: Surveys) -> Iterator[str]:
        """Says why a link is refused. Both ends count even under `chaos_from`: either may carry Ansible's own path."""
        if located.obstacle:
            yield f"The link {located.link.name} cannot be impaired. {located.obstacle}"
        yield from (surveys.error(host) for host, _interface in located.link.interfaces() if host in surveys.errors)
        for way, spot in enumerate(located.spots):
            if isinstance(spot, Problem):
                yield spot.message
            elif way in self._ways(located.link) and placement.is_foreign(spot, surveys):
                yield (
                    f"{spot.host}@{spot.interface} has a root qdisc that someone else installed. "
                    "Remove it with chaos_clear and `remove_foreign: true`."
                )

    def plan(self, surveys: Surveys) -> FleetPlan:
        plan = FleetPlan()
        for located in self._located(surveys):
            plan.failures += self._refusals(located, surveys)
            for way in () if plan.failures else self._ways(located.link):
                spot = located.spots[way]
                if isinstance(spot, Spot):
                    change = {"state": request.MERGED, "layer": self._layer, "rules": []}
                    rules = plan.host_plans.setdefault(spot.host, {}).setdefault("change", change)["rules"]
                    rules.append({"interface": spot.interface, **self._oriented(self._halves[way], way)})
                if check := placement.route_check(located, way, surveys):
                    sender = located.link.ways[way][0].host
                    plan.host_plans.setdefault(sender, {}).setdefault("routes", []).append(check)
        return FleetPlan(failures=plan.failures) if plan.failures else plan


class Repair(_LinkJob):
    def __init__(self, context: InventoryContext) -> None:
        super().__init__(context)
        self._scope = {"layer": DEFAULT_LAYER, **_given(context, ("layer", "match"))}
        with variables.named_with(PREFIX):
            self._layer = request.read_clear(self._scope).layer

    def _add_clear(self, plan: FleetPlan, spot: Spot, way: int) -> None:
        """Adds an interface to its host's calls of chaos_clear. Interfaces that are cleared alike share a call."""
        scope = {**self._oriented(self._scope, way), "direction": EGRESS if self._sender else BOTH}
        calls = plan.host_plans.setdefault(spot.host, {"clear": []})["clear"]
        alike = [call for call in calls if {**call, "interface": None} == {**scope, "interface": None}]
        if alike:
            alike[0]["interface"].append(spot.interface)
        else:
            calls.append({**scope, "interface": [spot.interface]})

    def _left_over(self, spot: Spot, surveys: Surveys) -> Iterator[str]:
        facts: Mapping[str, Any] = surveys.answers[spot.host]["interfaces"][spot.interface]
        layers = sorted({state.get("layer", DEFAULT_LAYER) for state in facts.get("applied", ())} - {self._layer})
        if layers:
            yield f"{spot.host}@{spot.interface} keeps the rules of other layers: {some(layers)}."
        if placement.is_foreign(spot, surveys):
            yield f"{spot.host}@{spot.interface} keeps a root qdisc that someone else installed."

    def plan(self, surveys: Surveys) -> FleetPlan:
        plan = FleetPlan(data={"skipped_links": {}})
        for located in self._located(surveys):
            name = located.link.name
            if located.obstacle and self._all:
                plan.data["skipped_links"][name] = located.obstacle
            elif located.obstacle:
                plan.failures.append(f"The link {name} can never be impaired. {located.obstacle}")
            for way in () if located.obstacle else self._ways(located.link):
                spot = located.spots[way]
                if isinstance(spot, Spot):
                    self._add_clear(plan, spot, way)
                    plan.host_plans[spot.host].setdefault("links", {})[name] = None
                    plan.warnings += self._left_over(spot, surveys)
                else:
                    problems = plan.warnings if spot.kind == placement.MISSING else plan.failures
                    problems.append(f"Link {name}: {spot.message}")
        return plan
