"""The migration of unconfirmed changes, which format 1 kept as jobs. They move to the records of their rules."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._engine import report, resources
from .._engine.transaction import Transaction
from .._engine.views import View
from .._host import clock
from .._model import options, request
from .._model.rule import EGRESS, Pending, Rule, RuleKey, SshPeer
from .._plan import goals
from .._plan.goals import Goal
from .._runner.journal import Job

UNCONFIRMED = "unconfirmed"


def _fingerprints(view: View) -> dict[RuleKey, int]:
    """Returns the checksums by which a job knew whether a rule was still the one that its change had written."""
    rules = zip(goals.baselines(view.in_force, view.now_ns), report.as_options(view))
    written = {key: {name: value for name, value in rule.items() if name != "expire"} for key, rule in rules}
    return {key: zlib.crc32(json.dumps({**written[key], "interface": ""}, sort_keys=True).encode()) for key in written}


def _earlier(entry: Mapping[str, Any]) -> Rule:
    ((_target, (edit,)),) = request.read_impair(entry["earlier"]).entries
    rule = Rule(edit.key, options.build("", edit.given, ()), **edit.settings, deadline_ns=entry["earlier_deadline_ns"])
    origin_ns = resources.window_origin_ns(rule.impairment, None, clock.now_ns())
    return replace(rule, resources=rule.resources._replace(window_origin_ns=origin_ns))


def read_change(name: str, details: Mapping[str, Any]) -> Callable[[View], Goal]:
    """Reads a job's details or `undo`. The goal of an interface has the rules that the change wrote as pending."""
    entries = [
        (one["ifindex"], _earlier(one), one["written"], one["written_deadline_ns"]) for one in details["entries"]
    ]
    # A change that a later task has overtaken, or that was not written whole, can only go back.
    size = len(entries) + (details["overtaken"] or any(entry[2] is None for entry in entries))
    pending = Pending(name, details["deadline_ns"], size, None)
    peers = tuple(SshPeer(**one) for one in details["peers"])

    def goal(view: View) -> Goal:
        rules, found = view.unexpired, _fingerprints(view)
        for _index, earlier, written, deadline_ns in (entry for entry in entries if entry[0] == view.state.link.index):
            rule = rules.get(earlier.key) or Rule(earlier.key)
            has_run_out = not rule.is_active and (deadline_ns or view.now_ns + 1) <= view.now_ns
            is_foreign = view.state.egress.foreign and rule.key.direction == EGRESS
            if (has_run_out or written in (None, found.get(rule.key, 0))) and not (rule.scenario or is_foreign):
                rules[rule.key] = replace(
                    rule, pending=pending._replace(earlier=earlier if earlier.is_active else None)
                )
        return Goal(rules, peers=peers)

    return goal


def take_over(transaction: Transaction, jobs: Sequence[Job]) -> None:
    (job,) = jobs
    transaction.begin({(transaction.open(None), entry["ifindex"]) for entry in job.details["entries"]})
    transaction.commit(read_change(job.name, job.details))
