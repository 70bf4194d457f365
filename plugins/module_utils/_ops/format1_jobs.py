"""The migration of unconfirmed changes, which format 1 kept as jobs. They move to the records of their rules."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._engine import report, resources
from .._engine.transaction import Transaction
from .._engine.views import View
from .._model import options, request
from .._model.rule import Pending, Rule, RuleKey, SshPeer
from .._plan import goals
from .._plan.goals import Goal
from .._runner.journal import Job

UNCONFIRMED = "unconfirmed"


def is_change(details: Any) -> bool:
    """Whether this is how format 1 wrote a change, in a job or as `undo`."""
    keys = {"ifindex", "earlier", "earlier_deadline_ns", "written", "written_deadline_ns"}
    return "overtaken" in details and "deadline_ns" in details and all(set(one) == keys for one in details["entries"])


def _fingerprints(view: View) -> dict[RuleKey, int]:
    """Returns the checksums by which a job knew whether a rule was still the one that its change had written."""
    rules = zip(goals.baselines(view.in_force, view.now_ns), report.as_options(view))
    written = {key: {name: value for name, value in rule.items() if name != "expire"} for key, rule in rules}
    return {key: zlib.crc32(json.dumps({**written[key], "interface": ""}, sort_keys=True).encode()) for key in written}


def _earlier(entry: Mapping[str, Any], now_ns: int) -> Rule:
    ((_target, (edit,)),) = request.read_impair(entry["earlier"]).entries
    rule = Rule(edit.key, options.build("", edit.given, ()), **edit.settings, deadline_ns=entry["earlier_deadline_ns"])
    origin_ns = resources.window_origin_ns(rule.impairment, None, now_ns)
    return replace(rule, resources=rule.resources._replace(window_origin_ns=origin_ns))


def marked(name: str, details: Mapping[str, Any], view: View) -> goals.Rules:
    """Returns the rules of an interface, with those that the change wrote marked as its own."""
    rules, found, entries = view.unexpired, _fingerprints(view), details["entries"]
    # A change that a later task has overtaken, or that was not written whole, can only go back.
    size = len(entries) + (details["overtaken"] or any(entry["written"] is None for entry in entries))
    for entry in (entry for entry in entries if entry["ifindex"] == view.state.link.index):
        earlier = _earlier(entry, view.now_ns)
        rule = rules.get(earlier.key) or Rule(earlier.key)
        has_run_out = not rule.is_active and (entry["written_deadline_ns"] or view.now_ns + 1) <= view.now_ns
        is_as_written = has_run_out or entry["written"] in (None, found.get(rule.key, 0))
        if is_as_written and not rule.scenario and not (view.state.egress.foreign and rule.key.direction == "egress"):
            pending = Pending(name, details["deadline_ns"], size, earlier if earlier.is_active else None)
            rules[rule.key] = replace(rule, pending=pending)
    return rules


def take_over(transaction: Transaction, jobs: Sequence[Job]) -> None:
    (job,) = jobs
    session = transaction.open(None)
    transaction.begin({(session, entry["ifindex"]) for entry in job.details["entries"]})
    peers = tuple(SshPeer(**peer) for peer in job.details["peers"])
    transaction.commit(lambda view: Goal(marked(job.name, job.details, view), peers=peers))
