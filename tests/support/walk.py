"""Random tasks, and a plain model of the rules that they should leave.

The model is a dictionary from a place to its options, just as a playbook would spell them.
"""

import json
from typing import NamedTuple

# Options that are drawn together. The first names the group, and a zero for it clears it.
_RATE_GROUPS = [
    {"rate": ["64kbit", "9001bit", "10mbit", "40gbit"]},
    {"rate": ["2mbit", "100mbit"], "burst": [4000, 64000]},
    {"rate": ["3mbit", "1gbit"], "queue": [7, 500, "80ms"]},
]
_DROP_GROUPS = [
    {"drop": [{"nth": 1}, {"nth": 9, "filter": ["udp port 53", "vlan 7"]}, {"nth": 0, "filter": "tcp"}, {"filter": 0}]},
    {
        "drop": [
            {"quota": {"bytes": "1MB", "percent": 40}, "flow": {"one_in": 3}},
            {"window": {"start": "1s", "outage": "2s"}, "quota": 0},
            {"window": {"outage": "1s", "period": "1m", "jitter": "0.5s"}},
        ]
    },
]
_NETEM_GROUPS = [
    {"delay": ["250us", "30ms", "5s"]},
    {"delay": ["40ms", "1s"], "limit": [50, 5000]},
    {"jitter": ["2ms", "10ms"], "delay": ["50ms"], "keep_order": [True, False]},
    {"jitter": ["3ms"], "delay": ["20ms"], "distribution": ["uniform", "normal", "pareto", "paretonormal"]},
    {"loss": [0.01, 5, 100]},
    {"loss": [1, 20], "loss_correlation": [25, 60]},
    {"loss": [3], "ecn": [True]},
    {"gemodel": [{"p": 2}, {"p": 1, "r": 20, "bad_loss": 80, "good_loss": 0.5}]},
    {"duplicate": [1, 50]},
    {"corrupt": [0.1, 10]},
    {"corrupt": [5], "corrupt_correlation": [30]},
    {"reorder": [5, 25], "delay": ["15ms"], "reorder_gap": [1, 4]},
    {"slot": [{"min_delay": "1ms", "max_delay": "4ms"}, {"min_delay": "2ms", "max_delay": "2ms", "packets": 8}]},
]
_CLEARABLE = ("delay", "jitter", "loss", "duplicate", "corrupt", "rate", "drop")
_IMPAIRMENTS = {"delay", "loss", "gemodel", "duplicate", "corrupt", "slot", "rate", "drop"}
_NEEDS = {
    "burst": "rate",
    "queue": "rate",
    "limit": "delay",
    "jitter": "delay",
    "reorder": "delay",
    "keep_order": "jitter",
    "distribution": "jitter",
    "loss_correlation": "loss",
    "ecn": "loss",
    "corrupt_correlation": "corrupt",
}
_MATCHES = [
    {},
    {},
    {"port": 5201},
    {"proto": "tcp", "dst_port": ["8000-8100", 443]},
    {"dst": ["192.0.2.0/24", "2001:db8::/32"]},
    {"vlan": 7},
]
_MIRRORED_KEYS = {"dst": "src", "dst_port": "src_port"}
_LAYERS = ("default", "wan")


class RuleKey(NamedTuple):
    interface: str
    direction: str
    match: str
    layer: str


def _sides(direction, match):
    """Each direction that is meant, with the match as it applies there."""
    if direction != "both":
        return [(direction, json.dumps(match, sort_keys=True))]
    mirrored = {_MIRRORED_KEYS.get(key, key): value for key, value in match.items()}
    return _sides("egress", match) + _sides("ingress", mirrored)


def _named_places(task):
    """Each place that an impair task names, with the options given for it."""
    for rule in task["rules"]:
        options = dict(rule)
        layer = options.pop("layer", task.get("layer", "default"))
        for direction, match in _sides(options.pop("direction", "egress"), options.pop("match", {})):
            for interface in task["interface"]:
                yield RuleKey(interface, direction, match, layer), options


def _in_scope(place, task):
    return place.interface in task["interface"] and task.get("layer", place.layer) == place.layer


def _after_impair(rules, task):
    after = {
        place: options
        for place, options in rules.items()
        if not (task["state"] == "overridden" and _in_scope(place, task))
    }
    for place, given in _named_places(task):
        earlier = after.pop(place, {})
        options = {**earlier, **given} if task["state"] == "merged" else dict(given)
        if given.get("drop"):
            modes = {**(earlier.get("drop", {}) if task["state"] == "merged" else {}), **given["drop"]}
            options["drop"] = {mode: settings for mode, settings in modes.items() if settings} or 0
        options = {name: value for name, value in options.items() if value is False or value != 0}
        if options.keys() - {"priority", "exclude"}:
            after[place] = options
    return after


def _after_clear(rules, task):
    def goes(place):
        sides = _sides(task.get("direction", "both"), task.get("match", {}))
        return _in_scope(place, task) and any(
            place.direction == direction and ("match" not in task or place.match == match) for direction, match in sides
        )

    return {place: options for place, options in rules.items() if not goes(place)}


def _is_valid(rules):
    for place, options in rules.items():
        if not options.keys() & _IMPAIRMENTS or {"loss", "gemodel"} <= options.keys():
            return False
        if any(_NEEDS[name] not in options for name in options.keys() & _NEEDS):
            return False
        # Some kernels refuse a netem that duplicates beside any other.
        if "duplicate" in options and sum(other[:2] == place[:2] for other in rules) > 1:
            return False
    return True


class Walk:
    """Draws valid tasks one after another, and keeps in `rules` what they should have left."""

    def __init__(self, random, interfaces, scoped, netem):
        self.rules = {}
        self._random = random
        self._interfaces = interfaces
        self._scoped = scoped
        self._groups = _RATE_GROUPS + _DROP_GROUPS + (_NETEM_GROUPS if netem else [])

    def step(self):
        """Return "impair" or "clear", and its options."""
        if self.rules and self._chance(0.15):
            task = self._clear_task()
            self.rules = _after_clear(self.rules, task)
            return "clear", task
        while True:
            task = self._impair_task()
            places = [place for place, _options in _named_places(task)]
            after = _after_impair(self.rules, task)
            if len(set(places)) == len(places) and _is_valid(after):
                self.rules = after
                return "impair", task

    def rules_of(self, interface):
        """The model's rules for one interface, as a task's `rules`."""
        return [
            {"direction": place.direction, "match": json.loads(place.match), "layer": place.layer, **options}
            for place, options in self.rules.items()
            if place.interface == interface
        ]

    def _chance(self, probability):
        return self._random.random() < probability

    def _maybe(self, probability, **choices):
        """Where rules are scoped, each of these options with that probability."""
        return {
            name: self._random.choice(values)
            for name, values in choices.items()
            if self._scoped and self._chance(probability)
        }

    def _some_interfaces(self):
        return self._random.sample(self._interfaces, self._random.randint(1, len(self._interfaces)))

    def _clear_task(self):
        place = self._maybe(0.5, direction=["egress", "ingress"], match=_MATCHES, layer=_LAYERS)
        return {"interface": self._some_interfaces(), **place}

    def _impair_task(self):
        state = self._random.choice(["replaced", "replaced", "merged", "merged", "overridden"])
        count = self._random.randint(1, 3) if self._scoped else 1
        rules = [self._rule() for _ in range(count)]
        layer = self._maybe(0.25, layer=_LAYERS)
        return {"interface": self._some_interfaces(), "state": state, "rules": rules, **layer}

    def _rule(self):
        rule = {
            **self._maybe(0.6, direction=["ingress", "both"], match=_MATCHES),
            **self._maybe(0.15, layer=_LAYERS, priority=[-100, 5], exclude=[[{"port": 22}], [{"host": "192.0.2.9"}]]),
        }
        for group in self._random.sample(self._groups, self._random.randint(1, 3)):
            rule.update({name: self._random.choice(values) for name, values in group.items()})
        if self._chance(0.3):
            rule[self._random.choice(_CLEARABLE)] = 0
        return rule
