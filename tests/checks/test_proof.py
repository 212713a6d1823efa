"""A check is tried on the bare target, and on spoiled source."""

import pytest
from support.world import Gate, Place, Repo, boxes, finish, script, until


def project(tmp_path, test, folder=""):
    repo = Repo.create(tmp_path / "app")
    add_project(repo, tmp_path, test, folder)
    return repo


def add_project(repo, tmp_path, test, folder=""):
    script(repo.path / folder / "scripts/test", f"echo >> {tmp_path}/checks; {test}")
    name = f"{folder}/" if folder else ""
    repo.publish(
        {f"{name}scripts/test": repo.read(f"{name}scripts/test"), f"{name}app.sh": "true\n"}
    )


def checks(tmp_path):
    return len((tmp_path / "checks").read_text())


def test_a_red_target_is_named_while_the_first_agent_still_works(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.publish({".gitignore": "local.cfg\n"}).write({"local.cfg": ""}).configured(
        check="cat local.cfg"
    ).plan(boxes(1))
    running = repo.start("agent-queue", "run", *repo.agent(f"{gate.command}; touch a"))
    assert "local.cfg: No such file" in until(
        lambda: "on main itself" in (line := running.stderr.readline()) and line
    )
    assert "worktrees lack local.cfg" in running.stderr.readline()
    assert repo.aq("doctor", code=1)["check"]["target"] == "red"
    gate.open()
    finish(running, 1)


def test_both_results_are_remembered_until_the_checks_files_change(tmp_path):
    repo = project(tmp_path, "sh app.sh")
    repo.plan(boxes(1))
    repo.run("touch file$ID")
    assert checks(tmp_path) == 3
    shown = repo.aq("doctor")["check"]
    assert (shown["target"], shown["can_fail"]) == ("green", True)
    repo.plan(repo.read("tasks.md") + "- [ ] more\n")
    repo.run("touch file$ID")
    assert checks(tmp_path) == 4
    repo.branch("edit", {"scripts/test": repo.read("scripts/test") + "# edited\n"}).merge(code=8)
    repo.merge("approve", "edit")
    assert checks(tmp_path) == 6


def test_nothing_lands_on_a_guess_that_cannot_fail_and_the_work_waits_for_a_check(tmp_path):
    repo = project(tmp_path, "true")
    repo.plan(boxes(2))
    agent = f"echo >> {tmp_path}/agents; touch file$ID"
    report = repo.run(agent, code=1).json
    assert report["landed"] == [] and all("--check" in each["hint"] for each in report["left"])
    assert repo.branch("side", {"a": "1"}).merge(code=1)["error"] == "check_cannot_fail"
    assert repo.aq("doctor", code=1)["check"]["can_fail"] is False
    assert len(repo.run(agent, "--check", "sh app.sh")["landed"]) == 2
    assert (len((tmp_path / "agents").read_text()), repo.task(1)["attempts"]) == (2, 0)


def test_a_guess_is_proved_without_a_run_and_new_tests_can_mend_it(tmp_path):
    repo = project(tmp_path, "for each in tests/*; do [ ! -e $each ] || sh $each || exit 1; done")
    assert repo.branch("side", {"a": "1"}).merge(code=1)["error"] == "check_cannot_fail"
    repo.branch("tests", {"tests/app": "sh app.sh"}).merge()
    repo.merge("side")


def test_a_change_that_disarms_the_guess_is_at_fault(tmp_path):
    repo = project(tmp_path, "sh app.sh")
    repo.branch("disarm", {"scripts/test": "#!/bin/sh\n"}).merge(code=8)
    reply = repo.merge("approve", "disarm", code=6)
    assert "source mutated" in reply["tail"] and "target_red" not in reply.json


def test_the_users_own_check_is_only_warned_of(tmp_path):
    repo = project(tmp_path, "true")
    repo.plan(boxes(1))
    report = repo.run("touch a", "--check", "scripts/test").json
    assert len(report["landed"]) == 1 and "source mutated" in report["notes"][0]


NONE_OR_SOME = "sh app.sh && python3 -m unittest discover -s . 2>&1 | cat"
ONE_TEST = "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n"


@pytest.mark.parametrize("is_own", [False, True])
def test_a_check_that_ran_no_test_is_no_pass(tmp_path, is_own):
    repo = project(tmp_path, NONE_OR_SOME)
    if is_own:  # it may be meant as no more than a build
        repo.configured(check=NONE_OR_SOME).branch("before", {"a": "1"}).merge()
    else:  # a guess that runs none of the tests that are there
        repo.publish({"tests/test_unseen.py": ONE_TEST})
        assert repo.branch("before", {"a": "1"}).merge(code=6)["target_red"]
    repo.branch("adds", {"test_it.py": ONE_TEST}).merge()
    repo.branch("empties", {"test_it.py": ""}).merge(code=8)
    reply = repo.merge("approve", "empties", code=6)
    assert "runs no test" in reply["tail"] and "target_red" not in reply.json


def test_a_list_in_a_subfolder_gets_that_folders_check_and_working_folder(tmp_path):
    repo = project(tmp_path, "sh app.sh", "apps/web")
    add_project(repo, tmp_path, "sh app.sh", "libs/base")
    repo.configured(check=None, max_attempts=1).publish({"apps/web/docs/tasks.md": boxes(3)})
    agent = "case $ID in 1) cat > brief;; 2) echo false > app.sh;; 3) echo false > ../../libs/base/app.sh;; esac"
    report = repo.run(agent, "apps/web/docs/tasks.md", code=1).json
    assert [each["id"] for each in report["failed"]] == [3]
    repo.aq("approve", 2, code=6)  # its check runs app.sh itself
    assert "It runs: scripts/test\n" in repo.landed("apps/web/brief")
    repo.aq("retry", 2)
    assert repo.claim().task["folder"].endswith("/apps/web")


def test_side_by_side_no_task_is_blamed_for_another_project_that_is_red(tmp_path):
    repo = project(tmp_path, "sh app.sh", "apps/web")
    add_project(repo, tmp_path, "sh app.sh", "libs/base")
    repo.configured(check=None, parallel_checks=4).publish(
        {"apps/web/tasks.md": boxes(1), "libs/base/app.sh": "false"}
    )
    repo.aq("add-file", "apps/web/tasks.md")
    assert repo.claim().write({"libs/base/note": "1"}).aq("done", code=6)["target_red"]
    assert repo.task(1)["attempts"] == 0


def test_a_check_typed_in_a_subfolder_runs_there(repo):
    repo.publish({"web/check.sh": "! test -e bad", "web/tasks.md": boxes(1)})
    web = Place(repo.path / "web")
    web.aq("run", "tasks.md", "--check", "sh check.sh", *repo.agent("echo 1 > a"))
    assert repo.landed("web/a") == "1"


def test_a_change_must_pass_the_check_that_it_makes_the_next_guess(tmp_path):
    repo = project(tmp_path, "sh app.sh", "a")
    place = repo.branch("adds", {"b/app.sh": "false"})
    script(place.path / "b/scripts/test", "sh app.sh")
    assert (
        "target_red"
        not in place.commit({"b/scripts/test": place.read("b/scripts/test")}).merge(code=6).json
    )
    place.commit({"b/app.sh": "true"}).merge()
