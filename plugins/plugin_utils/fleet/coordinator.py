"""The decisions that need every host's answer: the plan, whether a step may begin, and the report."""

from __future__ import annotations

import functools
import math
import time
import uuid
from collections.abc import Callable, Collection

from ...module_utils._fleet.steps import APPLY, CONFIRM, DEFAULT_WITHIN_NS, REVERT, SURVEY, VERIFY, read_within
from ...module_utils._model.divergence import FOREIGN_STATE
from ...module_utils._model.errors import InputError
from ...module_utils._model.units import SECOND
from ...module_utils._model.values import read
from . import variables
from .job import Job, Json, Plan, Scene, Surveys, some
from .ledger import ORDER, QUESTION, Ledger

REHEARSE = "rehearse"
CHANGING_STEPS = (REHEARSE, APPLY, VERIFY, CONFIRM)
LINK, STATUS = "link", "status"

_SETTINGS = "settings"
# A host waits this many times as long as the rehearsal of all hosts took: it must outlast two slower steps.
_PATIENCE = 6
_SILENT = "It gave no answer in time."


def _job(kind: str, scene: Scene) -> Job:
    from . import link_jobs, site_jobs, sites, status

    if kind == STATUS:
        return status.Status(scene)
    absent = variables.is_absent(scene, f"{kind}_state")
    if kind == LINK:
        return link_jobs.Repair(scene) if absent else link_jobs.Impair(scene)
    if absent:
        return site_jobs.Removal(scene, kind)
    return site_jobs.Wan(scene) if kind == sites.WAN else site_jobs.Partition(scene)


def begin(kind: str, scene: Scene) -> Ledger:
    variables.refuse_slips(scene.typed)
    job, within = _job(kind, scene), scene.variable("confirm_within")
    within_ns = None if within is None else read("chaos_confirm_within", within, read_within)
    ledger = Ledger(uuid.uuid4().hex)
    ledger.open(job)
    ledger.write(_SETTINGS, "", {"within_ns": within_ns})
    for host, question in job.questions.items():
        ledger.write(QUESTION, host, {"options": question, "bystander": host in job.bystanders})
    return ledger


def _error(outcome: Json) -> str | None:
    return outcome.get("error") if outcome else _SILENT


def _plan(ledger: Ledger, routed: Callable[[], Collection[str]]) -> Json:
    job = ledger.job()
    outcomes = {host: ledger.read(SURVEY, host) for host in job.questions}
    errors = {host: error for host, outcome in outcomes.items() if (error := _error(outcome))}
    try:
        plan = job.plan(Surveys({host: outcomes[host] for host in outcomes if host not in errors}, errors, routed))
    except InputError as error:
        plan = Plan(failures=[str(error)])
    ledger.write_all(ORDER, plan.orders)
    alone = [host for host, order in plan.orders.items() if "change" in order and outcomes[host].get("impairer")]
    if alone:
        plan.warnings.append(f"If the controller dies, the chaos_impairer of {some(alone)} will not go back by itself.")
    return {
        "all_or_nothing": job.all_or_nothing,
        "hosts": list(plan.orders),
        "failures": list(dict.fromkeys(plan.failures)),
        "warnings": list(dict.fromkeys([*job.warnings, *plan.warnings])),
        "data": plan.data,
        "made_s": time.monotonic(),
    }


def plan(ledger: Ledger, routed: Callable[[], Collection[str]] = tuple) -> Json:
    return dict(ledger.once("plan", lambda: _plan(ledger, routed)))


def is_due(ledger: Ledger, step: str, host: str) -> bool:
    """Whether the host has anything to do in this step, if all has gone well."""
    if step == REHEARSE:
        return True
    return bool(
        ledger.read(REHEARSE, host).get("writes") if step == APPLY else ledger.read(APPLY, host).get("unconfirmed")
    )


def _failures(ledger: Ledger, step: str) -> list[str]:
    alike: dict[str, list[str]] = {}
    for host in plan(ledger)["hosts"]:
        if is_due(ledger, step, host) and (error := _error(ledger.read(step, host))):
            alike.setdefault(error, []).append(host)
    return [f"{some(hosts)}: {error}" for error, hosts in alike.items()]


def _has_failed(ledger: Ledger, step: str) -> bool:
    return bool(_failures(ledger, step))


def failed_step(ledger: Ledger, before: str | None = None) -> str | None:
    """The first step that a host failed, among those before this one. One worker looks, for all."""
    for step in CHANGING_STEPS[: CHANGING_STEPS.index(before) if before else None]:
        if ledger.once(step, functools.partial(_has_failed, ledger, step)):
            return step
    return None


def within(ledger: Ledger) -> str:
    """How long a host waits for the next step. The first call comes when the rehearsal has ended."""

    def measure() -> str:
        rehearsal_s = time.monotonic() - plan(ledger)["made_s"]
        sized_ns = max(DEFAULT_WITHIN_NS, math.ceil(_PATIENCE * rehearsal_s) * SECOND)
        return f"{(ledger.read(_SETTINGS)['within_ns'] or sized_ns) / SECOND:g}s"

    return str(ledger.once("within", measure))


def _aftermath(ledger: Ledger, step: str) -> str:
    if step == REHEARSE:
        return "Nothing was changed."
    touched = [host for host in plan(ledger)["hosts"] if ledger.has(APPLY, host)]
    lost = [host for host in touched if _error(ledger.read(REVERT, host))]
    # A host that is lost while it confirms may have heard that or not, and another impairer keeps no countdown.
    unsure = [host for host in lost if step == CONFIRM or ledger.read(SURVEY, host).get("impairer")]
    waiting = sorted(set(lost) - set(unsure))
    if not lost:
        return "Every host has its earlier rules again."
    return " ".join(
        [
            *([f"{some(waiting)} will go back to the earlier rules within {within(ledger)}."] if waiting else []),
            *([f"{some(unsure)} may keep the new rules: look with chaos.network.status."] if unsure else []),
            "Every other host has its earlier rules.",
        ]
    )


def _change_failure(ledger: Ledger, planned: Json, check_mode: bool) -> str | None:
    if planned["failures"]:
        return f"{some(planned['failures'], ' ')} Nothing was changed."
    step = failed_step(ledger, APPLY if check_mode else None)
    return step and f"The step {step} failed. {some(_failures(ledger, step), ' ')} {_aftermath(ledger, step)}"


def _removal_failures(ledger: Ledger, planned: Json) -> list[str]:
    failures = list(planned["failures"])
    for host in planned["hosts"]:
        if error := _error(ledger.read(APPLY, host)):
            links = ledger.read(ORDER, host).get("links")
            failures.append(f"Link {', '.join(links)}: {host}: {error}" if links else f"{host}: {error}")
    return failures


def _differences(divergences: list[Json]) -> list[str]:
    """A playbook's user sees no result, so what was not applied as asked is a warning."""
    alike: dict[str, dict[str, None]] = {}
    for item in divergences:
        if item.get("reason") != FOREIGN_STATE:
            text = (
                f"{item.get('field')} {item.get('requested')!r} became {item.get('applied')!r} ({item.get('reason')})"
            )
            alike.setdefault(text, {})[item["host"]] = None
    return [f"On {some(hosts)}, {text}." for text, hosts in alike.items()]


def report(ledger: Ledger, check_mode: bool) -> Json:
    planned = plan(ledger)
    if planned["all_or_nothing"]:
        failure, more = _change_failure(ledger, planned, check_mode), {}
    else:
        failures = _removal_failures(ledger, planned)
        failure = f"Not all was repaired. {' '.join(failures)}" if failures else None
        more = {"failures": failures}
    hosts = () if failure and planned["all_or_nothing"] else planned["hosts"]
    last = {host: ledger.read(APPLY, host) or ledger.read(REHEARSE, host) for host in hosts}
    divergences = [{"host": host, **item} for host, got in last.items() for item in got.get("divergences", ())]
    return {
        **planned["data"],
        **more,
        "changed_hosts": [host for host, outcome in last.items() if outcome.get("changed")],
        "divergences": divergences,
        "notes": [*planned["warnings"], *_differences(divergences)],
        "failure": failure,
    }
