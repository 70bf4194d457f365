"""chaos_scenario and profiles in plays over SSH."""

import re

import pytest
import yaml

from tests.e2e.checks import interfaces, rate_mbit
from tests.e2e.test_examples import examples_of
from tests.lab import pythons
from tests.lab.cache import CHECKOUT
from tests.lab.controller import play, task
from tests.lab.processes import wait_until
from tests.support import witness


def test_hosts_start_a_trace_together_and_play_it_without_the_controller(controller, target, tmp_path):
    trace = tmp_path / "my drive.csv"
    trace.write_text("time (s),rate (Mbit/s),place\n0,1,here\n1,2,there\n")
    places = {"target": "eth1", "unprivileged": "eth2"}
    options = {"interface": "{{ places[inventory_hostname] }}", "trace": str(trace), "start_at": "+2s"}
    options["repeat"] = "forever"

    run = controller.run(
        [play("target,unprivileged", [task("scenario", options)], become=True, vars={"places": places})]
    )
    controller.disconnect()

    assert len({result["scenarios"][0]["start_wall_clock_ns"] for result in run.results}) == 1
    assert "my drive.csv: these columns are not used: 'place'" in " ".join(run.output.split())
    for words in ("rate 2Mbit", "rate 1Mbit"):
        wait_until(
            lambda seen=words: all(seen in target.tc(f"class show dev {name}") for name in places.values()), words
        )


def test_long_steps_own_profiles_and_a_missing_trace(controller, target):
    steps = [{"at": f"{minute}m", "profile": "office"} for minute in range(260)]
    scenario = task("scenario", {"interface": "eth1", "steps": steps})
    missing = task("scenario", {"interface": "eth1", "trace": "absent.csv"}, ignore_errors=True)
    tasks = [scenario, scenario, missing, task("impair", {"interface": "eth2", "profile": "Office"}), task("facts", {})]
    variables = {"upload": "3mbit", "chaos_profiles": {"office": {"down": "7mbit", "up": "{{ upload }}"}}}

    first, again, refused, _profile, facts = controller.run([play("target", tasks, vars=variables)]).outcomes

    assert (first.result["changed"], again.result["changed"]) == (True, False)
    assert "'absent.csv' is not on the controller" in refused.result["msg"]
    assert rate_mbit(target, "eth2") == 3
    described = interfaces(facts.result)["eth1"]
    assert [state["summary"] for state in described["applied"]] == ["scenario: rate 3mbit", "scenario: rate 7mbit"]
    assert [(item["state"], item["step"], item["steps"]) for item in described["scenarios"]] == [
        ("playing", 1, 260)
    ] * 2


@pytest.mark.slow
def test_the_examples_start(guest, tmp_path):
    guest.ip("link add eth1 up type veth peer name eth2")
    clean = witness.snapshot(guest)
    trace = tmp_path / "drive.down"
    trace.write_text("1\n2\n900\n")
    pages = "".join((CHECKOUT / "docs" / name).read_text() for name in ("scenarios.md", "profiles.md"))
    blocks = re.findall(r"```yaml\n(- name.*?)```", pages, re.DOTALL)
    written = yaml.safe_dump([*examples_of("scenario"), *(item for block in blocks for item in yaml.safe_load(block))])
    tasks = yaml.safe_load(written.replace("drive.down", str(trace)))

    results = guest.controller.run([play("guest", [*tasks, task("clear", {})])]).results

    assert len(results) == len(tasks) + 1
    assert all(result["changed"] for result in results)
    assert witness.snapshot(guest) == clean


@pytest.mark.slow
def test_a_bare_target_plays_a_trace_after_its_files_are_gone(controller, target, tmp_path):
    clean = witness.snapshot(target)
    trace = tmp_path / "drive.csv"
    trace.write_text("timestamp;bandwidth\n2030-01-31 12:00:00;1 Mbit/s\n2030-01-31 12:00:02;2,5 Mbit/s\n")
    variables = {"ansible_python_interpreter": str(pythons.bare()), "ansible_pipelining": False}
    scenario = task("scenario", {"interface": "eth1", "trace": str(trace)})

    controller.run([play("unprivileged", [scenario], become=True, vars=variables)])

    wait_until(lambda: "rate 2500Kbit" in target.tc("class show dev eth1"), "the second row")
    wait_until(lambda: witness.snapshot(target) == clean, "the scenario to end")
