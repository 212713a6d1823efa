import json
import os
import pty
import signal
import subprocess

import pytest
from support.world import ROOT, Gate, Place, finish, is_alive, until


@pytest.fixture
def here(tmp_path):
    return Place(tmp_path)


def in_line(place, *args):
    """Start tq, and return once it has its ticket."""
    process = place.start("tq", *args)
    until(
        lambda: process.pid in [task["pid"] for task in place.call("tq", "list", "--json")["tasks"]]
    )
    return process


def events(place):
    return [entry["event"] for entry in place.call("tq", "logs", "--json")["entries"]]


def test_it_behaves_like_the_command(here):
    wrapped = here.start(
        "tq",
        "-C",
        "/",
        "sh",
        "-c",
        'cat; pwd; echo "$@" >&2; exit 3',
        "sh",
        "-q",
        "--json",
        stdin=subprocess.PIPE,
    )
    assert (wrapped.communicate("in\n"), wrapped.returncode) == (("in\n/\n", "-q --json\n"), 3)
    assert here.call("tq", "run", "echo a && echo b").out == "a\nb\n"
    here.call("tq", "no-such-program", code=127)
    finish(here.start("tq", "test", "-t", "0", stdin=pty.openpty()[1]))


def test_arrival_order_holds_and_a_killed_waiter_gives_up_its_place(here):
    gate = Gate(here.path)
    holder = in_line(here, "sh", "-c", gate.command)
    gate.wait()
    waiters = [in_line(here, "-t", 1, "sh", "-c", f"echo {number} >> order") for number in range(4)]
    assert here.call("tq", "list", "--json")["summary"] == {"total": 5, "running": 1, "waiting": 4}
    waiters[1].kill()
    here.call("tq", "-q", "other", "true")
    gate.open()
    assert [finish(each, None).code for each in (holder, *waiters)] == [0, 0, -9, 0, 0]
    assert here.read("order").split() == ["0", "2", "3"]


def test_a_capacity_lets_that_many_run_also_across_sub_lanes(here):
    gate = Gate(here.path)

    def join(lane):
        return in_line(here, "--queue-capacity", "b=2", "-q", lane, "sh", "-c", gate.command)

    running = [join("b/0"), join("b/1")]
    gate.wait(2)  # A ticket in a sub-lane is not yet a place in the lane around it.
    running.append(join("b/2"))
    until(lambda: here.call("tq", "list", "--json")["summary"]["waiting"] == 1)
    running[1].terminate()
    gate.wait(3)
    gate.open()
    assert [finish(each, None).code for each in running] == [0, 128 + signal.SIGTERM, 0]


def test_the_next_starts_only_when_a_killed_holders_child_is_gone(here):
    gate = Gate(here.path)
    holder = in_line(here, "sh", "-c", f"trap '' TERM; {gate.command}")
    gate.wait()
    probe = f"from support.world import is_alive; assert not is_alive({gate.visitors()[0]})"
    following = in_line(here, "-C", ROOT / "tests", "python3", "-c", probe)
    holder.kill()
    finish(following)
    assert "zombie_cleared" in events(here)


def test_a_command_in_a_lane_may_call_tq_for_that_lane(here):
    assert here.call("tq", "-t", 30, "tq", "echo", "inner").out == "inner\n"


def test_a_time_out_ends_the_whole_command(here):
    gate = Gate(here.path)
    here.call("tq", "-t", 6, "sh", "-c", f"sh -c '{gate.command}' & wait", code=124)
    assert not is_alive(gate.visitors()[0]) and events(here) == [
        "task_queued",
        "task_started",
        "task_timeout",
    ]


def test_clear_cancels_waiters_and_state_is_private(here, tmp_path):
    gate, lanes = Gate(here.path), Place(tmp_path, TASK_QUEUE_DATA_DIR=str(tmp_path / "lanes"))
    holder, waiter = in_line(lanes, "sh", "-c", gate.command), in_line(lanes, "touch", "ran")
    gate.wait()
    assert not any(
        os.stat(path).st_mode & 0o077
        for path in (tmp_path / "lanes", *(tmp_path / "lanes").rglob("*"))
    )
    assert here.call("tq", "--data-dir", tmp_path / "lanes", "clear", "--json")["cleared"] == 1
    assert json.loads(finish(waiter, 1).out)["error"] == "cancelled"
    gate.open()
    finish(holder)
    assert not (tmp_path / "ran").exists()


def test_the_check_and_the_brief_use_their_lane(repo):
    repo.configured(check="tq list --json | grep -q heavy", check_lane="heavy").aq("add", "one")
    repo.run("cat > brief")
    assert "tq -q heavy sh -c" in repo.landed("brief")
