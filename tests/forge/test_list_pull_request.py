import pytest
from support.pull_requests import EDITS, briefs, hosted, only, recording
from support.world import Gate, boxes, finish, until

CHAIN = "- [ ] one (id: a)\n- [ ] two (after: a)\n"


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
def test_a_list_is_one_pull_request_and_is_done_once_that_is_merged(github_hub, tmp_path, method):
    hub, repo = github_hub, hosted(github_hub, tmp_path, CHAIN)
    report = repo.run(f"[ $ID = 1 ] || test -f task-1 || exit 1; {EDITS}", "--land", "pr", code=8)
    pull = only(hub.pulls())
    assert report["pull_requests"] == [
        {
            "url": pull["url"],
            "branch": pull["branch"],
            "tasks": [1, 2],
            "draft": False,
            "red": False,
        }
    ]
    assert repo.origin.git("log", "--format=%s", f"main..{pull['branch']}").split() == [
        "two",
        "one",
    ]
    assert not pull["draft"] and "### 2 two" in pull["body"]
    assert (repo.statuses(), repo.task(2)["pull_request"]) == (["merging"] * 2, pull["url"])
    assert "[x]" not in repo.read("tasks.md") and not repo.project.store.read().active()

    hub.merge(pull["number"], method)
    repo.run("exit 1")
    assert repo.statuses() == ["completed"] * 2 and repo.read("tasks.md").count("[x]") == 2
    assert repo.git("rev-parse", "main") == repo.origin.git("rev-parse", "main") and not repo.git(
        "status", "-s"
    )
    assert "task-2" in repo.aq("diff", 2).out and "task-1" not in repo.aq("diff", 2).out

    hub.push("main", {"team": "1"})
    repo.aq("add", "three")
    repo.run(f"test -f team && {EDITS}", "--land", "pr", code=8)
    assert repo.origin.git("log", "--format=%s", f"main..{only(hub.pulls())['branch']}") == "three"


def test_it_is_a_draft_while_the_list_is_unfinished(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(2), land="pr")
    repo.run(f"[ $ID = 1 ] && {EDITS} || echo 'QUESTION: which?'", code=8)
    assert only(github_hub.pulls())["draft"] and "which?" in only(github_hub.pulls())["body"]
    repo.aq("reply", 2, "this")
    repo.run(EDITS, code=8)
    assert not only(github_hub.pulls())["draft"]


def test_a_closed_one_needs_a_person_and_keeps_the_work(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, CHAIN, land="pr")
    repo.run(EDITS, code=8)
    github_hub.close(only(github_hub.pulls())["number"])
    assert [each["id"] for each in repo.run("exit 1", code=8)["needs_you"]] == [1, 2]
    repo.aq("reply", 1, "try again")
    repo.run("test -f task-1 && echo more > more", code=8)
    branch = only(github_hub.pulls())["branch"]
    assert repo.origin.git("diff", "--name-only", f"main...{branch}").split() == [
        "more",
        "task-1",
        "tasks.md",
    ]


def test_one_that_is_reopened_is_followed_again(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    repo.run(EDITS, code=8)
    number = only(github_hub.pulls())["number"]
    github_hub.close(number)
    repo.run("exit 1", code=8)
    github_hub.reopen(number)
    github_hub.merge(number)
    repo.run("exit 1")
    assert repo.statuses() == ["completed"]


@pytest.mark.parametrize("delete_branch", [True, False])
def test_work_that_ends_after_the_merge_goes_to_a_new_one(hub, tmp_path, delete_branch):
    repo, gate = hosted(hub, tmp_path, CHAIN, land="pr"), Gate(tmp_path)
    run = repo.start(
        "agent-queue", "run", *repo.agent(f"[ $ID = 1 ] || {{ {gate.command}; }}; {EDITS}")
    )
    gate.wait()
    first = only(until(hub.pulls))
    hub.connect().edit_pull(
        hub.connect().open_pull(first["branch"], "main", "", "", False), "Ready", "", False
    )
    hub.merge(first["number"], "squash", delete_branch)
    gate.open()
    finish(run, 8)
    assert repo.statuses() == ["completed", "merging"] and repo.task(2)["attempts"] == 0
    assert repo.origin.git("log", "--format=%s", f"main..{only(hub.pulls())['branch']}") == "two"


def test_ci_sends_it_back_three_times_and_then_asks_a_person(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    agent = recording(tmp_path)
    repo.run(agent, code=8)
    for _ in range(4):
        github_hub.status(only(github_hub.pulls())["head"], "failure", log="E assert 41 == 42")
        report = repo.run(agent, code=8)
    assert "E assert 41 == 42" in briefs(tmp_path, 2) and repo.statuses() == ["merging"] * 4 + [
        "held"
    ]
    assert "sent back 3 times" in only(report["needs_you"])["needs"]["text"]


def test_a_job_that_is_red_on_the_target_too_is_nobodys_fault(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    repo.run(EDITS, code=8)
    for commit in (only(github_hub.pulls())["head"], repo.origin.git("rev-parse", "main")):
        github_hub.status(commit, "failure")
    assert "No agent is sent" in repo.run("exit 1", code=1).err
    assert repo.statuses() == ["merging"]
    github_hub.status(only(github_hub.pulls())["head"], "failure", context="tests")
    repo.run(EDITS, code=8)
    assert repo.statuses() == ["merging", "merging"]


def test_a_task_that_changes_nothing_is_done_only_with_what_it_saw(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, CHAIN, land="pr")
    repo.run(f"[ $ID = 1 ] && {EDITS} || echo 'NO CHANGE: task 1 did it'", code=8)
    assert repo.statuses() == ["merging", "merging"]
    github_hub.merge(only(github_hub.pulls())["number"])
    repo.run("exit 1", code=8)
    assert repo.statuses() == ["completed", "completed"]
    github_hub.merge(only(github_hub.pulls())["number"])
    assert repo.landed("tasks.md").count("[x]") == 2


def test_a_task_that_a_reviewer_reverts_is_not_done(github_hub, tmp_path):
    hub, repo = github_hub, hosted(github_hub, tmp_path, CHAIN, land="pr")
    repo.run(EDITS, code=8)
    pull, teammate = only(hub.pulls()), hub.clone()
    teammate.git("switch", "-q", pull["branch"])
    teammate.git("revert", "--no-edit", "HEAD")
    teammate.git("push", "-q", hub.teammate_url, "HEAD")
    hub.merge(pull["number"])
    repo.run("exit 1", code=8)
    assert repo.statuses() == ["completed", "held"]


def test_a_commit_that_came_too_late_for_the_squash_goes_to_a_new_one(github_hub, tmp_path):
    hub, repo = github_hub, hosted(github_hub, tmp_path, CHAIN, land="pr")
    repo.run("echo $ID >> shared", code=8)
    pull = only(hub.pulls())
    repo.origin.git("update-ref", f"refs/heads/{pull['branch']}", f"{pull['head']}^")
    hub.merge(pull["number"])
    repo.origin.git("update-ref", f"refs/pull/{pull['number']}/head", pull["head"])
    repo.run("exit 1", code=8)
    assert repo.statuses() == ["completed", "merging"]
    assert repo.origin.git("show", f"{only(hub.pulls())['branch']}:shared").split() == [
        "start",
        "1",
        "2",
    ]


def test_one_whose_tasks_are_all_cancelled_is_closed(github_hub, tmp_path):
    repo = hosted(github_hub, tmp_path, boxes(1), land="pr")
    repo.run(EDITS, code=8)
    repo.aq("cancel", 1)
    repo.run("exit 1")
    assert not github_hub.pulls()
