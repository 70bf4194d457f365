"""A whole run of a job, step by step as the role takes it, on hosts whose modules are stand-ins."""

import contextlib
from types import SimpleNamespace

import pytest
from ansible import constants
from ansible.errors import AnsibleConnectionFailure

from ansible_collections.chaos.network.plugins.module_utils._model.errors import InputError
from ansible_collections.chaos.network.plugins.plugin_utils import backend_dispatch
from ansible_collections.chaos.network.plugins.plugin_utils.fleet import coordinator
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.member import Member
from ansible_collections.chaos.network.plugins.plugin_utils.fleet.run_store import HOST_PLAN, QUERY
from tests.support.fleet_inputs import answer, context

EDGE = {"name": "edge", "endpoints": [{"host": "a", "interface": "eth1"}, {"host": "b", "interface": "eth1"}]}
IMPAIR = {"links": [EDGE], "link": "edge", "delay": "5ms"}
REPAIR = {"links": [EDGE], "link": "edge", "link_state": "absent"}
PARTITION = {"partition_sides": ["a", "b"]}
STEPS = ("survey", "plan", "rehearse", "apply", "verify", "confirm", "revert")
WHOLE_CHANGE = ["survey", "rehearse", "apply", "verify", "confirm"]

FAILED = {"failed": True, "msg": "No room. Nothing was changed."}
UNREACHABLE = AnsibleConnectionFailure("No route")


class WorkerEndedError(Exception):
    """The step ran out of time, and Ansible ended its worker."""


SILENT = WorkerEndedError()


class Host:
    """Stands for a host's action plugin and its modules. `answers` replace what a step would say, or raise."""

    def __init__(self, name, number, impairer=None, **answers):
        self.impairer = impairer
        self.steps, self.arguments, self.results = [], {}, {}
        self._answers = {
            "survey": answer(eth1=f"10.0.0.{number}/24"),
            "rehearse": {"changed": True, "writes": True},
            "apply": {"changed": True, "unconfirmed": True, "undo": [f"old rule of {name}"]},
            "clear": {"changed": True},
            **answers,
        }
        self._task_vars = {"inventory_hostname": name}
        self._task = SimpleNamespace(check_mode=False, become=False)
        self._connection = SimpleNamespace(transport="ssh")
        self._play_context = SimpleNamespace(remote_addr=name)

    def variable(self, _name):
        return None

    def _answer(self, step, arguments):
        self.steps.append(step)
        self.arguments[step] = arguments
        found = self._answers.get(step, {})
        if isinstance(found, Exception):
            raise found
        return found

    def run_ours(self, module, arguments, check_mode):
        step = "clear" if module == "chaos_clear" else "rehearse" if check_mode else arguments["step"]
        return self._answer(step, arguments)

    def run_theirs(self, _impairer, module, arguments, check_mode):
        """Another impairer has only chaos_impair for every step, so they are told apart by their order."""
        if module == "chaos_facts":
            return {"ansible_facts": {"chaos": self._answer("survey", arguments)}}
        checking, writing = ("verify", "revert") if "apply" in self.steps else ("rehearse", "apply")
        return {"before": [], **self._answer(checking if check_mode else writing, arguments)}


class Run:
    """Each of a, b and c is given the answers of its Host. c is on no link and no side."""

    def __init__(self, kind="link", variables=IMPAIR, check_mode=False, **answers):
        self.hosts = {name: Host(name, number, **answers.get(name, {})) for number, name in enumerate("abc", 1)}
        self.a, self.b, self.c = self.hosts.values()
        self.store = coordinator.begin(kind, context({"lab": list(self.hosts)}, **variables))
        self._check_mode = check_mode
        for host in self.hosts.values():
            host._task.check_mode = check_mode

    def take(self, *steps):
        for step in steps:
            if step == "plan":
                coordinator.plan(self.store)
                continue
            for name, host in self.hosts.items():
                if self.store.has(QUERY, name):
                    with contextlib.suppress(WorkerEndedError):
                        host.results[step] = getattr(Member(host, self.store), step)()
        return self

    def report(self):
        return coordinator.report(self.take(*STEPS).store, self._check_mode)


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    monkeypatch.setattr(backend_dispatch, "impairer_of", lambda host: host.impairer)
    monkeypatch.setattr(backend_dispatch, "run_ours", Host.run_ours)
    monkeypatch.setattr(backend_dispatch, "run_theirs", Host.run_theirs)


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=1000.0)
    monkeypatch.setattr(coordinator, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


@pytest.mark.parametrize(
    ("kind", "variables", "job", "asked"),
    [
        ("link", IMPAIR, "Impair", "ab"),
        ("link", REPAIR, "Repair", "ab"),
        ("status", {}, "Status", "abc"),
        ("wan", {"wan_paths": [{"between": ["lab", "lab"], "rtt": "2ms"}]}, "Wan", "abc"),
        ("wan", {"wan_state": "absent"}, "Removal", "abc"),
        ("partition", PARTITION, "Partition", "abc"),
        ("partition", {"partition_state": "absent"}, "Removal", "abc"),
    ],
)
def test_the_kind_and_the_state_choose_the_job_and_the_hosts_that_are_asked(kind, variables, job, asked):
    store = Run(kind, variables).store

    assert type(store.job()).__name__ == job
    assert [name for name in "abc" if store.has(QUERY, name)] == list(asked)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"confirm_within": "500ms"}, "chaos_confirm_within: '500ms' leaves no time"),
        ({"link_state": "gone"}, "chaos_link_state: 'gone' is not a choice"),
        ({"typed": ["chaos_dealy"]}, "Did you mean `chaos_delay`"),
    ],
)
def test_a_bad_request_does_not_begin(more, message):
    with pytest.raises(InputError, match=message):
        Run(variables={**IMPAIR, **more})


def test_the_plan_is_made_once_and_each_host_gets_its_own_part():
    store = Run().take("survey", "plan").store
    first = coordinator.plan(store)
    store.write("survey", "b", {"error": "It is gone."})

    assert coordinator.plan(store) == first
    assert (first["hosts"], first["failures"], first["all_or_nothing"]) == (["a", "b"], [], True)
    assert store.read(HOST_PLAN, "b")["change"]["rules"] == [{"interface": "eth1", "delay": "5ms"}]
    assert not store.has(HOST_PLAN, "c")


@pytest.mark.parametrize(
    ("survey", "reason"),
    [(FAILED, "No room."), (UNREACHABLE, "It is unreachable. No route."), (SILENT, "It gave no answer in time.")],
)
def test_a_host_that_is_not_surveyed_stops_the_change_before_the_rehearsal(survey, reason):
    run = Run(b={"survey": survey})

    assert run.report()["failure"] == f"b: {reason} Nothing was changed."
    assert run.a.steps == run.b.steps == ["survey"]


def test_bad_input_that_only_the_answers_show_is_the_plans_failure():
    report = Run("partition", PARTITION, b={"survey": answer(eth1="10.0.0.1/24")}).report()

    assert report["failure"].startswith("No address tells a, b from the other groups.")


def test_a_lost_bystander_is_skipped_with_a_note():
    run = Run("partition", PARTITION, c={"survey": UNREACHABLE})

    report = run.report()

    assert (report["failure"], report["changed_hosts"]) == (None, ["a", "b"])
    assert report["notes"] == ["Could not look for old rules of layer partition on c."]
    assert run.c.results["survey"]["skipped"]


def test_a_change_takes_every_step_but_revert():
    run = Run()

    assert run.report() == {"changed_hosts": ["a", "b"], "divergences": [], "notes": [], "failure": None}
    assert run.a.steps == run.b.steps == WHOLE_CHANGE
    assert {run.a.arguments[step]["name"] for step in WHOLE_CHANGE[1:]} == {run.store.name}


def test_a_host_that_needs_no_change_is_due_for_the_rehearsal_only():
    run = Run(b={"rehearse": {"changed": False, "writes": False}})

    assert run.report()["changed_hosts"] == ["a"]
    assert [coordinator.is_due(run.store, step, "b") for step in WHOLE_CHANGE[1:]] == [True, False, False, False]
    assert (run.a.steps, run.b.steps) == (WHOLE_CHANGE, ["survey", "rehearse"])


def test_a_host_with_nothing_unconfirmed_is_not_due_after_apply():
    run = Run(b={"apply": {"changed": False, "unconfirmed": False}})

    assert run.report()["failure"] is None
    assert run.b.steps == ["survey", "rehearse", "apply"]


def test_the_failed_step_is_the_first_among_those_before_the_one_that_asks():
    store = Run(b={"apply": FAILED}).take(*STEPS).store

    found = [coordinator.failed_step(store, before) for before in ("rehearse", "apply", "verify", "confirm", None)]

    assert found == [None, None, "apply", "apply", "apply"]


@pytest.mark.parametrize(
    ("given", "rehearsal_s", "within"), [(None, 1, "60s"), (None, 20.1, "121s"), ("1500ms", 20, "1.5s")]
)
def test_hosts_wait_as_told_or_six_rehearsals_and_at_least_a_minute(clock, given, rehearsal_s, within):
    run = Run(variables={**IMPAIR, "confirm_within": given}).take("survey", "plan", "rehearse")

    for step in ("apply", "verify"):
        clock.seconds += rehearsal_s
        run.take(step)

    assert {host.arguments[step]["within"] for host in (run.a, run.b) for step in ("apply", "verify")} == {within}


def test_a_failed_rehearsal_changes_no_host_and_hosts_that_fail_alike_share_a_sentence():
    run = Run(a={"rehearse": FAILED}, b={"rehearse": FAILED})

    report = run.report()

    assert report["failure"] == "The step rehearse failed. a, b: No room. Nothing was changed."
    assert report["changed_hosts"] == []
    assert run.a.steps == ["survey", "rehearse"]


def test_after_a_failed_apply_every_host_goes_back():
    run = Run(b={"apply": FAILED})

    report = run.report()

    assert report["failure"] == "The step apply failed. b: No room. Every host has its earlier rules again."
    assert report["changed_hosts"] == []
    assert run.a.steps == run.b.steps == ["survey", "rehearse", "apply", "revert"]
    assert run.a.arguments["revert"]["undo"] == ["old rule of a"]


def test_a_host_that_falls_silent_in_apply_is_left_to_its_countdown():
    run = Run(b={"apply": SILENT, "revert": UNREACHABLE})

    assert run.report()["failure"] == (
        "The step apply failed. b: It gave no answer in time. "
        "b will go back to the earlier rules within 60s. Every other host has its earlier rules."
    )
    assert run.a.steps[-1] == run.b.steps[-1] == "revert"


def test_no_host_confirms_after_a_failed_verify():
    run = Run(a={"verify": FAILED})

    assert run.report()["failure"].startswith("The step verify failed. a: No room.")
    assert run.b.steps == ["survey", "rehearse", "apply", "verify", "revert"]


def test_a_host_that_is_lost_in_confirm_may_keep_the_rules_and_the_others_go_back():
    run = Run(b={"confirm": UNREACHABLE, "revert": UNREACHABLE})

    assert run.report()["failure"] == (
        "The step confirm failed. b: It is unreachable. No route. "
        "b may keep the new rules: look with chaos.network.status. Every other host has its earlier rules."
    )
    assert run.a.steps == [*WHOLE_CHANGE, "revert"]


def test_another_impairer_takes_part_with_a_warning():
    report = Run(b={"impairer": "acme.shaper"}).report()

    assert (report["failure"], report["changed_hosts"]) == (None, ["a", "b"])
    assert report["notes"] == ["If the controller dies, the chaos_impairer of b will not go back by itself."]


def test_another_impairer_has_no_countdown_to_take_it_back():
    run = Run(a={"verify": SILENT, "revert": SILENT}, b={"impairer": "acme.shaper", "revert": UNREACHABLE})

    assert run.report()["failure"] == (
        "The step verify failed. a: It gave no answer in time. a will go back to the earlier rules within 60s. "
        "b may keep the new rules: look with chaos.network.status. Every other host has its earlier rules."
    )


def test_in_check_mode_the_rehearsal_stands_for_the_change():
    run = Run(check_mode=True, a={"rehearse": {"changed": True, "writes": True, "diff": {"after": "delay 5ms"}}})

    report = run.report()

    assert (report["failure"], report["changed_hosts"]) == (None, ["a", "b"])
    assert run.a.steps == run.b.steps == ["survey", "rehearse"]
    assert run.a.results["rehearse"] == {"changed": True, "diff": {"after": "delay 5ms"}}


def test_a_failed_rehearsal_fails_check_mode_too():
    report = Run(check_mode=True, b={"rehearse": FAILED}).report()

    assert report["failure"] == "The step rehearse failed. b: No room. Nothing was changed."


def test_divergences_name_their_host_and_all_but_foreign_state_become_notes():
    rounded = {"field": "delay", "requested": 5, "applied": 4, "reason": "rounded"}
    foreign = {"field": "qdisc", "requested": None, "applied": "fq", "reason": coordinator.FOREIGN_STATE}

    report = Run(a={"apply": {"divergences": [rounded, foreign]}}, b={"apply": {"divergences": [rounded]}}).report()

    assert report["divergences"] == [{"host": "a", **rounded}, {"host": "a", **foreign}, {"host": "b", **rounded}]
    assert report["notes"] == ["On a, b, delay 5 became 4 (rounded)."]


def test_a_repair_only_clears():
    run = Run(variables=REPAIR, b={"clear": {"changed": False}})

    report = run.report()

    assert (report["failure"], report["failures"], report["changed_hosts"]) == (None, [], ["a"])
    assert run.a.steps == run.b.steps == ["survey", "clear"]


@pytest.mark.parametrize(
    ("kind", "variables", "answers", "failure"),
    [
        ("link", REPAIR, {"clear": FAILED}, "Link edge: b: No room."),
        ("link", REPAIR, {"survey": SILENT}, "Link edge: b: It gave no answer in time."),
        ("partition", {**PARTITION, "partition_state": "absent"}, {"clear": SILENT}, "b: It gave no answer in time."),
    ],
)
def test_a_removal_goes_on_past_a_failure_and_takes_nothing_back(kind, variables, answers, failure):
    run = Run(kind, variables, b=answers)

    report = run.report()

    assert (report["failure"], report["failures"]) == (f"Not all was repaired. {failure}", [failure])
    assert report["changed_hosts"] == ["a"]
    assert run.a.steps == ["survey", "clear"]
