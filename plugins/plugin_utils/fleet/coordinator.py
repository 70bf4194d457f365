"""The decisions that need every host's answer: the plan, whether a step may begin, and the report."""

from __future__ import annotations

import functools
import math
import time
import uuid
from collections.abc import Callable, Collection

from ...module_utils._model.change import APPLY, CONFIRM, DEFAULT_WITHIN_NS, REVERT, SURVEY, VERIFY, read_within
from ...module_utils._model.errors import InputError
from ...module_utils._model.units import SECOND
from ...module_utils._model.values import Json, choice
from ...module_utils._plan.divergences import FOREIGN_STATE
from . import link_jobs, site_jobs, sites, status, variables
from .job import FleetJob, FleetPlan, InventoryContext, Surveys, some
from .run_store import HOST_PLAN, QUERY, RunStore

REHEARSE = "rehearse"
CHANGING_STEPS = (REHEARSE, APPLY, VERIFY, CONFIRM)
LINK, STATUS = "link", "status"

_SETTINGS = "settings"
# A host waits this many times as long as the rehearsal of all hosts took: it must outlast two slower steps.
_PATIENCE = 6
_SILENT = "It gave no answer in time."


def _job(kind: str, context: InventoryContext) -> FleetJob:
    if kind == STATUS:
        return status.Status(context)
    absent = variables.optional(context, f"{kind}_state", choice("present", "absent")) == "absent"
    if kind == LINK:
        return link_jobs.Repair(context) if absent else link_jobs.Impair(context)
    if absent:
        return site_jobs.Removal(context, kind)
    return site_jobs.Wan(context) if kind == sites.WAN else site_jobs.Partition(context)


def begin(kind: str, context: InventoryContext) -> RunStore:
    variables.refuse_slips(context.typed)
    job, within_ns = _job(kind, context), variables.optional(context, "confirm_within", read_within)
    store = RunStore(uuid.uuid4().hex)
    store.open(job)
    store.write(_SETTINGS, "", {"within_ns": within_ns})
    for host, query in job.queries.items():
        store.write(QUERY, host, {"options": query, "bystander": host in job.bystanders})
    return store


def _error(outcome: Json) -> str | None:
    return outcome.get("error") if outcome else _SILENT


def _plan(store: RunStore, routed: Callable[[], Collection[str]]) -> Json:
    job = store.job()
    outcomes = {host: store.read(SURVEY, host) for host in job.queries}
    errors = {host: error for host, outcome in outcomes.items() if (error := _error(outcome))}
    try:
        plan = job.plan(Surveys({host: outcomes[host] for host in outcomes if host not in errors}, errors, routed))
    except InputError as error:
        plan = FleetPlan(failures=[str(error)])
    store.write_all(HOST_PLAN, plan.host_plans)
    alone = [host for host, own in plan.host_plans.items() if "change" in own and outcomes[host].get("impairer")]
    if alone:
        plan.warnings.append(f"If the controller dies, the chaos_impairer of {some(alone)} will not go back by itself.")
    return {
        "all_or_nothing": job.all_or_nothing,
        "hosts": list(plan.host_plans),
        "failures": list(dict.fromkeys(plan.failures)),
        "warnings": list(dict.fromkeys([*job.warnings, *plan.warnings])),
        "data": plan.data,
        "made_s": time.monotonic(),
    }


def plan(store: RunStore, routed: Callable[[], Collection[str]] = tuple) -> Json:
    return dict(store.once("plan", lambda: _plan(store, routed)))


def is_due(store: RunStore, step: str, host: str) -> bool:
    """Whether the host has anything to do in this step, if all has gone well."""
    earlier, sign = (REHEARSE, "writes") if step == APPLY else (APPLY, "unconfirmed")
    return step == REHEARSE or bool(store.read(earlier, host).get(sign))


def _failures(store: RunStore, step: str) -> list[str]:
    alike: dict[str, list[str]] = {}
    for host in plan(store)["hosts"]:
        if is_due(store, step, host) and (error := _error(store.read(step, host))):
            alike.setdefault(error, []).append(host)
    return [f"{some(hosts)}: {error}" for error, hosts in alike.items()]


def failed_step(store: RunStore, before: str | None = None) -> str | None:
    """The first step that a host failed, among those before this one. One worker looks, for all."""
    for step in CHANGING_STEPS[: CHANGING_STEPS.index(before) if before else None]:
        if store.once(step, functools.partial(_failures, store, step)):
            return step
    return None


def within(store: RunStore) -> str:
    """How long a host waits for the next step. The first call comes when the rehearsal has ended."""

    def measure() -> str:
        rehearsal_s = time.monotonic() - plan(store)["made_s"]
        sized_ns = max(DEFAULT_WITHIN_NS, math.ceil(_PATIENCE * rehearsal_s) * SECOND)
        return f"{(store.read(_SETTINGS)['within_ns'] or sized_ns) / SECOND:g}s"

    return str(store.once("within", measure))


def _aftermath(store: RunStore, step: str) -> str:
    if step == REHEARSE:
        return "Nothing was changed."
    touched = [host for host in plan(store)["hosts"] if store.has(APPLY, host)]
    lost = [host for host in touched if _error(store.read(REVERT, host))]
    if not lost:
        return "Every host has its earlier rules again."
    # A host that is lost while it confirms may have heard that or not, and another impairer keeps no countdown.
    unsure = [host for host in lost if step == CONFIRM or store.read(SURVEY, host).get("impairer")]
    waiting = sorted(set(lost) - set(unsure))
    sentences = [f"{some(waiting)} will go back to the earlier rules within {within(store)}."] if waiting else []
    sentences += [f"{some(unsure)} may keep the new rules: look with chaos.network.status."] if unsure else []
    return " ".join([*sentences, "Every other host has its earlier rules."])


def _change_failure(store: RunStore, planned: Json, check_mode: bool) -> str | None:
    if planned["failures"]:
        return f"{some(planned['failures'], ' ')} Nothing was changed."
    step = failed_step(store, APPLY if check_mode else None)
    return step and f"The step {step} failed. {some(_failures(store, step), ' ')} {_aftermath(store, step)}"


def _removal_failures(store: RunStore, planned: Json) -> list[str]:
    failures = list(planned["failures"])
    for host in planned["hosts"]:
        if error := _error(store.read(APPLY, host)):
            links = store.read(HOST_PLAN, host).get("links")
            failures.append(f"Link {', '.join(links)}: {host}: {error}" if links else f"{host}: {error}")
    return failures


def _differences(divergences: list[Json]) -> list[str]:
    """Words a warning for what was not applied as asked, since a playbook's user sees no result."""
    alike: dict[str, dict[str, None]] = {}
    for item in divergences:
        if item.get("reason") != FOREIGN_STATE:
            text = (
                f"{item.get('field')} {item.get('requested')!r} became {item.get('applied')!r} ({item.get('reason')})"
            )
            alike.setdefault(text, {})[item["host"]] = None
    return [f"On {some(hosts)}, {text}." for text, hosts in alike.items()]


def report(store: RunStore, check_mode: bool) -> Json:
    planned = plan(store)
    if planned["all_or_nothing"]:
        failure, more = _change_failure(store, planned, check_mode), {}
    else:
        failures = _removal_failures(store, planned)
        failure = f"Not all was repaired. {' '.join(failures)}" if failures else None
        more = {"failures": failures}
    hosts = () if failure and planned["all_or_nothing"] else planned["hosts"]
    last = {host: store.read(APPLY, host) or store.read(REHEARSE, host) for host in hosts}
    divergences = [{"host": host, **item} for host, got in last.items() for item in got.get("divergences", ())]
    return {
        **planned["data"],
        **more,
        "changed_hosts": [host for host, outcome in last.items() if outcome.get("changed")],
        "divergences": divergences,
        "notes": [*planned["warnings"], *_differences(divergences)],
        "failure": failure,
    }
