import pytest
from support.world import Gate, Place, Repo, finish, script


@pytest.mark.parametrize(("target", "remote"), [("master", True), ("trunk", False)])
def test_any_target_with_or_without_a_remote_or_init(tmp_path, target, remote):
    repo = Repo.create(tmp_path / "app", target, remote)
    reply = repo.branch("work", {"a": "1"}).merge().json
    assert reply == {
        "status": "merged",
        "branch": "work",
        "into": target,
        "commit": reply["commit"],
    }
    assert repo.published.git("rev-parse", target) == reply["commit"]
    assert (repo.read("a"), repo.git("status", "--porcelain")) == ("1", "")


def test_a_target_checked_out_in_another_worktree_follows(tmp_path):
    repo = Repo.create(tmp_path / "app", remote=False)
    repo.git("switch", "-qc", "mine")
    repo.git("worktree", "add", "-q", tmp_path / "main", "main")
    repo.branch("work", {"a": "1"}).merge()
    assert (
        Place(tmp_path / "main").read("a"),
        Place(tmp_path / "main").git("status", "--porcelain"),
    ) == ("1", "")


def test_branches_that_fail_together(repo):
    repo.configured(check="if [ -e a ] && [ -e b ]; then echo a and b clash; false; fi")
    first, second = repo.branch("a", {"a": "1"}), repo.branch("b", {"b": "1"})
    first.merge()
    reply = second.merge(code=6)
    assert (reply["status"], reply["tail"], repo.landed("b")) == (
        "check_failed",
        "a and b clash",
        None,
    )


def test_settings_come_from_the_main_checkout(repo):
    place = repo.branch("sly", {"bad": "x"}).write({".agent-queue.yml": "check: 'true'\n"})
    place.git("add", "-f", ".agent-queue.yml")
    place.git("commit", "-qm", "loosen")
    place.merge(code=8)
    repo.merge("approve", "sly", code=6)


def test_a_conflict_names_files_and_leaves_everything_as_it_was(repo):
    first, second = repo.branch("a", {"README": "a"}), repo.branch("b", {"README": "b"})
    head = second.git("rev-parse", "HEAD")
    first.merge()
    assert second.merge(code=5)["files"] == ["README"]
    assert (second.git("rev-parse", "HEAD"), second.git("status", "--porcelain")) == (head, "")
    repo.branch("c", {"c": "1"}).merge()


def test_following_the_hint_mends_a_conflict(repo):
    repo.plan("- [ ] one\n- [ ] two\n")
    first, second = repo.claim(), repo.claim(agent="a2")
    first.write({"README": "a\n"}).aq("done")
    second.git(
        *second.write({"README": "b\n"}).aq("done", code=5)["hint"].split(",")[0].split()[1:],
        code=1,
    )
    assert second.aq("done", code=1)["error"] == "unfinished_git"
    second.write({"README": "a\nb\n"}).git("add", "README")
    second.git("-c", "core.editor=true", "rebase", "--continue")
    second.aq("done")
    assert (repo.landed("README"), repo.task(2)["attempts"]) == ("a\nb", 1)


def test_a_push_during_the_check_means_a_new_check(repo, tmp_path):
    gate = Gate(tmp_path)
    merging = repo.configured(check=gate.command).branch("work", {"a": "1"}).start("agent-merge")
    gate.wait()
    repo.clone(tmp_path / "other").publish({"theirs": "1"})
    gate.open()
    finish(merging)
    assert (len(gate.visitors()), repo.landed("a"), repo.landed("theirs")) == (2, "1", "1")


@pytest.mark.parametrize("command", ["cancel", "release"])
def test_a_task_taken_away_during_the_check_does_not_land(repo, tmp_path, command):
    gate = Gate(tmp_path)
    repo.configured(check=gate.command).aq("add", "one")
    done = repo.claim().write({"a": "1"}).start("agent-queue", "done")
    gate.wait()
    repo.aq(command, 1)
    gate.open()
    finish(done, 7)
    repo.branch("next", {"b": "1"}).merge()
    assert repo.landed("a") is None


def test_a_dirty_checkout_is_untouched_even_with_autostash(repo):
    repo.git("config", "merge.autoStash", "true")
    config = repo.write({"README": "mine"}).read(".git/config")
    assert "stays behind" in repo.branch("work", {"README": "theirs"}).merge().err
    assert (repo.read("README"), repo.landed("README"), repo.git("stash", "list")) == (
        "mine",
        "theirs",
        "",
    )
    assert repo.read(".git/config") == config


def test_unpushed_commits_of_the_user_are_not_published(repo):
    place = repo.branch("work", {"a": "1"})
    repo.commit({"private": "1"})
    place.merge()
    assert (repo.landed("private"), repo.read("private")) == (None, "1")


def test_a_hooks_git_variables_do_not_mislead(repo, tmp_path):
    other = Repo.create(tmp_path / "other")
    repo.configured(check="git ls-files | grep -x a")
    misleading = {
        "GIT_DIR": str(other.path / ".git"),
        "GIT_INDEX_FILE": str(other.path / ".git/index"),
    }
    repo.branch("work", {"a": "1"}).merge(**misleading)
    assert (repo.landed("a"), other.subjects(), other.git("status", "--porcelain")) == (
        "1",
        ["start"],
        "",
    )


def test_a_daemon_started_by_the_check_does_not_hold_the_lock(repo):
    repo.configured(
        check="python3 -c \"import subprocess; subprocess.Popen(['sleep', '600'], start_new_session=True)\""
    )
    for name in "ab":
        repo.branch(name, {name: "1"}).merge("--wait", "30")


def test_the_proposed_check_tests_the_candidate_and_not_an_editable_install(tmp_path):
    test = "from pkg import VALUE\ndef test_value():\n    assert VALUE == 1\n"
    repo = Repo.create(tmp_path / "app").publish(
        {"src/pkg/__init__.py": "VALUE = 1\n", "tests/test_it.py": test}
    )
    repo.aq("init")
    place = repo.branch("breaks", {"src/pkg/__init__.py": "VALUE = 2\n"})
    assert "assert 2 == 1" in place.merge(code=6, PYTHONPATH=str(repo.path / "src"))["tail"]


def test_merging_again_lands_nothing_twice(repo):
    first, second = repo.branch("a", {"a": "1"}), repo.branch("b", {"b": "1"})
    first.merge()
    assert second.merge()["commit"] == second.merge()["commit"]
    second.commit({"b": "2"}, "more").merge()
    assert repo.subjects() == ["start", "a", "b", "more"]


def test_no_rebase_makes_a_merge_commit(repo):
    repo.branch("work", {"a": "1"}).merge("--no-rebase")
    assert len(repo.origin.git("log", "-1", "--format=%p").split()) == 2


def test_delete_branch_removes_only_what_has_landed(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(check=gate.command)
    newer, checked_out = repo.branch("newer", {"a": "1"}), repo.branch("plain", {"b": "1"})
    merging = newer.start("agent-merge", "--delete-branch")
    gate.wait()
    newer.commit({"late": "1"})
    gate.open()
    assert "newer commits" in finish(merging).err
    checked_out.merge("--delete-branch")
    assert repo.git("branch", "--format=%(refname:short)").split() == ["main", "newer"]
    assert checked_out.read("b") == "1"


def test_work_in_a_submodule_is_never_deleted(repo, tmp_path):
    library = Repo.create(tmp_path / "library", remote=False)
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library.path, "lib")
    repo.publish({"x": "1"}).configured(check="test -e lib/README").aq("add", "one")
    place = repo.claim().write({"a": "1", "lib/README": "edited"})
    assert place.aq("done", code=1)["error"] == "nested_work"
    place.write({"lib/README": "start\n"}).aq("done")
    assert (repo.landed("a"), place.path.exists()) == ("1", False)


def test_signing_and_hooks_are_respected(repo, tmp_path):
    finish(repo.start("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"))
    for key, value in {
        "gpg.format": "ssh",
        "user.signingKey": tmp_path / "key",
        "commit.gpgSign": "true",
    }.items():
        repo.git("config", key, value)
    repo.plan("- [ ] one\n")
    script(
        repo.path / ".git/hooks/pre-commit", "if [ -e secret ]; then echo no secrets; exit 1; fi"
    )
    script(repo.path / ".git/hooks/pre-push", f"touch {tmp_path}/pushed")
    place = repo.claim().write({"a": "1", "secret": "x"})
    assert "no secrets" in place.aq("done", code=1)["message"]
    (place.path / "secret").unlink()
    place.aq("done")
    assert (
        "gpgsig" in repo.origin.git("cat-file", "commit", "main") and (tmp_path / "pushed").exists()
    )


def test_a_missing_identity_is_named_before_work_starts(repo, home):
    repo.aq("add", "one")
    (home / ".gitconfig").unlink()
    assert repo.aq("claim", "--agent", "a", "--worktree", code=1)["error"] == "no_identity"
    assert repo.statuses() == ["pending"]
