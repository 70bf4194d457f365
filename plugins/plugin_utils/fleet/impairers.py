"""The calls that a job makes on one host, through our own modules or those of the host's `chaos_impairer`."""

from __future__ import annotations

from typing import Any

from ...module_utils._model.change import APPLY, CONFIRM, REVERT, SURVEY, VERIFY
from ...module_utils._model.request import OVERRIDDEN
from ...module_utils._model.rule import DEFAULT_LAYER
from ...module_utils._model.values import Json
from .. import backend_dispatch


class Own:
    """Calls our own modules for the change called `name`. Each call returns a module's result."""

    def __init__(self, action: Any, name: str) -> None:
        self._action = action
        self._name = name

    def _run(self, module: str, arguments: Json, check_mode: bool = False) -> Json:
        return backend_dispatch.run_ours(self._action, module, arguments, check_mode)

    def _step(self, step: str, check_mode: bool = False, **options: Any) -> Json:
        return self._run("chaos_change", {"step": step, "name": self._name, **options}, check_mode)

    def survey(self, query: Json) -> Json:
        return self._run("chaos_change", {"step": SURVEY, **query})

    def clear(self, arguments: Json) -> Json:
        return self._run("chaos_clear", arguments)

    def rehearse(self, change: Json, surveyed: Json) -> Json:
        return self._step(APPLY, check_mode=True, **change)

    def apply(self, change: Json, surveyed: Json, within: str) -> Json:
        return self._step(APPLY, within=within, **change)

    def verify(self, change: Json, surveyed: Json, within: str) -> Json:
        return self._step(VERIFY, within=within)

    def confirm(self) -> Json:
        return self._step(CONFIRM)

    def revert(self, change: Json, undo: Any) -> Json:
        return self._step(REVERT, **({"undo": undo} if undo else {}))


class Other(Own):
    """Calls another collection's chaos_facts, chaos_impair and chaos_clear. The controller keeps the way back."""

    def __init__(self, action: Any, name: str, collection: str) -> None:
        super().__init__(action, name)
        self._collection = collection

    def _run(self, module: str, arguments: Json, check_mode: bool = False) -> Json:
        return backend_dispatch.run_theirs(self._action, self._collection, module, arguments, check_mode)

    def _lacking(self, what: str) -> Json:
        return {"failed": True, "msg": f"Its chaos_impairer {self._collection} does not {what}. Use one that does."}

    def survey(self, query: Json) -> Json:
        result = self._run("chaos_facts", {})
        interfaces = result.get("ansible_facts", {}).get("chaos", {}).get("interfaces")
        if result.get("failed"):
            return result
        if not isinstance(interfaces, dict) or not all("status" in facts for facts in interfaces.values()):
            return self._lacking("report the status of each interface in chaos_facts")
        states = (state for facts in interfaces.values() for state in facts.get("applied", ()))
        return {
            "ansible_facts": result["ansible_facts"],
            "impairer": self._collection,
            "interfaces": interfaces,
            "names": {name: name for name in interfaces},
            "addresses": {name: facts.get("addresses", []) for name, facts in interfaces.items()},
            "layers": sorted({state.get("layer", DEFAULT_LAYER) for state in states}),
            "unconfirmed": [],
        }

    def _impair(self, change: Json, surveyed: Json, check_mode: bool) -> Json:
        """Sends a change to chaos_impair. A lone rule goes as the task's options, which the argument spec checks."""
        rules, layer = list(change["rules"]), change["layer"]
        for name, facts in surveyed["interfaces"].items() if change["state"] == OVERRIDDEN else ():
            holds = any(state.get("layer") == layer for state in facts.get("applied", ()))
            if holds and all(rule["interface"] != name for rule in rules):
                rules.append({"interface": name, "delay": 0})
        task = {"state": change["state"], **({} if layer == DEFAULT_LAYER else {"layer": layer})}
        return self._run("chaos_impair", {**task, **(rules[0] if len(rules) == 1 else {"rules": rules})}, check_mode)

    def rehearse(self, change: Json, surveyed: Json) -> Json:
        result = self._impair(change, surveyed, check_mode=True)
        if not result.get("failed") and not isinstance(result.get("before"), list):
            return self._lacking("return `before`, without which a change cannot be taken back")
        restarts = any("expire" in rule for rule in change["rules"])
        return {**result, "writes": bool(result.get("changed") or restarts), "undo": result.get("before")}

    def apply(self, change: Json, surveyed: Json, within: str) -> Json:
        result = self._impair(change, surveyed, check_mode=False)
        return {**result, "unconfirmed": True, "undo": result.get("before")}

    def verify(self, change: Json, surveyed: Json, within: str) -> Json:
        result = self._impair(change, surveyed, check_mode=True)
        if result.get("changed") and not result.get("failed"):
            return self._lacking("hold the rules that it has just set")
        return {key: result[key] for key in ("failed", "msg") if key in result}

    def confirm(self) -> Json:
        return {}

    def revert(self, change: Json, undo: Any) -> Json:
        layer = change["layer"]
        rules = [rule for rule in undo or () if rule.get("layer", DEFAULT_LAYER) == layer]
        emptied = {rule["interface"] for rule in undo or ()} - {rule["interface"] for rule in rules}
        rules += [{"interface": name, "delay": 0} for name in sorted(emptied)]
        layered = layer != DEFAULT_LAYER or any(rule.get("layer", layer) != layer for rule in undo or ())
        return self._run("chaos_impair", {"rules": rules, "state": OVERRIDDEN, **({"layer": layer} if layered else {})})


def for_host(action: Any, name: str) -> Own:
    collection = backend_dispatch.impairer_of(action)
    return Other(action, name, collection) if collection else Own(action, name)
