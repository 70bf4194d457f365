"""Rules that remove themselves, and the runner behind them."""

import os
import shutil
import signal
import statistics
import time

import pytest

from ansible_collections.chaos.network.plugins.module_utils import api
from ansible_collections.chaos.network.plugins.module_utils._store import directories
from tests.support import faults, processes, results, traffic, witness

RULE = {"interface": "eth0", "rate": "1mbit"}
own = pytest.mark.own


def wait_until_clean(interface="eth0", **options):
    processes.wait_until(lambda: results.status(interface, **options) == "clean")


def outlast(seconds):
    """Wait until a rule that expires after so long has come and gone, which shows that the runner got that far."""
    api.impair(interface="eth1", rate="1mbit", expire=f"{seconds}s")
    wait_until_clean("eth1")


def seconds_left():
    (state,) = results.held()
    return state["expires_in_ns"] / 1e9 if "expires_in_ns" in state else None


@pytest.mark.smoke
def test_an_expired_rule_lets_traffic_through_and_leaves_nothing(link):
    start = witness.snapshot(link.client)

    api.impair(interface="eth0", direction="both", loss="100%", expire="3s")
    assert traffic.loss_percent(link) == 100

    processes.wait_until(lambda: not processes.runners(link.client), timeout_s=30)
    assert witness.snapshot(link.client) == start
    assert traffic.loss_percent(link) == 0


@own
def test_expiry_is_on_time_after_its_caller_was_killed(host):
    deadline_ns = processes.forking.Value("q")

    def impair_and_die():
        os.setsid()
        (state,) = api.impair(**RULE, expire="700ms")["applied"]
        deadline_ns.value = state["monotonic_ns"] + state["expires_in_ns"]
        os.killpg(os.getpid(), signal.SIGKILL)

    def lateness_ms():
        assert processes.exit_codes(impair_and_die) == [-signal.SIGKILL]
        with witness.watching(host) as written:
            assert written(timeout_s=10)
            fired_ns = time.monotonic_ns()
        wait_until_clean()
        return (fired_ns - deadline_ns.value) / 1e6

    assert abs(statistics.median(lateness_ms() for _ in range(3))) < 100


@own
def test_the_runner_is_there_before_the_rule_takes_effect(host):
    seen = []

    def look(_number):
        seen.append((witness.kinds(host, "eth0") != ["noqueue"], bool(processes.runners(host))))

    with faults.before_each("write", look):
        api.impair(**RULE, expire="5m")

    assert (True, True) in seen
    assert (True, False) not in seen


@own
def test_a_hundred_interfaces_expire_by_one_process(host):
    names = [f"lan{number}" for number in range(100)]
    host.add_interfaces(*names)
    start = witness.snapshot(host)

    for tens in range(10):
        api.impair(interface=names[tens::10], rate="1mbit", expire="3s")

    assert len(processes.runners(host)) == 1
    processes.wait_until(lambda: not processes.runners(host), timeout_s=30)
    assert witness.snapshot(host) == start


@own
def test_each_rule_has_its_own_deadline(host):
    api.impair(
        **RULE,
        rules=[
            {"layer": "long", "match": {"port": 1}, "expire": "5m"},
            {"layer": "lasting", "match": {"port": 2}},
        ],
    )

    api.impair(**RULE, layer="short", direction="both", expire="300ms")

    processes.wait_until(lambda: {state["layer"] for state in results.held()} == {"long", "lasting"})
    assert len(processes.runners(host)) == 1


@own
def test_repeating_restarts_the_countdown_and_is_no_change(host):
    api.impair(**RULE, expire="1s")

    assert not api.impair(**RULE, expire="5m")["changed"]

    outlast(1.1)
    assert 290 < seconds_left() < 299


@own
def test_a_shorter_countdown_takes_over(host):
    api.impair(**RULE, expire="5m")

    api.impair(**RULE, expire="300ms")

    wait_until_clean()
    assert witness.kinds(host, "eth0") == ["noqueue"]


@own
@pytest.mark.parametrize(
    "newer", [RULE, {**RULE, "rate": "2mbit"}, {**RULE, "state": "merged", "expire": "never"}], ids=str
)
def test_a_cancelled_countdown_never_clears_the_newer_rule(host, newer):
    api.impair(**RULE, expire="800ms")

    api.impair(**newer)

    outlast(0.9)
    assert seconds_left() is None


@own
def test_merging_keeps_the_countdown(host):
    api.impair(**RULE, expire="1s")

    (state,) = api.impair(interface="eth0", state="merged", rate="2mbit")["applied"]

    assert 0 < state["expires_in_ns"] < 10**9
    wait_until_clean()


@own
def test_a_recreated_interface_is_not_cleared(host):
    api.impair(**RULE, expire="800ms")
    index = witness.links(host)["eth0"]["ifindex"]
    host.ip("link delete eth0", f"link add eth0 index {index} up type veth peer name far-eth0")

    api.impair(**RULE)

    outlast(0.9)
    assert results.status() == "impaired"


@own
def test_a_qdisc_that_replaced_ours_is_not_cleared(host):
    api.impair(**RULE, expire="800ms")

    host.tc("qdisc replace dev eth0 root handle 1: pfifo")

    outlast(0.9)
    assert witness.kinds(host, "eth0") == ["pfifo"]


@own
@pytest.mark.parametrize("pause_s", [0, 0.9], ids=["before the deadline", "after the deadline"])
@pytest.mark.parametrize(
    "next_run",
    [lambda: api.impair(interface="eth1", rate="1mbit"), lambda: api.clear(interface="eth1")],
    ids=["impair", "clear"],
)
def test_the_next_run_finishes_a_killed_runners_work(host, next_run, pause_s):
    api.impair(**RULE, expire="800ms")
    processes.kill_runners(host)
    time.sleep(pause_s)
    assert witness.kinds(host, "eth0")[0] == "tbf"

    next_run()

    processes.wait_until(lambda: witness.kinds(host, "eth0") == ["noqueue"])


@own
@pytest.mark.parametrize(
    "ending", [lambda: api.clear(interface="eth0"), lambda: api.impair(**RULE)], ids=["clear", "cancel"]
)
def test_the_runner_exits_when_nothing_is_left_to_expire(host, ending):
    api.impair(**RULE, expire="5m")
    assert processes.runners(host)

    ending()

    processes.wait_until(lambda: not processes.runners(host))


@own
def test_check_mode_starts_no_runner(host):
    with witness.untouched(host):
        assert api.impair(check_mode=True, **RULE, expire="5m")["changed"]

    assert processes.runners(host) == []


@own
def test_a_failed_task_keeps_the_earlier_deadline(host):
    api.impair(**RULE, expire="1s")

    with faults.failing("write", at=1), pytest.raises(api.ChaosError):
        api.impair(interface=["eth0", "eth1"], rate="2mbit", expire="5m")

    processes.wait_until(lambda: not processes.runners(host))
    assert witness.kinds(host, "eth0") == ["noqueue"]


@own
def test_before_carries_the_time_left(host):
    api.impair(**RULE, expire="5m")

    result = api.impair(**{**RULE, "rate": "2mbit"})
    api.impair(rules=result["before"], state="overridden")

    assert 280 < seconds_left() <= 300


@own
def test_a_rule_expires_in_another_namespace_while_a_third_vanishes(host, network):
    staying, vanishing = network.namespace(), network.namespace()
    for namespace, expire in ((vanishing, "500ms"), (staying, "700ms")):
        namespace.add_interfaces("eth0")
        api.impair(**RULE, netns=namespace.name, expire=expire)

    vanishing.remove()

    processes.wait_until(lambda: not processes.runners(host))
    assert witness.kinds(staying, "eth0") == ["noqueue"]


@own
@pytest.mark.parametrize("keeper", ["another name", "a mount elsewhere", "a descriptor"])
def test_a_rule_expires_after_the_process_that_named_its_namespace_has_gone(host, network, tmp_path, keeper):
    other = network.namespace()
    other.add_interfaces("eth0")
    with other.entered():
        process = network.enter_context(processes.child(time.sleep, processes.TIMEOUT_S))
    path = tmp_path / "with space" if keeper == "a mount elsewhere" else other.path.with_name(f"{other.name}-renamed")
    if keeper == "a descriptor":
        kept = os.open(f"/proc/{process.pid}/ns/net", os.O_RDONLY)
        network.callback(os.close, kept)
        path = f"/proc/self/fd/{kept}"
    else:
        path.touch()
        host.run("mount", "--bind", str(other.path), str(path))
        network.callback(host.run, "umount", str(path))
    other.remove()

    api.impair(**RULE, netns=process.pid, expire="500ms")
    process.kill()

    wait_until_clean(netns=str(path))


@own
@pytest.mark.parametrize("mishap", ["full", "deleted"])
def test_later_rules_still_expire_after_a_mishap_to_the_journal(host, mishap):
    for interface, expire in (("eth0", "700ms"), ("eth1", "1s")):
        api.impair(interface=interface, rate="1mbit", expire=expire)
    time.sleep(0.1)

    if mishap == "full":
        (directories.schedule() / "jobs.new").symlink_to("/dev/full")
    else:
        shutil.rmtree(directories.schedule())
        api.impair(interface="far-eth0", rate="1mbit", expire="1s")

    # Not through the API, which would start another runner.
    processes.wait_until(lambda: witness.kinds(host, "eth1") == ["noqueue"])
    if mishap == "full":
        (directories.schedule() / "jobs.new").unlink(missing_ok=True)
    processes.wait_until(lambda: not (processes.runners(host) or directories.schedule().exists()))
