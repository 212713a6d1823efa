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
    assert [(task["id"], task["size"]["added"]) for task in report["tasks"]] == [(2, 1), (3, 1)]
    page = repo.aq("report").out
    assert page.index("Which?") < page.index("agent-queue reply 3") < page.index("Landed as")
    assert r"!\[x\](http://x) \<b>" in page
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
