"""When a run tries again after a fault that is not the task's, and when it stops."""

from math import inf

import pytest
from support.queues import put_task, queue_of

from agent_queue.core.landing import verdicts
from agent_queue.core.model.status import Excused, MetOutage, SeemedLimited
from agent_queue.core.runs import retry_policy
from agent_queue.core.runs.retry_policy import Run

NOW = 1000
RUN = Run(began=NOW - 100, clone="ant")
MANY = 20


def delayed(code, times=1, **fields):
    queue = queue_of({})
    put_task(queue, 1, delay=Excused(code, NOW, times, **fields), reason="It broke.")
    return queue


def pauses(code):
    """Return the pause after each fault in a row, until the run gives up."""
    found = []
    for times in range(1, MANY + 1):
        queue = delayed(code, times)
        found.append(retry_policy.resume_at(queue, queue.get(1), RUN) - NOW)
    assert found[-1] == inf
    return found[: found.index(inf)]


@pytest.mark.parametrize(
    "code", ["remote_unreachable", "push_failed", "remote_locked", "disk_full", "setup_failed"]
)
def test_a_fault_of_the_machine_gets_a_few_tries_with_growing_pauses_and_then_stops_the_run(code):
    waits = pauses(code)
    assert len(waits) >= 2 and waits[0] > 0 and waits == sorted(set(waits))
    assert retry_policy.why_stop(delayed(code, len(waits)), RUN) is None
    assert retry_policy.why_stop(delayed(code, len(waits) + 1), RUN).code == "run_stopped"


@pytest.mark.parametrize("code", ["remote_auth", "hook_broken", "no_agent"])
def test_a_refusal_stops_the_run_at_once_with_its_remedy(code):
    assert pauses(code) == []
    error = retry_policy.why_stop(delayed(code, hint="ask for access"), RUN)
    assert error.message == "It broke."
    assert error.hint == "ask for access; then: agent-queue run"


@pytest.mark.parametrize(
    ("code", "tries"),
    [
        ("git_timeout", 2),
        ("message_refused", 1),
        ("a_code_that_nobody_foresaw", 1),
        ("merge_cancelled", 0),
        ("target_red", 0),
        ("check_cannot_fail", 0),
    ],
)
def test_other_faults_set_one_task_aside_and_the_run_goes_on(code, tries):
    assert len(pauses(code)) == tries
    queue = delayed(code, tries + 1)
    assert [task.id for task, _ in retry_policy.given_up(queue, RUN)] == [1]
    assert retry_policy.why_stop(queue, RUN) is None


@pytest.mark.parametrize(
    ("delay", "resumes_at"),
    [
        pytest.param(None, 0, id="no delay"),
        pytest.param(SeemedLimited(), 0, id="a limit, which the breaker handles"),
        pytest.param(MetOutage(NOW), 0, id="an outage, which the breaker handles"),
        pytest.param(Excused("remote_auth", RUN.began - 1), 0, id="an earlier run's"),
        pytest.param(Excused("remote_auth", NOW, clone="bee"), 0, id="another machine's"),
        pytest.param(Excused("remote_auth", NOW, clone="ant"), inf, id="this machine's"),
        pytest.param(Excused("remote_auth", NOW), inf, id="every machine's"),
    ],
)
def test_a_run_heeds_only_the_faults_that_it_could_have_met(delay, resumes_at):
    queue = queue_of({})
    assert retry_policy.resume_at(queue, put_task(queue, 1, delay=delay), RUN) == resumes_at


@pytest.mark.parametrize("status", ["held", "cancelled", "completed"])
def test_a_task_that_no_longer_waits_stops_nothing(status):
    queue = delayed("remote_auth", hint="log in")
    put_task(queue, 1, status=status)
    assert retry_policy.why_stop(queue, RUN) is None
    assert retry_policy.stalled(queue) == {}


@pytest.mark.parametrize(
    ("seconds_later", "passed", "still_waits"),
    [(10, True, False), (10, False, True), (-10, True, True)],
)
def test_work_waits_for_a_red_target_until_it_passes_again(seconds_later, passed, still_waits):
    queue = delayed("target_red", hint="fix main")
    queue.now = NOW + seconds_later
    verdicts.remember(queue, "commit", "check", "", passed)
    assert bool(retry_policy.waiting_for_green(queue, RUN)) == still_waits
    assert bool(retry_policy.stalled(queue)) == still_waits


def test_stalled_tasks_are_grouped_by_cause_and_remedy():
    queue = queue_of({}, {}, {}, {})
    for task_id in (1, 3):
        put_task(queue, task_id, delay=Excused("disk_full", NOW, hint="free some"), reason="Full.")
    put_task(queue, 2, delay=Excused("remote_auth", NOW, hint="log in"))
    put_task(queue, 4, delay=Excused("merge_cancelled", NOW))
    assert retry_policy.stalled(queue) == {
        ("Full.", "free some; agent-queue run"): [1, 3],
        ("remote_auth", "log in; agent-queue run"): [2],
    }
