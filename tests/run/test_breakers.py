import json
import os
import time

import pytest
from support.queues import claim, queue_of
from support.world import boxes, script

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.runner.presets import PRESETS, Grant


def fake_claude(tmp_path, text):
    script(tmp_path / "fakes/claude", text)
    return f"{tmp_path / 'fakes'}:{os.environ['PATH']}"


def says(**event):
    return f"printf '%s\\n' '{json.dumps({'type': 'result', 'subtype': 'success'} | event)}'"


def test_closed_open_half_open_and_closed_again():
    queue = queue_of({}, {})
    breakers.configure(queue, "a1", failure_threshold=2, window_seconds=10, cooldown_seconds=20)
    for seconds, task_id, state in (
        (0, 1, "closed"),
        (1, 1, "closed"),
        (11, 2, "closed"),
        (1, 1, "open"),
    ):
        queue.now += seconds
        breakers.record_failure(queue, "a1", "boom", task_id)
        assert breakers.state(queue, "a1") == state
    queue.now += 20
    claim(queue)
    with pytest.raises(QueueError, match="until its trial task ends"):
        claim(queue)
    breakers.record_success(queue, "a1")
    assert claim(queue).id == 2


def test_an_open_breaker_stops_claims_in_every_process(repo):
    repo.plan(boxes(1))
    assert repo.aq("breaker", "trip", "a1")["state"] == "open"
    assert repo.aq("claim", "--agent", "a1", code=4)["error"] == "paused"
    repo.aq("breaker", "reset", "a1")
    repo.aq("claim", "--agent", "a1")


def test_a_usage_limit_pauses_the_profile_until_its_reset_and_charges_nobody(repo, tmp_path):
    resets_at = int(time.time()) + 7200
    event = json.dumps(
        {
            "type": "rate_limit_event",
            "rate_limit_info": {"status": "rejected", "resetsAt": resets_at},
        }
    )
    path = fake_claude(
        tmp_path,
        f"touch half; echo '{event}'; {says(is_error=True, result='hit your weekly limit')}",
    )
    spare = script(tmp_path / "spare", "ls > saw")
    repo.configured(agents={"claude": {"fallback": "spare"}, "spare": str(spare)}).plan(boxes(1))
    assert "Using claude" in repo.aq("run", PATH=path).err
    assert "half" in repo.landed("saw") and repo.task(1)["attempts"] == 0
    assert repo.project.store.read().ledger.breakers["claude"].open_until == resets_at


def test_a_logged_out_agent_stops_the_run_with_the_remedy(repo, tmp_path):
    repo.plan(boxes(3))
    reply = repo.aq(
        "run",
        "-j",
        1,
        PATH=fake_claude(tmp_path, says(is_error=True, result="Not logged in")),
        code=1,
    )
    assert (reply["error"], "/login" in reply["hint"], repo.task(1)["attempts"]) == (
        "logged_out",
        True,
        0,
    )
    repo.aq(
        "run", PATH=fake_claude(tmp_path, f"touch a$AGENT_QUEUE_TASK_ID; {says(result='DONE')}")
    )


def test_the_budget_starts_no_new_work(repo, tmp_path):
    repo.plan(boxes(4))
    answer = says(result="The page now says: hit your limit.\nDONE", total_cost_usd=0.6)
    path = fake_claude(tmp_path, f"touch a$AGENT_QUEUE_TASK_ID; {answer}")
    report = repo.aq("run", "-j", 1, "--budget", 1, PATH=path).json
    assert (len(report["landed"]), len(report["left"]), report["cost"], repo.task(1)["cost"]) == (
        2,
        2,
        1.2,
        0.6,
    )


@pytest.mark.parametrize("name", PRESETS)
def test_no_preset_skips_all_permissions_outside_the_sandbox(name, tmp_path):
    line = " ".join(PRESETS[name].arguments(Grant(True, ["make test"], tmp_path)))
    assert not any(
        word in line
        for word in ("dangerous", "bypass", "yolo", "--force", "allow-all", "full-access")
    )


def test_a_tasks_own_talk_of_limits_and_logins_stops_nothing(repo):
    repo.plan(boxes(3))
    repo.aq("breaker", "configure", "command", "--cooldown", "0.2")
    failures = (
        "1) echo API quota exceeded; exit 1;; 2) echo FAILED: user is not logged in; exit 1;;"
    )
    repo.run(f"echo $TRY > file$ID; case $ID in {failures} esac", "-j", 1, code=1)
    assert repo.statuses() == ["failed", "failed", "completed"]


def test_a_review_may_only_read_and_its_cost_is_counted(repo, tmp_path):
    repo.plan(boxes(1))
    review = f'echo "$@" | grep -q -e "--tools Read,Grep,Glob" && {says(result="APPROVE", total_cost_usd=0.25)}'
    work = f"touch a; {says(result='DONE', total_cost_usd=0.5)}"
    path = fake_claude(tmp_path, f'if [ "$AGENT_QUEUE_ROLE" ]; then {review}; else {work}; fi')
    assert repo.aq("run", "--review", "agent", PATH=path)["cost"] == repo.task(1)["cost"] == 0.75
    assert repo.statuses() == ["completed"]
