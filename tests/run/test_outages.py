"""A script plays a preset's CLI here. `tests/clis` has the real ones."""

import json

import pytest
from support.world import Gate, boxes, finish, script

from agent_queue.core.model.ledger import Ledger
from agent_queue.core.model.task import Claim
from agent_queue.core.queue import Queue
from agent_queue.core.runs import outages


def says(event):
    return f"echo '{json.dumps(event)}'"


def answer(*content):
    return says({"type": "assistant", "message": {"model": "m", "content": content}})


THINKS = answer({"type": "text", "text": "Let me see."})
CALLS_A_TOOL = answer({"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}})
FINISHES = f"{THINKS}; echo $ID > new-$ID; {says({'type': 'result', 'subtype': 'success', 'result': 'DONE'})}"


@pytest.fixture
def playing(repo, tmp_path):
    def configure(text, tasks=1, **settings):
        agent = script(tmp_path / "agent", f"ID=$AGENT_QUEUE_TASK_ID\n{text}")
        agents = {"cli": {"preset": "claude", "command": str(agent)}}
        repo.configured(agent="cli", agents=agents, sandbox="off", **settings).plan(boxes(tasks))

    return configure


def test_an_error_that_no_pattern_knows_costs_no_attempt_before_any_work(repo, playing, tmp_path):
    playing(
        f"if mkdir {tmp_path}/failed-$ID; then echo 'The flux is low' >&2; exit 3; fi; {FINISHES}",
        tasks=2,
    )
    repo.aq("run", "-j", "2")
    assert [(repo.task(n)["status"], repo.task(n)["attempts"]) for n in (1, 2)] == [
        ("completed", 0)
    ] * 2


def test_a_task_that_fails_so_while_others_work_is_charged(repo, playing):
    playing(
        f"if [ $ID = 1 ]; then echo 'Bad brief' >&2; exit 3; fi; {FINISHES}",
        tasks=3,
        max_attempts=1,
    )
    repo.aq("run", "-j", "1", code=1)
    assert repo.statuses() == ["failed", "completed", "completed"]


def test_a_failure_after_work_is_charged(repo, playing):
    playing(f"{THINKS}; exit 3", max_attempts=1)
    repo.aq("run", code=1)
    assert repo.statuses() == ["failed"]


@pytest.mark.parametrize(("has_answered", "tries"), [(False, 4), (True, 11)])
def test_an_outage_that_goes_on_stops_the_run_with_the_clis_words(has_answered, tries):
    queue = Queue([], Ledger(), 100)
    if has_answered:
        outages.record_answer(queue, "cli", 100)
    for _ in range(tries):
        assert outages.why_stop(queue, 100, "") is None
        for _slot in range(3):
            outages.record(
                queue, Claim("token", "slot", queue.now, 60, 0), "cli", "The flux is low"
            )
        queue.now = queue.ledger.breakers["cli"].open_until
    assert outages.why_stop(queue, 100, "").message == "cli keeps failing: The flux is low"


def test_a_silent_agent_is_ended_and_not_charged(repo, playing, tmp_path):
    playing(
        f"if mkdir {tmp_path}/hung; then {THINKS}; sleep 1000; fi; {FINISHES}", idle_timeout="1s"
    )
    repo.aq("run")
    assert repo.task(1)["attempts"] == 0 and "agent_unavailable" in repo.events(1)


def test_an_agent_that_waits_for_a_build_or_a_lane_is_left_alone(repo, playing, tmp_path):
    gate = Gate(tmp_path)
    waits = (
        f"case $ID in 1) {CALLS_A_TOOL}; {gate.command};; 2) {THINKS}; tq sh -c '{gate.command}';;"
    )
    # The last task hangs, so its end shows that the others have been silent for longer than the limit.
    chats = f"until [ $(wc -l < {gate.arrived}) = 2 ]; do {THINKS}; sleep 0.1; done"
    hangs = f"3) if mkdir {tmp_path}/hung; then {chats}; sleep 1000; fi; touch {gate.opened};; esac"
    playing(f"{waits} {hangs}; {FINISHES}", tasks=3, idle_timeout="8s")
    finish(repo.start("agent-queue", "run"))
    assert ["agent_unavailable" in repo.events(n) for n in (1, 2, 3)] == [False, False, True]


def test_an_outage_while_we_ask_for_the_verdict_needs_no_person(repo, playing, tmp_path):
    without_verdict = FINISHES.replace("DONE", "Well.")
    first, second = f"mkdir {tmp_path}/first", f"mkdir {tmp_path}/second"
    playing(f"if {first}; then {without_verdict}; elif {second}; then exit 3; else {FINISHES}; fi")
    repo.aq("run")
    assert (repo.statuses(), repo.task(1)["attempts"]) == (["completed"], 0)
