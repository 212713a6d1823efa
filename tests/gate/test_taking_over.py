"""A person takes a task out of the inbox, and works on it by hand."""

import pytest
from support.real_agents import offline, requests, run_with, shell
from support.world import Place, boxes

from agent_queue.cli import taking_over

AGENTS = {
    "answer": "echo half > work; echo 'It has v1 and v2.'; echo 'QUESTION: Which?'",
    "help": "echo half > work; echo 'BLOCKED: No key'",
    "approval": "echo half > work; echo new > terms",
    "failed": "echo half > work; echo 'it broke'; exit 1",
}


def stop_at(repo, kind):
    repo.configured(protected=["terms"], max_attempts=1).plan(boxes(1))
    repo.run(AGENTS[kind], code=None)


def take_over(repo):
    task = repo.aq("claim", 1, "--worktree").json
    place = Place(task["worktree"])
    place.task = task
    return place


def standing(repo):
    task = repo.task(1)
    return [task[key] for key in ("status", "needs", "reason", "agent", "attempts")]


@pytest.mark.parametrize(
    ("kind", "told"),
    [
        ("answer", "v1 and v2.\n    Which?"),
        ("help", "No key"),
        ("approval", "terms"),
        ("failed", "it broke"),
    ],
)
def test_a_person_gets_the_work_and_the_question_and_can_put_them_back(repo, kind, told):
    stop_at(repo, kind)
    before = standing(repo), repo.aq("inbox").out
    place = take_over(repo)
    assert place.read("work") == "half\n" and place.task["waited"]["kind"] == kind
    assert told in taking_over.text(place.task)
    assert "cannot be resumed: it left no conversation" in taking_over.text(place.task)
    assert take_over(repo).path == place.path

    place.aq("release", 1)
    assert (standing(repo), repo.aq("inbox").out) == before
    if kind == "approval":
        assert repo.aq("approve", 1).json[0]["status"] == "merged"


def test_a_failed_check_costs_a_person_neither_an_attempt_nor_the_task(either_store, repo):
    stop_at(repo, "failed")
    place = take_over(repo).write({"bad": "a bug"})
    place.aq("done", code=6)
    assert (repo.task(1)["status"], repo.task(1)["attempts"]) == ("in-progress", 1)
    place.write({"bad": None, "work": "whole"}).aq("done")
    assert repo.landed("work") == "whole" and repo.landed("tasks.md") == "- [x] task 1"


def test_the_work_still_passes_the_gate(repo):
    stop_at(repo, "approval")
    place = take_over(repo).write({"work": "whole"})
    repo.aq("approve", 1, code=1)
    assert "agent-queue approve 1" in place.aq("done", code=8)["hint"] and not repo.landed("terms")
    repo.aq("approve", 1)
    assert repo.landed("work") == "whole"


def test_an_agent_can_neither_take_a_task_over_nor_finish_a_persons(repo):
    stop_at(repo, "answer")
    repo.aq("add", "another")
    worker = repo.claim()
    assert worker.aq("claim", 1, code=1)["error"] == "not_a_person"
    assert repo.aq("claim", 1, code=1, AGENT_QUEUE_TASK_ID="2")["error"] == "not_a_person"
    for name in ("a2", "operator"):
        assert repo.aq("claim", 1, "--agent", name, code=8)["error"] == "needs_answer"

    take_over(repo)
    for command in ("done", "complete", "release"):
        assert worker.aq(command, 1, code=1)["error"] == "not_a_person"


def test_it_outlasts_a_night_keeps_nobody_waiting_and_at_last_returns_to_the_inbox(repo):
    stop_at(repo, "answer")
    before = standing(repo)
    take_over(repo)
    repo.age_claims(24 * 3600)
    repo.aq("claim", "--agent", "a1", code=3)
    repo.run("exit 1", code=None)
    assert repo.task(1)["agent"] == "operator"
    assert repo.aq("inbox").out.startswith("1 task 1: taken over by hand")
    assert repo.aq("report").out.startswith("# app: 0 done, 1 waiting for you, 0 failed\n")

    repo.age_claims(8 * 24 * 3600)
    repo.aq("claim", "--agent", "a1", code=3)
    assert standing(repo) == before


def test_its_question_is_not_lost_to_a_reply_or_a_hold(repo):
    stop_at(repo, "answer")
    before = standing(repo)
    take_over(repo)
    assert repo.aq("reply", 1, "v2", code=1)["hint"] == "agent-queue release 1"
    repo.aq("hold", 1)
    assert standing(repo) == before


@pytest.mark.agent_cli
@pytest.mark.parametrize(
    ("name", "sandbox", "unattended"),
    [
        ("claude", {}, "{} -p Again"),
        ("codex", {}, "{} Again"),
        ("copilot", {"sandbox": "off"}, "{} -p Again"),
    ],
)
def test_the_command_that_is_shown_resumes_the_conversation(repo, name, sandbox, unattended):
    repo.configured(**sandbox).plan(boxes(1))
    run_with(repo, name, [shell(name, "ls"), "QUESTION: Walruses or seals?"], code=8)
    place = take_over(repo)
    # A test has no terminal to hold the conversation in.
    command = unattended.format(place.task["resume"]).replace("codex", "codex exec")
    offline(repo, name, ["Seals."], "sh", "-c", f"cd {place.path} && {command}")
    assert any("Walruses or seals?" in each and "Again" in each for each in requests(repo))


def test_its_question_is_not_lost_to_a_revert_that_fails(repo):
    repo.configured(check="[ ! -e file3 ] || [ -e file1 ]")
    repo.plan("- [ ] one (id: a)\n- [ ] two (after: a)\n- [ ] three (after: a)\n")
    repo.run("touch file$ID; [ $ID != 2 ] || echo 'QUESTION: Which?'", code=8)
    mine = Place(repo.aq("claim", 2, "--worktree")["worktree"]).write({"mine": "half"})
    assert "A person has taken it over" in repo.aq("report").out
    assert repo.aq("revert", 1, code=6)["held"] == []
    assert repo.task(2)["needs"]["text"] == "Which?" and mine.read("mine") == "half"


def test_the_report_does_not_describe_a_persons_work_with_the_agents_question(repo):
    stop_at(repo, "answer")
    take_over(repo).write({"work": "whole"}).aq("done")
    assert repo.aq("report", "--json")["tasks"][0]["summary"] == ""
