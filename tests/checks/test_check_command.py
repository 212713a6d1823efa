"""`agent-queue check`, for a person, a worker and one of `run`'s agents."""

import json

import pytest
from support.projects import NO_TODO, python_project
from support.world import boxes

STEPS = {"lint": NO_TODO, "tests": 'python3 -m unittest -q && test "$COLOUR" = red'}


@pytest.fixture
def app(repo):
    return repo.configured(check=STEPS, env={"COLOUR": "red"}, fix="sed -i /TODO/d app.py").publish(
        python_project()
    )


def test_it_checks_uncommitted_files_and_changes_nothing(app):
    assert [step["name"] for step in app.aq("check", "--json")["steps"]] == ["lint", "tests"]
    app.write({"app.py": "OK = 2\n"})
    before = app.git("status", "--porcelain", "--ignored")
    answer = app.aq("check", "--json", code=6)
    assert answer["step"] == "tests" and "test_ok" in answer["failed_tests"][0]
    assert app.git("status", "--porcelain", "--ignored") == before


def test_one_step_can_be_run_and_an_unknown_one_lists_the_others(app):
    app.write({"app.py": "OK = 2\n"})
    assert app.aq("check", "--step", "lint", "--json")["status"] == "passed"
    assert "lint, tests" in app.aq("check", "--step", "lnt", "--json", code=2)["message"].replace(
        " and", ","
    )


def test_fix_mends_the_files_in_a_workers_worktree(app):
    app.plan(boxes(1))
    worker = app.claim().write({"app.py": "OK = 1\n# TODO\nB = 2\n"})
    assert worker.aq("check", "--json", code=6)["step"] == "lint"
    assert worker.aq("check", "--fix", "--json")["fixed"] == ["app.py"]
    assert worker.read("app.py") == "OK = 1\nB = 2\n"


@pytest.mark.parametrize("sandbox", ["off", "on"])
def test_an_agent_can_run_it_and_its_work_stays_as_it_was(app, sandbox):
    app.configured(check=STEPS, env={"COLOUR": "red"}, sandbox=sandbox).plan(boxes(1))
    agent = """
        echo 'OK = 2' > app.py; agent-queue check --json > red; echo $? > code
        echo 'OK = 3 - 2' > app.py; agent-queue check --json > green
    """
    app.run(agent)
    assert (json.loads(app.landed("red"))["step"], app.landed("code")) == ("tests", "6")
    assert json.loads(app.landed("green"))["status"] == "passed"
    assert app.subjects()[-2:] == ["change", "task 1"]


def test_an_agents_fix_agrees_with_the_landing(repo):
    repo.configured(check="wc -l < words | grep -qxf count", fix="wc -l < words > count")
    repo.publish({"words": "a\n", "count": "1\n"}).plan(boxes(1))
    repo.run("echo b >> words; git commit -qam b; agent-queue check --fix >&2; echo $? > code")
    assert (repo.landed("code"), repo.landed("count")) == ("0", "2")


def test_an_agents_merge_is_still_under_way_afterwards(repo):
    repo.plan(boxes(1))
    theirs = "git switch -qc side; echo 1 > README; git commit -qam 1; git switch -q -"
    ours = "echo 2 > README; git commit -qam 2; git merge side"
    repo.run(f"{theirs}; {ours}; agent-queue check; git merge --abort; echo $? > code")
    assert repo.landed("code") == "0"
