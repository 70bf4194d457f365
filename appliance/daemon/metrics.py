"""Prometheus metrics. Each scrape reads the kernel, so they show the modules' rules too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from ...plugins.module_utils._model.options import words
from ...plugins.module_utils._model.values import Json
from .backend import LINK_COUNTERS

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_RULE_KEY = ("port", "direction", "layer", "match")
_RULE_COUNTERS = {
    "tx_bytes": "Bytes that the rule has sent on.",
    "tx_packets": "Packets that the rule has sent on.",
    "dropped": "Packets lost on purpose or to a full queue.",
    "overlimits": "Waits for the rate.",
    "requeues": "Packets that the device handed back.",
}
_RULE_GAUGES = {"backlog_bytes": "Bytes that the rule holds now.", "backlog_packets": "Packets that it holds now."}
# Each setting's place in the wire form, and what turns it into the base unit.
_SETTINGS = {
    "delay_seconds": ("latency", "delay_ns", 1e9),
    "jitter_seconds": ("latency", "jitter_ns", 1e9),
    "loss_ratio": ("loss", "percent", 100),
    "rate_bytes_per_second": ("rate", "bits_per_second", 8),
}


def _labels(rule: Json) -> list[str]:
    return [rule["port"], rule["direction"], rule["layer"], words(rule.get("match", {}))]


class _Reading(Collector):
    def __init__(self, ports: Mapping[str, Json], stats: Mapping[str, Json]) -> None:
        self._ports = ports
        self._stats = stats

    def _of_ports(self) -> Iterator[Metric]:
        rules = GaugeMetricFamily("chaos_port_rules", "Rules on the port.", labels=("port", "interface"))
        for port, state in self._ports.items():
            rules.add_metric((port, state["interface"]), len(state["applied"]))
        yield rules
        for key in LINK_COUNTERS:
            counter = CounterMetricFamily(f"chaos_port_{key}", f"The device's own {key}.", labels=("port",))
            for port, stats in self._stats.items():
                counter.add_metric((port,), stats["link"][key])
            yield counter

    def _of_rules(self) -> Iterator[Metric]:
        counted = [(_labels(rule), rule) for stats in self._stats.values() for rule in stats["rules"]]
        for key, meaning in {**_RULE_COUNTERS, **_RULE_GAUGES}.items():
            kind = CounterMetricFamily if key in _RULE_COUNTERS else GaugeMetricFamily
            family = kind(f"chaos_rule_{key}", meaning, labels=_RULE_KEY)
            for labels, rule in counted:
                family.add_metric(labels, rule[key])
            yield family

    def _of_settings(self) -> Iterator[Metric]:
        applied = [(_labels(rule), rule["impairment"]) for state in self._ports.values() for rule in state["applied"]]
        for name, (section, key, per_unit) in _SETTINGS.items():
            gauge = GaugeMetricFamily(
                f"chaos_rule_{name}", f"The rule's {section}.{key}, if it has one.", labels=_RULE_KEY
            )
            for labels, impairment in applied:
                if key in impairment.get(section, ()):
                    gauge.add_metric(labels, impairment[section][key] / per_unit)
            yield gauge

    def collect(self) -> list[Metric]:
        return [*self._of_ports(), *self._of_rules(), *self._of_settings()]


def text(ports: Mapping[str, Json], stats: Mapping[str, Json]) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Reading(ports, stats))
    return generate_latest(registry)
