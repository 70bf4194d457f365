"""One host's steps in a job. Each writes its outcome to the run store, where a missing one counts as a failure."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ...module_utils._host import namespaces
from ...module_utils._model import values
from ...module_utils._model.change import APPLY, CONFIRM, REVERT, SURVEY, VERIFY
from ...module_utils._model.errors import InputError
from ...module_utils._model.values import Json, read
from . import coordinator, impairers
from .coordinator import REHEARSE
from .run_store import HOST_PLAN, QUERY, RunStore

_NOTHING_TO_DO = {"skipped": True, "msg": "This host has nothing to do in this step."}
_KEPT = ("changed", "writes", "unconfirmed", "undo", "divergences")
_FAILURE = ("failed", "unreachable", "msg", "module_stdout", "module_stderr")
_SHOWN = (*_FAILURE, "changed", "applied", "divergences", "diff", "warnings", "deprecations")
_SURVEYED = ("addresses", "names", "interfaces", "layers", "unconfirmed", "impairer")
_ADDED = ("is_controller", "ssh_host", "given_interface", "given_addresses")


def _only(result: Json, keys: tuple[str, ...]) -> Json:
    return {key: result[key] for key in keys if key in result}


def _reason(result: Json) -> str:
    """Says why a module failed, on one line that is safe to print."""
    last_words = str(result.get("module_stderr") or "").strip().splitlines()[-1:]
    text = " ".join(" ".join([str(result.get("msg") or "It failed without a message."), *last_words]).split())
    text = "".join(filter(str.isprintable, text.removesuffix(" Nothing was changed.")))
    return f"{'It is unreachable. ' if result.get('unreachable') else ''}{text.rstrip('.')}."


def _is_controller(result: Json, transport: str) -> bool:
    with contextlib.suppress(OSError, KeyError):
        return bool(result["machine"] == namespaces.identity())
    return transport.rpartition(".")[2] == "local"


class Member:
    def __init__(self, action: Any, store: RunStore) -> None:
        self._action = action
        self._store = store
        self._host = str(action._task_vars["inventory_hostname"])
        self._check_mode = bool(action._task.check_mode)

    @functools.cached_property
    def _host_plan(self) -> Json:
        return self._store.read(HOST_PLAN, self._host)

    def _attempt(self, step: str, call: Callable[[impairers.Own], Json], kept: tuple[str, ...] = _KEPT) -> Json:
        # A worker that runs out of time is ended from outside, and must count as one that may have written.
        self._store.write(step, self._host, {})
        try:
            result = call(impairers.for_host(self._action, self._store.name))
        except AnsibleConnectionFailure as error:
            result = {"unreachable": True, "msg": str(error)}
        except (AnsibleError, InputError) as error:
            result = {"failed": True, "msg": str(error)}
        failure = {"error": _reason(result)} if result.get("failed") or result.get("unreachable") else {}
        self._store.write(step, self._host, {"answered": True, **_only(result, kept), **failure})
        return result

    def _outcome(self, step: str) -> Json:
        return self._store.read(step, self._host)

    def _take(self, step: str, call: Callable[[impairers.Own], Json]) -> Json:
        """Takes a step of the change, if this host is due and every host got through the steps before it."""
        if not coordinator.is_due(self._store, step, self._host) or coordinator.failed_step(self._store, step):
            return _NOTHING_TO_DO
        return _only(self._attempt(step, call), _SHOWN)

    def _arguments(self) -> tuple[Json, Json, str]:
        return self._host_plan["change"], self._outcome(SURVEY), coordinator.within(self._store)

    def survey(self) -> Json:
        query, action = self._store.read(QUERY, self._host), self._action

        def ask(impairer: impairers.Own) -> Json:
            interface = action.variable("host_interface")
            interface = interface and read("chaos_host_interface", interface, values.text)
            result = impairer.survey({**({"interface": [interface]} if interface else {}), **query["options"]})
            return {
                **result,
                "is_controller": _is_controller(result, action._connection.transport),
                "ssh_host": str(action._play_context.remote_addr),
                "given_interface": interface,
                "given_addresses": action.variable("host_addresses"),
            }

        result = self._attempt(SURVEY, ask, (*_SURVEYED, *_ADDED))
        if query["bystander"] and "error" in self._outcome(SURVEY):
            return {"skipped": True, "msg": self._outcome(SURVEY)["error"]}
        needs_become = bool(action._task.become or not result.get("privileged", True))
        # Without these, Ansible would look for the host's Python again in every step.
        found = {key: value for key, value in result.get("ansible_facts", {}).items() if key.startswith("discovered_")}
        shown = _only(result, (*_FAILURE, "warnings"))
        return {**shown, "needs_become": needs_become, **({"ansible_facts": found} if found else {})}

    def _rehearsed(self, impairer: impairers.Own) -> Json:
        checks = self._host_plan.get("routes", ())
        result = impairer.survey({"toward": [check["toward"] for check in checks]}) if checks else {}
        for check in () if result.get("failed") else checks:
            hops = result["next_hops"][check["toward"]]
            if not hops or not set(hops) <= set(check["gateways"]):
                return {"failed": True, "msg": check["otherwise"]}
        if result.get("failed") or "change" not in self._host_plan:
            return _only(result, _FAILURE)
        return impairer.rehearse(self._host_plan["change"], self._outcome(SURVEY))

    def rehearse(self) -> Json:
        """Checks the change. Its result stands for the change in check mode, and otherwise omits what `apply` shows."""
        if not self._host_plan or "clear" in self._host_plan:
            return _NOTHING_TO_DO
        result = self._attempt(REHEARSE, self._rehearsed)
        return _only(result, _SHOWN if self._check_mode or not result.get("writes") else _FAILURE)

    def _cleared(self, impairer: impairers.Own) -> Json:
        results = [impairer.clear(arguments) for arguments in self._host_plan["clear"]]
        return {
            **next((result for result in results if result.get("failed")), results[0]),
            "changed": any(result.get("changed") for result in results),
            "applied": [
                _only(state, ("interface", "direction", "layer", "summary"))
                for result in results
                for state in result.get("applied", ())
            ],
            "diff": [result["diff"] for result in results if "diff" in result],
        }

    def apply(self) -> Json:
        if "clear" in self._host_plan:
            return _only(self._attempt(APPLY, self._cleared), _SHOWN)
        if self._check_mode:
            return _NOTHING_TO_DO
        return self._take(APPLY, lambda impairer: impairer.apply(*self._arguments()))

    def verify(self) -> Json:
        return self._take(VERIFY, lambda impairer: impairer.verify(*self._arguments()))

    def confirm(self) -> Json:
        return self._take(CONFIRM, lambda impairer: impairer.confirm())

    def revert(self) -> Json:
        touched = "change" in self._host_plan and self._store.has(APPLY, self._host)
        if not touched or not coordinator.failed_step(self._store):
            return _NOTHING_TO_DO
        undo = next(filter(None, (self._outcome(step).get("undo") for step in (VERIFY, APPLY, REHEARSE))), None)
        return _only(self._attempt(REVERT, lambda impairer: impairer.revert(self._host_plan["change"], undo)), _SHOWN)
