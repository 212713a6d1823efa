from random import Random

import pytest
from support.crashes import Ordeal
from support.world import Repo, finish, namespaces

pytestmark = pytest.mark.crash


@pytest.mark.parametrize("remote", [True, False])
def test_kills_at_steps_of_a_claim_and_a_landing(tmp_path, remote):
    ordeal = Ordeal(Repo.create(tmp_path / "app", remote=remote), Random(remote))
    ordeal.prepare(tasks=6)
    steps = ordeal.work_once(step=0)
    for fifth in range(5):
        ordeal.work_once(
            ordeal.random.randrange(steps // 6) + 1 + fifth * steps // 6, with_children=fifth % 2
        )
    assert ordeal.kills >= 4
    ordeal.verify()


def test_random_kills_during_a_run(repo):
    ordeal = Ordeal(repo, Random(1))
    ordeal.prepare(tasks=12)
    ordeal.run_under_fire(kills=10)
    ordeal.verify()


def test_lock_files_left_by_a_killed_git(repo):
    repo.branch("first", {"a": "1"}).merge()
    place = repo.branch("second", {"b": "1"})
    locks = [
        repo.path / ".git/worktrees/merge/index.lock",
        repo.origin.path / "refs/heads/main.lock",
    ]
    finish(
        repo.start(
            "touch", "-t", "202001010000", *locks, ".git/refs/agent-queue/fetched/origin/main.lock"
        )
    )
    place.merge()


def test_a_full_disk_loses_nothing(repo, tmp_path):
    repo.write({"tasks.md": "- [ ] one\n"})
    steps = f"""set -e; export AGENT_QUEUE_HOME={tmp_path}/small; mkdir $AGENT_QUEUE_HOME
        mount -t tmpfs -o size=300k none $AGENT_QUEUE_HOME
        agent-queue add-file tasks.md; agent-queue claim --agent a --worktree
        cd $AGENT_QUEUE_HOME/app/worktrees/task-1-*; touch work
        cat /dev/zero > $AGENT_QUEUE_HOME/filler || true
        agent-queue done || true
        rm $AGENT_QUEUE_HOME/filler; agent-queue done"""
    out = finish(repo.start(*namespaces("--mount"), "sh", "-c", steps)).out
    assert (
        '"disk_full"' in out
        and repo.subjects() == ["start", "one"]
        and repo.read("tasks.md") == "- [x] one\n"
    )


def test_a_branch_that_a_killed_merge_worker_did_not_delete_goes_with_the_next_run(repo):
    repo.plan("- [ ] one\n")
    repo.run("touch a")
    (landing,) = repo.project.store.read().ledger.landings.values()
    repo.git("update-ref", f"refs/heads/{landing.request.branch}", landing.request.head)
    repo.run("true")
    assert repo.git("branch") == "* main"
