"""`report`, `diff`, `reopen` and `revert`."""

import pytest
from support.world import boxes


def test_the_report_has_what_needs_you_first_and_keeps_an_agents_words_as_text(repo):
    repo.plan(boxes(1))
    repo.run("touch old")
    repo.plan(boxes(3).replace("[ ]", "[x]", 1))
    repo.run(
        "echo 1 > file$ID; [ $ID = 2 ] && echo '![x](http://x) <b>' || echo 'QUESTION: Which?'",
        code=8,
    )
    repo.run("true", code=8)
    report = repo.aq("report", "--json").json
    assert [(task["id"], task["files"]) for task in report["tasks"]] == [(3, []), (2, ["file2"])]
    page = repo.aq("report").out
    assert page.index("Which?") < page.index("agent-queue reply 3") < page.index("Landed as")
    assert "> `![x](http://x)` `<b>`" in page and "1 more were done before" in page
    assert len(repo.aq("report", "--since", "1h", "--json")["tasks"]) == 3


def test_diff_shows_work_in_progress_and_landed(repo):
    repo.plan(boxes(1))
    worker = repo.claim().write({"work": "half\n"})
    assert "+half" in repo.aq("diff", 1).out
    worker.aq("done")
    assert "+half" in repo.aq("diff", 1).out


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_revert_passes_neighbouring_ticks_and_names_what_was_built_on_it(repo, is_committed):
    text = "- [ ] one\n- [ ] two (id: b)\n- [ ] three (after: b)\n"
    if is_committed:
        repo.plan(text)
    repo.write({"tasks.md": text}).run("echo 1 > file$ID", "tasks.md")
    assert repo.aq("revert", 2)["dependants"] == [{"id": 3, "title": "three"}]
    assert repo.aq("revert", 2)["status"] == "merged"
    repo.run("exit 1", "tasks.md")
    assert (
        repo.statuses() == ["completed", "held", "completed"]
        and repo.subjects()[-1] == 'Revert "two"'
    )
    assert [repo.landed(f"file{number}") for number in (1, 2, 3)] == ["1", None, "1"]
    assert repo.read("tasks.md") == "- [x] one\n- [ ] two (id: b)\n- [x] three (after: b)\n"
    assert not is_committed or not repo.git("status", "--porcelain")

    repo.aq("reply", 2, "Use 2")
    repo.run("grep -q 'Use 2' && echo 2 > file$ID")
    assert repo.landed("file2") == "2" and repo.read("tasks.md").count("[x]") == 3


def test_a_revert_that_breaks_the_check_changes_nothing(repo):
    repo.configured(check="[ ! -e file2 ] || [ -e file1 ]").plan(
        "- [ ] one (id: a)\n- [ ] two (after: a)\n"
    )
    repo.run("touch file$ID")
    assert repo.aq("revert", 1, code=6)["hint"].endswith("agent-queue revert 2")
    assert repo.statuses() == ["completed", "completed"] and repo.read("tasks.md").count("[x]") == 2


def test_the_check_that_refused_a_revert_is_in_the_tasks_log(repo):
    repo.configured(check="[ ! -e file2 ] || cat file1").plan(
        "- [ ] one (id: a)\n- [ ] two (after: a)\n"
    )
    repo.run("touch file$ID")
    repo.aq("revert", 1, code=6)
    assert "file1: No such file" in repo.aq("logs", 1).out


def test_reopen_unticks_a_task_and_its_goal_and_changes_no_code(repo):
    repo.publish({"tasks.md": "- [ ] goal\n  - [ ] one\n"}).run(
        "echo 1 >> work", "tasks.md", "--unit", "leaf"
    )
    repo.aq("reopen", 2)
    assert repo.read("tasks.md") == "- [ ] goal\n  - [ ] one\n" and repo.landed("work") == "1"
    repo.run("echo 2 >> work", "tasks.md")
    assert repo.read("tasks.md") == "- [x] goal\n  - [x] one\n" and repo.landed("work") == "1\n2"
    assert not repo.git("status", "--porcelain")


def test_a_reopened_task_stays_open_when_git_brings_its_tick_back(repo):
    repo.plan(boxes(1))
    repo.run("touch work")
    repo.aq("reopen", 1)
    repo.aq("add-file", "tasks.md")
    repo.git("checkout", "tasks.md")
    assert "complete 1 --force" in repo.aq("add-file", "tasks.md").err and repo.statuses() == [
        "pending"
    ]


def test_a_revert_unticks_the_goal_on_the_target(repo):
    repo.publish({"tasks.md": "- [ ] goal\n  - [ ] one (id: a)\n  - [ ] two (after: a)\n"})
    repo.run("touch file$ID", "tasks.md", "--unit", "leaf")
    repo.aq("revert", 2)
    assert repo.landed("tasks.md") == "- [ ] goal\n  - [ ] one (id: a)\n  - [x] two (after: a)"
    assert not repo.git("status", "--porcelain") and repo.statuses() == [
        "pending",
        "held",
        "completed",
    ]


def test_work_that_was_not_pushed_is_reverted_without_a_push(repo):
    repo.plan("- [ ] one\n")
    repo.run("touch work", "--no-push")
    pushed = repo.origin.git("rev-parse", "main")
    assert repo.aq("revert", 1)["status"] == "merged" and not (repo.path / "work").exists()
    assert repo.origin.git("rev-parse", "main") == pushed


def test_the_report_still_covers_the_list_after_a_reply(repo):
    repo.plan(boxes(3) + "- [-] not now\n")
    repo.run(
        "touch file$ID; [ $ID = 2 ] && printf 'A is quick.\\nB is safe.\\nQUESTION: A or B?' || echo DONE",
        code=8,
    )
    assert "    A is quick.\n    B is safe.\n    A or B?" in repo.aq("inbox").out
    assert repo.aq("reply", 2, "B").err == "next: agent-queue run\n"
    repo.run("echo DONE")
    page = repo.aq("report").out
    assert page.startswith("# app: 3 done, 0 waiting for you, 0 failed, 1 held\n")
    assert "DONE" not in page and "A or B" not in page


def test_a_red_target_comes_first_everywhere(repo):
    repo.configured(check="echo cannot open the database; test -e fixed").plan(boxes(1))
    (item,) = repo.run("touch work", code=1)["inbox"]
    assert item["kind"] == "target_red" and repo.aq("report", "--json")["inbox"] == [item]
    assert "cannot open the database" in repo.aq("inbox").out
    assert repo.aq("report").out.startswith("# app: 1 problem to fix; 0 done")

    repo.publish({"fixed": ""})
    assert repo.aq("inbox").out.startswith("main has moved since it failed its own check")
    page = repo.aq("report").out
    assert page.startswith("# app: 0 done") and "nothing can land" not in page
    assert "Unfinished. When it last stopped: the check fails on main itself" in page

    repo.run("exit 1")
    assert repo.aq("inbox").out == "Nothing needs you.\n"


def test_approved_work_that_then_fails_is_in_the_inbox(repo):
    repo.configured(review="person", check="! test -e work").plan(boxes(1))
    repo.run("touch work", code=8)
    repo.aq("approve", 1, code=6)
    assert "You approved it, but it did not land" in repo.aq("inbox").out


def test_a_task_that_landed_twice_is_reverted_whole_even_while_it_is_open_again(repo):
    repo.plan(boxes(1))
    for name in ("first", "second"):
        repo.run(f"echo 1 > {name}")
        repo.aq("reopen", 1)
    assert "what it landed before is still there" in repo.aq("report").out
    assert len(repo.aq("revert", 1, "--dry-run")["commits"]) == 2

    repo.aq("revert", 1)
    assert (repo.landed("first"), repo.landed("second")) == (None, None)
    page = repo.aq("report").out
    assert "1 reverted" in page and "Reverted by" in page and "still there" not in page


def test_a_revert_holds_what_has_not_landed_until_the_task_is_back(repo):
    repo.plan("- [ ] one (id: a)\n- [ ] two (id: b) (after: a)\n- [ ] three (after: b)\n")
    repo.claim().write({"one": "1"}).aq("done")
    working = repo.claim().write({"two": "2"})
    assert [each["id"] for each in repo.aq("revert", 1)["held"]] == [2, 3]
    working.aq("done", code=7)
    assert repo.statuses() == ["held"] * 3

    repo.aq("unhold", 1)
    repo.run("touch file$ID")
    assert repo.statuses() == ["completed"] * 3 and repo.landed("two") == "2"


def test_a_revert_that_fails_holds_nothing(repo):
    repo.configured(check="test -e one").plan("- [ ] one (id: a)\n- [ ] two (after: a)\n")
    repo.claim().write({"one": "1"}).aq("done")
    assert repo.aq("revert", 1, code=6)["held"] == []
    assert repo.statuses() == ["completed", "pending"]


def test_an_approval_says_that_what_the_work_was_built_on_is_reverted(repo):
    repo.plan("- [ ] one (id: a)\n- [ ] two (after: a) (review: person)\n")
    repo.run("touch file$ID", code=8)
    repo.aq("revert", 1)
    for command in ("inbox", "report"):
        assert "It was built on task 1, which has been reverted." in repo.aq(command).out


def test_a_revert_names_a_dependant_that_awaits_approval_and_keeps_it_from_landing(repo):
    repo.configured(protected=["file2"]).plan("- [ ] one (id: a)\n- [ ] two (after: a)\n")
    repo.run("touch file$ID", code=8)
    for flags in (["--dry-run"], []):
        assert repo.aq("revert", 1, *flags)["held"] == [{"id": 2, "title": "two"}]
    assert "next: once task 1 has landed again" in repo.aq("inbox").out
    assert repo.aq("approve", 2, code=1)["error"] == "dependency_reverted"


def test_the_rest_of_a_reverted_task_goes_to_an_agent_and_cannot_be_approved_alone(repo):
    repo.configured(protected=["second"]).plan(boxes(1))
    repo.run("echo 1 > first")
    repo.aq("reopen", 1)
    repo.run("echo 2 > second", code=8)
    repo.aq("revert", 1)
    assert repo.aq("approve", 1, code=1)["error"] == "nothing_to_approve"
    assert "1 reverted" in repo.aq("report").out

    repo.aq("unhold", 1)
    repo.run("test -e second && ! test -e first && echo 1 > first", code=8)
    repo.aq("approve", 1)
    assert (repo.landed("first"), repo.landed("second")) == ("1", "2")


@pytest.mark.parametrize("has_later_work", [False, True])
def test_a_revert_that_a_person_made_with_git_is_taken_as_the_tasks(repo, has_later_work):
    repo.publish({"work": "old\n"}).plan(boxes(1))
    repo.run("echo new > work")
    commit = repo.task(1)["commit"]
    if has_later_work:
        repo.publish({"work": "new and later\n"})
        assert "`git revert`" in repo.aq("revert", 1, code=None)["hint"]
    repo.git("revert", "--no-commit", "-X", "ours", commit)
    repo.write({"work": "later\n" if has_later_work else "old\n"})
    repo.git("commit", "--all", "--no-edit")
    repo.git("push", "origin", "main")

    assert repo.aq("revert", 1)["commit"] == repo.origin.git("rev-parse", "main")
    assert "1 reverted" in repo.aq("report").out and "[x]" not in repo.landed("tasks.md")


@pytest.mark.parametrize(("reverts", "is_there"), [(1, False), (2, True)])
def test_reopening_forgets_work_that_a_person_has_reverted_with_git(repo, reverts, is_there):
    repo.plan(boxes(1))
    repo.run("touch work")
    for _ in range(reverts):
        repo.git("revert", "--no-edit", "HEAD")
    repo.git("push", "origin", "main")
    repo.aq("reopen", 1)
    assert ("is still there" in repo.aq("report").out) == is_there


def test_a_second_revert_keeps_what_a_person_added_to_the_branch_of_the_first(repo):
    repo.configured(check="test -e work").plan(boxes(1))
    repo.run("touch work")
    branch = repo.aq("revert", 1, code=6)["branch"]
    repo.git("switch", branch)
    repo.commit({"mine": "1"}).git("switch", "main")
    assert repo.aq("revert", 1, code=6)["branch"] != branch
    assert repo.git("show", f"{branch}:mine") == "1"


def test_a_task_that_failed_for_changing_nothing_is_not_shown_as_done(repo):
    repo.configured(max_attempts=1).plan(boxes(1))
    (item,) = repo.run("echo I looked.; echo DONE", code=1)["inbox"]
    assert item["text"] == "the agent changed nothing\nI looked."
