"""Nothing that an agent, a hook or a check does with git reaches the checkout, and all of the user's set-up works."""

import os

import pytest
from support.world import ROOT, Gate, Place, Repo, boxes, finish, required, script

from agent_queue.sandbox import self_test

MEDDLING = """
git config user.name Intruder; git config --global user.name Intruder
git config core.hooksPath elsewhere; git remote remove origin
git stash drop; git branch -f side HEAD~; git branch -D old; git branch new; git tag v9
echo true > "$(git rev-parse --git-common-dir)/hooks/post-merge"
git reflog expire --expire=now --all; git gc --quiet --prune=now
(mkdir -p "$TMPDIR/fixture" && cd "$TMPDIR/fixture" && git init -q && git config user.name Fixture)
true"""
CONFINED = pytest.param(
    "on", marks=pytest.mark.skipif(self_test.fault() is not None, reason="no sandbox here")
)


def state_of(repo):
    refs = repo.git(
        "for-each-ref",
        "refs/stash",
        "refs/tags",
        "refs/heads/side",
        "refs/heads/old",
        "refs/heads/new",
    )
    hooks = {path.name: path.read_bytes() for path in (repo.path / ".git/hooks").iterdir()}
    return refs, repo.read(".git/config"), hooks


@pytest.fixture
def lived_in(repo):
    repo.plan(boxes(1))
    for name in ("side", "old"):
        repo.git("branch", name)
    repo.write({"README": "private\n"}).git("stash", "-q")
    return repo


@pytest.mark.parametrize("sandbox", ["off", CONFINED])
def test_agents_hooks_setup_and_checks_change_nothing_of_the_checkouts(lived_in, tmp_path, sandbox):
    repo, meddle = lived_in, script(tmp_path / "meddle", MEDDLING)
    for name in ("pre-commit", "commit-msg", "post-commit", "post-checkout", "pre-push"):
        script(repo.path / ".git/hooks" / name, str(meddle))
    repo.configured(setup=str(meddle), check=str(meddle), sandbox=sandbox)
    before = state_of(repo)
    repo.run(f"git stash pop; {meddle}; echo work > feature", TMPDIR=str(tmp_path))
    assert state_of(repo) == before
    assert (repo.landed("feature"), repo.landed("README")) == ("work", "start")
    assert repo.origin.git("log", "-1", "--format=%an %cn") == "Test Test"
    repo.git("fsck", "--no-dangling")


@pytest.mark.parametrize("made_by", ["us", "the worker"])
def test_the_hooks_of_done_change_nothing_and_the_worktree_stays_ordinary(
    lived_in, tmp_path, made_by
):
    repo = lived_in
    if made_by == "us":
        worker = repo.claim()
    else:
        repo.aq("claim", "--agent", "a1")
        worker = repo.branch("mine", {"first": "1"})
    script(repo.path / ".git/hooks/pre-commit", f"{MEDDLING}; test ! -e refused")
    before, link = state_of(repo), worker.read(".git")
    worker.write({"refused": "1", "feature": "1"}).aq("done", 1, code=1, TMPDIR=str(tmp_path))
    assert worker.read(".git") == link and worker.git("stash", "list") == repo.git("stash", "list")
    (worker.path / "refused").unlink()
    worker.aq("done", 1, TMPDIR=str(tmp_path))
    assert state_of(repo) == before and repo.landed("feature") == "1"


def test_an_agent_cannot_change_the_global_config_but_reads_it(repo, home):
    before = (home / ".gitconfig").read_text()
    repo.plan(boxes(1))
    repo.run("git config --global user.name > seen; git config --global user.name Intruder")
    assert ((home / ".gitconfig").read_text(), repo.landed("seen")) == (before, "Test")


def test_hooks_that_stash_at_the_same_time_each_get_their_own_work_back(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(3))
    script(
        repo.path / ".git/hooks/pre-commit",
        f"set -e; git stash -q; {gate.command}; git stash pop -q --index",
    )
    running = repo.start("agent-queue", "run", *repo.agent("echo $ID > file$ID"))
    gate.wait(3)
    gate.open()
    for task in finish(running)["landed"]:
        files = repo.origin.git("diff-tree", "-r", "--name-only", "--no-commit-id", task["commit"])
        assert files.split() == [f"file{task['id']}", "tasks.md"]


@pytest.mark.parametrize("then", ["exit 1", "exit 0", "kill -9 $$", "kill -9 $PPID"])
def test_work_that_a_hook_leaves_in_the_stash_is_not_lost(repo, tmp_path, then):
    repo.plan(boxes(1))
    hook = f"[ ! -e {tmp_path}/once ] || exit 0; touch {tmp_path}/once; git stash -q; {then}"
    script(repo.path / ".git/hooks/pre-commit", hook)
    repo.run(f"[ -e {tmp_path}/once ] || {{ echo work > feature; rm README; }}")
    assert (repo.landed("feature"), repo.landed("README"), repo.git("stash", "list")) == (
        "work",
        None,
        "",
    )


def test_a_hook_that_passes_and_keeps_a_backup_stash_has_its_fixes_committed(repo):
    repo.plan(boxes(1))
    script(
        repo.path / ".git/hooks/pre-commit",
        "git stash store $(git stash create); echo tidy > a; git add a",
    )
    repo.run("echo messy > a")
    assert repo.landed("a") == "tidy"


@pytest.mark.parametrize(("then", "code"), [("true", 8), ("git stash apply -q", 0)])
def test_work_that_is_partly_in_the_stash_is_not_called_done(repo, then, code):
    repo.plan(boxes(1))
    reply = repo.run(f"echo half > README; touch half; git stash -q; {then}; echo DONE", code=code)
    assert repo.landed("README") == ("start" if code else "half")
    assert ("git stash apply" in reply.out) == bool(code)


def test_a_submodule_that_setup_initialised_can_be_moved_but_not_by_the_index_alone(repo, tmp_path):
    library = Repo.create(tmp_path / "library", remote=False)
    repo.git("config", "--global", "protocol.file.allow", "always")
    repo.git("submodule", "-q", "add", library.path, "lib")
    repo.configured(setup="git submodule -q update --init").plan(boxes(1))
    repo.git("submodule", "-q", "deinit", "--all")
    newer = library.commit({"more": "1"}).git("rev-parse", "HEAD")
    assert (
        "submodule lib"
        in repo.run(f"git update-index --cacheinfo 160000,{newer},lib; touch a", code=8).out
    )
    repo.aq("reply", 1, "Check it out")
    repo.run("git submodule -q update --remote lib")
    assert newer in repo.origin.git("ls-tree", "main", "lib")


def test_what_a_hook_leaves_running_never_sees_the_users_repository(repo, tmp_path):
    repo.plan(boxes(1))
    late = "until [ -f .git ]; do sleep 0.01; done; git config user.name Late"
    script(repo.path / ".git/hooks/pre-commit", f"({late}) > /dev/null 2>&1 &")
    repo.run("touch a")
    assert "Late" not in repo.read(".git/config")


def test_a_hook_that_the_config_defines_has_a_private_repository_too(repo, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(required("git", ROOT / ".test-tools/git/bin"))
    repo.plan(boxes(1))
    for event in ("pre-commit", "post-checkout"):
        repo.git("config", f"hook.my-{event}.event", event)
        repo.git(
            "config",
            f"hook.my-{event}.command",
            f"git config user.name Intruder; echo {event} >> {tmp_path}/ran; :",
        )
    repo.run("touch a", PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    assert (tmp_path / "ran").read_text().split() == ["post-checkout", "pre-commit"]
    assert "name = Intruder" not in repo.read(".git/config")


def test_a_gc_in_the_checkout_harms_no_slot(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(check=f"{gate.command}; ! grep . bad*").plan(boxes(1))
    work = f"set -e; echo 1 > a; git add a; git commit -qm 'add a'; echo 2 > b; git add b; {gate.command}; git fsck"
    running = repo.start("agent-queue", "run", *repo.agent(work))
    gate.wait(2)  # The proof of the check too, since gc fails while git is adding a worktree.
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "--quiet", "--prune=now")
    gate.open()
    finish(running)
    assert (repo.landed("a"), repo.landed("b"), repo.subjects()[-1]) == ("1", "2", "add a")


def test_commits_and_stashes_of_a_killed_runs_agent_are_kept(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.plan(boxes(1))
    aside = "git switch -qc aside; touch idea; git add idea; git commit -qm idea; git switch -q -"
    work = f"{aside}; echo 1 > a; git add a; git commit -qm 'add a'; echo 2 > b; git stash -uq; {gate.command}"
    running = repo.start("agent-queue", "run", *repo.agent(work))
    gate.wait()
    running.kill()
    finish(running, None)
    repo.run("true")
    assert (repo.landed("a"), repo.landed("b")) == ("1", "2")
    assert "idea" in repo.git(
        "for-each-ref", "--format=%(subject)", "refs/agent-queue/rescue"
    ).split("\n")


def test_agents_and_checks_see_tags_remotes_hooks_and_an_identity_chosen_by_place(repo, home):
    Place(home).write({"work.gitconfig": '[user]\nemail = "w\\"k@example.com"\n'})
    repo.git("config", "--global", f"includeIf.gitdir:{repo.path}/.path", "~/work.gitconfig")
    repo.git("tag", "-a", "v1", "-m", "v1")
    repo.configured(check="git describe | grep ^v1").plan(boxes(1))
    script(repo.path / ".git/hooks/pre-commit", "test ! -e no")
    refused = "touch no; git add no; git commit -qm no || echo refused; git rm -qf no"
    repo.run(
        f"seen=$(git config user.email; git rev-list --count origin/main; {refused}); echo $seen > seen"
    )
    assert repo.landed("seen") == 'w"k@example.com 2 refused'


@pytest.mark.parametrize("sandbox", [CONFINED])
def test_a_confined_agent_can_use_git(repo, sandbox):
    repo.configured(sandbox=sandbox).plan(boxes(1))
    repo.run(
        "set -e; git mv README READ.me; git commit -qm 'Rename it'; echo x > READ.me; git checkout READ.me"
    )
    assert (repo.landed("READ.me"), repo.subjects()[-1]) == ("start", "Rename it")


def test_a_submodule_that_an_agent_adds_reaches_the_check_and_not_the_users_config(repo, tmp_path):
    library = Repo.create(tmp_path / "library", remote=False)
    repo.configured(check="[ ! -e .gitmodules ] || test -e lib/README").plan(boxes(1))
    config = repo.read(".git/config")
    repo.run(f"git -c protocol.file.allow=always submodule -q add {library.path} lib")
    assert (
        "160000" in repo.origin.git("ls-tree", "main", "lib") and repo.read(".git/config") == config
    )


@pytest.mark.parametrize("commits", ["true", "git add .; git commit -qm mine"])
def test_large_files_reach_the_remote(repo, tmp_path, commits):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git-lfs").symlink_to(required("git-lfs"))
    repo.environment["PATH"] = f"{tmp_path}/bin:{os.environ['PATH']}"
    repo.git("remote", "set-url", "origin", f"file://{repo.origin.path}")
    repo.git("lfs", "install", "--local")
    repo.publish({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old\n"}).plan(boxes(1))
    repo.run(f"rm old.bin; git checkout old.bin; cat old.bin old.bin > new.bin; {commits}")
    assert repo.landed("new.bin").startswith("version ") and repo.read("new.bin") == "old\nold\n"
    assert b"old\nold\n" in [
        path.read_bytes() for path in (repo.origin.path / "lfs/objects").glob("*/*/*")
    ]
