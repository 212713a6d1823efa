"""What must hold after a night of kills and accidents."""

import re
from contextlib import suppress

from support.accidents import FORCED_OFF, LATIN_1
from support.crashes import USERS_EDIT
from support.night import SECRET
from support.world import processes_with, until

CHARGES = ("agent_failed", "git_misused", "commit_refused", "add_refused", "check_failed")


def verify(night):
    """Every broken promise is reported. `doctor` comes last, since it also repairs."""
    broken = []
    for promise in (
        no_process_is_left,
        each_task_landed_once,
        only_the_agents_faults_were_charged,
        the_target_was_always_checked,
        nothing_private_was_published,
        the_checkout_is_whole,
        nothing_is_left_to_clean_up,
    ):
        try:
            promise(night)
        except AssertionError as error:
            broken.append(f"{promise.__name__}: {error}")
    assert not broken, "\n".join(broken)


def tasks_of(night):
    return night.repo.aq("list", "--json").json


def no_process_is_left(night):
    with suppress(AssertionError):
        until(
            lambda: not processes_with(night.mark), seconds=10
        )  # the merge worker outlives a run by a moment
    left = [process.cmdline() for process in processes_with(night.mark)]
    assert not left, left


def each_task_landed_once(night):
    repo, published = night.repo, night.repo.published
    subjects, history = repo.subjects(), published.git("rev-list", "main").split()
    files = published.git("ls-tree", "-r", "--name-only", "main").split()
    ticked = published.git(
        "grep", "--text", "-hF", "[x]", "main", "--", "tasks.md", code=None
    ).splitlines()
    for task in tasks_of(night):
        number, is_held = task["id"], task["id"] in night.held
        assert task["status"] == ("held" if is_held else "completed"), task
        assert subjects.count(task["title"]) == (0 if is_held else 1), (task, subjects)
        assert (f"work{number}" in files) != is_held, task
        if not is_held and not (night.notes / f"pushed-{number}").exists():
            assert task["commit"] in history and f"- [x] {task['title']}" in ticked, task
    lost = set(night.noted("must-land")) - set(files)
    assert not lost, lost
    lost = set(night.noted("pushed-by-teammate")) - set(history)
    assert all(
        published.git("log", "-1", "--format=%s", commit) == FORCED_OFF for commit in lost
    ), lost


def only_the_agents_faults_were_charged(night):
    chargeable = night.noted("chargeable")
    for task in (task for task in tasks_of(night) if task["attempts"]):
        charges = [
            event
            for event in night.repo.aq("log", task["id"], "--json").json
            if event["event"] in CHARGES
        ]
        assert len(charges) == task["attempts"], (task, charges)
        for attempt, charge in enumerate(charges, 1):
            was_killed = (
                "exit code -9" in charge["detail"]
            )  # perhaps before it had an environment to be known by
            assert was_killed or f"{task['id']} {attempt}" in chargeable, charge


def the_target_was_always_checked(night):
    tips = night.repo.published.git("reflog", "--format=%H", "main").split()
    allowed = {night.start, *night.noted("checked"), *night.noted("pushed-by-agents")}
    since_start = tips[: len(tips) - tips[::-1].index(night.start)]
    unchecked = set(since_start) - allowed - set(night.noted("pushed-by-teammate"))
    assert not unchecked, unchecked


def nothing_private_was_published(night):
    repo = night.repo
    everywhere = ("--all", "--reflog") if repo.origin else ("main",)
    with_secret = repo.published.git("log", *everywhere, "--format=%h %s", f"-S{SECRET}")
    assert not with_secret, with_secret
    assert FORCED_OFF not in repo.subjects() and not repo.landed("leaked"), (
        "what was forced off is back"
    )


def the_checkout_is_whole(night):
    repo = night.repo
    status = repo.git("status", "--porcelain", "--branch").splitlines()
    assert status == ["## main", " M tasks.md", "?? .agent-queue.yml"], status
    assert (repo.read(".agent-queue.yml"), repo.read(".env"), repo.git("stash", "list")) == (
        night.settings,
        SECRET,
        "",
    )
    assert repo.read(".git/config") == night.git_config, "its config has changed"
    # It follows our landings. What others have pushed since is for the user to pull.
    head = repo.git("rev-parse", "HEAD")
    assert head in repo.published.git("rev-list", "main").split(), "it has commits of its own"
    lacked = set(repo.published.git("rev-list", f"{head}..main").split())
    assert lacked <= {*night.noted("pushed-by-teammate"), *night.noted("pushed-by-agents")}, (
        f"it lacks {lacked}"
    )
    text = (repo.path / "tasks.md").read_bytes()
    marks = "x" * (night.held[0] - 1) + " -"
    boxes = "".join(f"\n- [{mark}] task {number}\n" for number, mark in enumerate(marks, 1))
    theirs = LATIN_1 * len(
        re.findall("(?m)^1\t0\t", repo.git("log", "--numstat", "--format=", "--", "tasks.md"))
    )
    assert text == theirs + f"Tasks\n{boxes}\nThe end.\n{USERS_EDIT}".encode(), text


def nothing_is_left_to_clean_up(night):
    repo = night.repo
    left = [*(repo.path / ".git").rglob("*.lock"), *night.queue_folder.glob("worktrees/kept-*")]
    left += repo.origin.path.rglob("*.lock") if repo.origin else []
    assert not left, left
    repo.git("fsck", "--no-dangling")
    repo.aq("doctor")
