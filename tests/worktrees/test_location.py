import shutil

import pytest
from support.world import Gate, Place, boxes, finish, required, until

from agent_queue.core.model.record import replace
from agent_queue.service.processes import detached_processes


def listed(repo):
    return [line.split()[0] for line in repo.git("worktree", "list").splitlines()[1:]]


def idle(repo):
    until(lambda: not detached_processes.MERGE_WORKER.is_running(repo.project))


def test_nothing_of_ours_is_in_the_checkout(repo):
    repo.plan(boxes(3))
    repo.claim().write({"a": "1"}).aq("done")
    repo.run("touch file$ID")
    assert listed(repo) and not any(path.startswith(f"{repo.path}/") for path in listed(repo))
    assert repo.git("status", "--porcelain", "--ignored") == "!! .agent-queue.yml"


@pytest.mark.parametrize("settings", [{}, {"worktrees": "../elsewhere"}])
def test_a_worker_goes_on_from_the_worktree_that_done_removed(repo, settings):
    repo.configured(**settings).plan(boxes(2))
    worker = repo.claim().write({"a": "1"})
    assert ("elsewhere" in worker.path.parts) == bool(settings)
    loop = "agent-queue done && agent-queue done && agent-queue claim --agent a1 --worktree"
    assert '"id":2' in finish(worker.start("sh", "-c", loop, env={"PWD": str(worker.path)})).out


def test_a_folder_inside_the_checkout_is_never_used(repo):
    inside = {"AGENT_QUEUE_HOME": str(repo.path / "queues")}
    repo.aq("add", "one", **inside)
    assert "/app-worktrees/" in repo.aq("claim", "--agent", "a", "--worktree", **inside)["worktree"]
    repo.configured(worktrees="mine").aq("add", "one")
    assert repo.aq("claim", "--agent", "a", "--worktree", code=1)["error"] == "bad_settings"


def move_into_the_checkout(repo, task_id):
    """As format 1's release left a task's worktree."""
    old = repo.path / ".worktrees" / repo.task(task_id)["worktree"].rpartition("/")[2]
    old.parent.mkdir(exist_ok=True)
    repo.git("worktree", "move", repo.task(task_id)["worktree"], old)
    work = replace(repo.project.store.read().get(task_id).work, worktree=f".worktrees/{old.name}")
    repo.project.store.update(lambda queue: queue.change(task_id, work=work))
    return Place(old)


def test_work_in_the_old_folder_is_moved_out_and_a_live_worker_is_left_to_finish(repo):
    repo.plan(boxes(3))
    for _ in range(3):
        repo.claim().write({"work": "half"})
    released, nested, live = (move_into_the_checkout(repo, task_id) for task_id in (1, 2, 3))
    nested.git("clone", "-q", repo.origin.path, "inner")
    nested.commit({"x": "1"}).write({"inner/precious": "1"})
    repo.git("worktree", "add", "-qb", "mine", ".worktrees/by-hand")
    repo.aq("release", 1)
    repo.aq("release", 2)
    assert repo.claim(1).read("work") == "half" and not released.path.exists()
    assert len(list(repo.project.worktrees.folder.glob("kept-*/inner/precious"))) == 1
    live.aq("done")
    assert [path.name for path in (repo.path / ".worktrees").iterdir()] == ["by-hand"]


def test_clean_removes_what_is_idle_and_never_unlanded_work(repo):
    repo.plan(boxes(1))
    repo.run("touch a")
    idle(repo)
    for title in ("live", "edited", "committed"):
        repo.aq("add", title)
    live, edited, committed = (
        repo.claim(),
        repo.claim().write({"b": "1"}),
        repo.claim().commit({"c": "1"}),
    )
    repo.aq("release", 3)
    repo.aq("release", 4)
    before = listed(repo)
    preview = repo.aq("clean", "--dry-run").json
    assert listed(repo) == before
    assert repo.aq("clean")["worktrees"] == preview["worktrees"] and preview["bytes"] > 0
    assert (
        sorted(listed(repo)) == [str(live.path), str(edited.path)] and not committed.path.exists()
    )
    assert repo.claim(4).read("c") == "1"


def test_clean_leaves_what_a_run_is_using(repo, tmp_path):
    checking, working = Gate(tmp_path, "check"), Gate(tmp_path, "work")
    repo.configured(check=checking.command).plan(boxes(1))
    repo.branch("side", {"b": "1"}).merge("--wait", 0, code=4)
    running = repo.start("agent-queue", "run", *repo.agent(f"touch a; {working.command}"))
    checking.wait()
    working.wait()
    assert repo.aq("clean")["worktrees"] == []
    checking.open()
    working.open()
    finish(running)


def test_a_copied_repository_leaves_the_originals_worktrees_alone(repo, tmp_path):
    repo.aq("add", "one")
    worker = repo.claim().write({"a": "1"})
    copy = Place(shutil.copytree(repo.path, tmp_path / "copy" / "app", symlinks=True))
    copy.aq("init")
    assert copy.aq("clean")["worktrees"] == []
    worker.aq("done")


@pytest.mark.parametrize("cone", ["--cone", "--no-cone"])
def test_a_sparse_checkout_does_not_narrow_the_check(repo, cone):
    repo.publish({"lib/api": "ok", "app/test": "grep -q ok lib/api"})
    repo.configured(check="if [ -e app/test ]; then sh app/test; fi")
    place = repo.branch("work", {"lib/api": "changed"})
    repo.git("sparse-checkout", "set", cone, "lib")
    place.merge(code=6)
    assert not (repo.path / "app").exists()


def test_an_unlocked_git_crypt_repository(repo, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git-crypt").symlink_to(required("git-crypt"))
    finish(repo.start(tmp_path / "bin/git-crypt", "init"))
    repo.publish(
        {".gitattributes": "private filter=git-crypt diff=git-crypt\n", "private": "made-up\n"}
    )
    repo.configured(check="grep made-up private").plan(boxes(1))
    repo.run("echo more >> private")
    assert repo.read("private") == "made-up\nmore\n"
    assert (
        b"made-up" not in finish(repo.origin.start("git", "show", "main:private", text=False)).out
    )


def test_what_a_person_does_in_an_idle_slot_is_kept(repo):
    repo.configured(max_attempts=1).plan(boxes(1))
    repo.run("touch a; false", "-j", 1, code=1)
    slot = Place(repo.project.worktrees.folder / "slot-1").commit({"mine": "precious"})
    assert [each["worktree"] for each in repo.aq("clean")["kept"]] == [str(slot.path)]
    repo.aq("retry", 1)
    repo.run("true", "-j", 1)
    assert (
        repo.git(
            "show", repo.git("for-each-ref", "--format=%(refname):mine", "refs/agent-queue/rescue")
        )
        == "precious"
    )
