"""Errors that a night seldom reaches."""

import os
import time

from support.world import Repo, boxes

from agent_queue.core.landing.progress import MAX_RESTARTS
from agent_queue.core.model.record import replace
from agent_queue.service.worktrees.cleaning import ABANDONED_SECONDS


def test_a_target_that_moves_during_every_check_costs_no_attempt(repo, tmp_path):
    other = repo.clone(tmp_path / "other")
    push = f"git -C {other.path} commit -q --allow-empty -m theirs && git -C {other.path} push -q"
    repo.configured(check=f"[ -e {tmp_path}/calm ] || {{ {push}; }}").aq("add", "one")
    worker = repo.claim().write({"work": "1"})
    assert worker.aq("done", code=1)["error"] == "target_busy"
    assert repo.subjects().count("theirs") == MAX_RESTARTS and repo.task(1)["attempts"] == 0
    (tmp_path / "calm").touch()
    worker.aq("done")
    assert repo.landed("work") == "1"


def test_without_a_remote_an_edit_in_the_way_is_kept_and_costs_no_attempt(tmp_path):
    repo = Repo.create(tmp_path / "app", remote=False).configured()
    repo.aq("add", "one")
    worker = repo.claim().write({"README": "the agent's\n"})
    repo.write({"README": "the user's\n"})
    assert worker.aq("done", code=1)["error"] == "checkout_in_the_way"
    assert repo.read("README") == "the user's\n" and repo.task(1)["attempts"] == 0
    repo.git("stash", "-q")
    worker.aq("done")
    assert repo.read("README") == "the agent's\n"


def test_the_sweep_removes_only_abandoned_worktrees_and_keeps_their_work(repo):
    repo.plan(boxes(5))
    abandoned, recent, released, live = (
        repo.claim(agent=name).write({"work": name}) for name in "abcd"
    )
    repo.aq("cancel", 1)
    repo.aq("cancel", 2)
    repo.aq("release", 3)
    long_ago = time.time() - 2 * ABANDONED_SECONDS

    def age(queue):
        queue.now = long_ago
        for task in list(queue.tasks.values()):
            queue.put(replace(task, reason="aged"))

    repo.project.store.update(age)
    for place in (abandoned, released, live):
        for path in (
            *place.path.rglob("*"),
            *(repo.path / ".git/worktrees" / place.path.name).rglob("*"),
        ):
            os.utime(path, (long_ago, long_ago))
    repo.claim(5, agent="e")
    assert [place.path.exists() for place in (abandoned, recent, released, live)] == [
        False,
        True,
        True,
        True,
    ]
    assert repo.git("show", f"{abandoned.task['branch']}:work") == "a"
