"""A project's own hooks, attributes and merge drivers."""

import os

import pytest
from support.queues import queue_of
from support.world import Gate, boxes, finish, script

from agent_queue.core import commit_messages

CONVENTIONAL = (
    """head -1 "$1" | grep -Eq '^(feat|fix): ' || { echo 'write "type: summary"'; exit 1; }"""
)


@pytest.fixture
def conventional(repo):
    repo.plan(boxes(1))
    repo.git("commit", "--allow-empty", "-qm", "fix: an earlier one")
    repo.git("push", "-q", "origin", "main")
    script(repo.path / ".git/hooks/commit-msg", CONVENTIONAL)
    return repo


def message(repo):
    return repo.origin.git("log", "-1", "--format=%B", "main")


def test_an_agents_own_messages_and_trailers_are_kept(conventional):
    commit = "git add .; git commit -qm"
    conventional.run(
        f"touch a; {commit} 'feat: a' -m 'Because.' -m 'Refs: 7'; touch b; {commit} 'fix: b' -m 'Signed-off-by: T'"
    )
    assert (
        message(conventional)
        == "feat: a\n\nBecause.\n\nfix: b\n\nRefs: 7\nSigned-off-by: T\nAgent-Queue-Task: 1"
    )


def test_a_commit_line_is_the_subject_and_outlives_a_repair(conventional):
    conventional.run(
        "cat > brief; if [ $TRY = 1 ]; then echo x > bad; echo 'COMMIT: feat: a brief'; else rm bad; fi"
    )
    assert message(conventional) == "feat: a brief\n\nAgent-Queue-Task: 1"
    assert "- fix: an earlier one" in conventional.landed("brief")


def test_our_own_message_costs_no_attempt_and_a_template_mends_it(conventional):
    (left,) = conventional.run("touch a", code=1)["left"]
    assert "type: summary" in left["why"] and "commit_message" in left["hint"]
    assert conventional.task(1)["attempts"] == 0
    conventional.configured(commit_message="feat: {title} (#{id})").run("true")
    assert conventional.subjects()[-1] == "feat: task 1 (#1)"


def test_an_agents_bad_message_costs_an_attempt(conventional):
    conventional.run(
        "touch a; if grep -q 'type: summary'; then echo 'COMMIT: fix: a'; else echo 'COMMIT: a'; fi"
    )
    assert (conventional.subjects()[-1], conventional.task(1)["attempts"]) == ("fix: a", 1)


@pytest.mark.parametrize("committed", [False, True])
def test_done_takes_a_message(conventional, committed):
    worker = conventional.claim().write({"a": "1"})
    assert "--message" in worker.aq("done", code=1)["hint"]
    if committed:
        worker.git("commit", "-qm", "fix: first words")
    worker.aq("done", "--message", "feat: $(a) `b`")
    assert conventional.subjects()[-2:] == ["fix: an earlier one", "feat: $(a) `b`"]


def test_a_hook_that_refuses_bodies_gets_none_and_nobody_is_blamed(repo):
    repo.plan(boxes(1))
    script(repo.path / ".git/hooks/commit-msg", '! grep -q Because "$1"')
    repo.run("touch a; printf 'COMMIT: Add a\\nBecause it was missing.\\nDONE\\n'")
    assert (message(repo), repo.task(1)["attempts"]) == ("Add a\n\nAgent-Queue-Task: 1", 0)


def test_a_title_is_text_in_a_template():
    task = queue_of({"title": "use {id}", "tags": ["a", "b"]}).get(1)
    assert (
        commit_messages.for_task(task, None, "{tags}: {title}")
        == "a, b: use {id}\n\nAgent-Queue-Task: 1\n"
    )


def test_a_refusal_gives_the_end_of_the_hooks_output(repo):
    repo.configured(max_attempts=1).plan(boxes(1))
    script(
        repo.path / ".git/hooks/pre-commit", f"echo {'passed ' * 500}; echo the cause; ! test -e a"
    )
    reply = repo.run("touch a", code=1)
    assert reply["failed"][0]["why"].endswith("the cause") and "the cause" in reply.err


@pytest.mark.parametrize("folder", [".husky/_", ".git/own-hooks"])
@pytest.mark.parametrize("hook", ["pre-commit", "pre-push"])
def test_hooks_run_though_only_the_checkout_has_their_folder(repo, folder, hook):
    repo.plan(boxes(1))
    script(repo.path / folder / hook, "if [ -e forbidden ]; then echo not that; exit 1; fi")
    repo.write({f"{folder}/.gitignore": "*"}).git("config", "core.hooksPath", folder)
    worker = repo.claim().write({"a": "1", "forbidden": "1"})
    assert "not that" in worker.aq("done", code=1)["message"]
    (worker.path / "forbidden").unlink()
    worker.aq("done")
    assert repo.origin.git("ls-tree", "--name-only", "main").split() == ["README", "a", "tasks.md"]


def test_a_merge_commit_goes_through_the_merge_hooks(repo):
    script(
        repo.path / ".git/hooks/pre-merge-commit",
        "! git diff --cached --name-only | grep forbidden",
    )
    assert (
        "forbidden" in repo.branch("no", {"forbidden": "1"}).merge("--no-rebase", code=1)["message"]
    )
    repo.branch("yes", {"a": "1"}).merge("--no-rebase")


def test_files_with_crlf_that_predate_eol_lf(repo, tmp_path):
    repo.configured(max_attempts=1).publish({"old.txt": "one\r\ntwo\r\n"}).plan(
        boxes(3).replace("\n", "\r\n")
    )
    repo.publish({".gitattributes": "* text eol=lf\n"})
    gate = Gate(tmp_path)
    agent = repo.agent(f"{gate.command}; touch old.txt tasks.md; [ $ID = 3 ] || touch new$ID")
    running = repo.start("agent-queue", "run", *agent)
    gate.wait(3)
    gate.open()
    assert [each["id"] for each in finish(running, 1)["failed"]] == [3]
    assert repo.origin.git("diff", "--numstat", "main~2", "main").split("\n") == [
        "0\t0\tnew1",
        "0\t0\tnew2",
        "2\t2\ttasks.md",
    ]


@pytest.mark.parametrize("driver", ["union", "tracked/join", "untracked/join"])
def test_merge_drivers(repo, driver):
    if driver != "union":
        script(repo.path / driver, 'tail -1 "$2" >> "$1"')
        repo.git("config", "merge.join.driver", f"{driver} %A %B")
    if driver.startswith("tracked"):
        repo.git("add", driver)
    repo.publish({".gitattributes": f"log merge={os.path.basename(driver)}\n", "log": "start\n"})
    for place in [repo.branch(name, {"log": f"start\n{name}\n"}) for name in "ab"]:
        place.merge()
    assert repo.landed("log") == "start\na\nb"


def test_a_rebased_commit_keeps_its_author_date_and_message(repo):
    place = repo.branch("work", {"a": "1"})
    place.git(
        "commit",
        "--amend",
        "-qm",
        "é\n\n# kept",
        "--author",
        "Other <o@example.com>",
        "--date",
        "2001-02-03T04:05+02",
    )
    repo.publish({"b": "1"})
    place.merge()
    show = ("log", "-1", "--format=%an %ae %aI %B")
    assert repo.origin.git(*show, "main") == place.git(*show)


def test_a_hook_that_fails_whatever_is_committed_costs_no_attempt(repo):
    repo.plan(boxes(1))
    script(repo.path / ".git/hooks/pre-commit", "tools/only-in-the-checkout")
    assert (
        ".worktreeinclude" in repo.run("touch a", code=1)["hint"] and repo.task(1)["attempts"] == 0
    )


def test_untracked_instructions_are_committed_only_by_a_task_that_may_change_them(repo):
    repo.plan("- [ ] Follow CLAUDE.local.md\n- [ ] Add a rule (may-change: AGENTS.md)\n")
    repo.write({"CLAUDE.local.md": "private", "AGENTS.md": "rules"})
    repo.run("touch file$ID; echo $ID | cat >> CLAUDE.local.md; echo $ID >> AGENTS.md")
    assert (repo.landed("CLAUDE.local.md"), repo.landed("AGENTS.md")) == (None, "rules2")
