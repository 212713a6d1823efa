"""The merge train on a project whose check names its failed tests or its failed step."""

import json
import sys

import pytest
from support.world import Gate, boxes, finish, linux_only, script, until

from agent_queue.service.checks import turns

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
TESTS = """import os, pathlib, pytest

@pytest.mark.parametrize("name", "abc")
def test_part(name):
    assert not pathlib.Path(f"breaks_{name}").exists()

def test_slow():
    with open(os.environ["WHOLE_RUNS"], "a") as file:
        file.write("x")
"""
FAILS_ONCE = """import os

def test_race():
    if os.path.exists(os.environ["ARMED"]):
        os.remove(os.environ["ARMED"])
        assert False
"""


class Project:
    def __init__(self, repo, folder):
        self.repo, self.whole_runs, self.armed = repo, folder / "whole-runs", folder / "armed"

    def start(self, files=None, **settings):
        """Land one branch, so that the target's tests and the check's usual time are known."""
        variables = {"WHOLE_RUNS": str(self.whole_runs), "ARMED": str(self.armed)}
        self.repo.publish({"test_parts.py": TESTS, ".gitignore": "__pycache__\n"} | (files or {}))
        self.repo.configured(**{"check": PYTEST, "env": variables} | settings).branch(
            "first", {"first": "1"}
        ).merge()
        self.whole_runs.write_text("")

    def land(self, branches):
        places = [self.repo.branch(f"b{number}", files) for number, files in enumerate(branches)]
        return self.merge(places)

    def merge(self, places):
        with self.repo.project.store.merge_lock():
            for place in places:
                place.merge("--wait", 0, code=4)
        return [place.merge(code=None).json for place in places]


@pytest.fixture
def project(repo, tmp_path):
    return Project(repo, tmp_path)


def good(count):
    return [{f"file{number}": "1"} for number in range(count)]


def statuses(answers):
    return [answer["status"] for answer in answers]


def test_bad_branches_cost_one_more_whole_check_and_each_hears_of_its_own_test(project):
    project.start()
    branches = good(8)
    branches[1], branches[6] = {"breaks_a": "1"}, {"breaks_c": "1"}
    answers = project.land(branches)
    assert [answer.get("failed_tests") for answer in answers if answer["status"] != "merged"] == [
        ["test_parts.py::test_part[a]"],
        ["test_parts.py::test_part[c]"],
    ]
    assert statuses(answers).count("merged") == 6 and project.whole_runs.read_text() == "xx"


def test_a_failed_lint_step_is_searched_for_without_the_tests(project):
    project.start(check={"lint": "! ls ugly", "tests": PYTEST})
    answers = project.land([*good(3), {"ugly": "1"}, {"other": "1"}])
    assert (
        statuses(answers) == ["merged"] * 3 + ["check_failed", "merged"]
        and answers[3]["step"] == "lint"
    )
    assert project.whole_runs.read_text() == "x"


def test_tests_that_need_a_build_are_searched_with_it(project):
    needs_build = "import os\n\ndef test_built():\n    assert open('built').read() == 'ok'\n"
    files = {"test_built.py": needs_build, "source": "ok", ".gitignore": "__pycache__\nbuilt\n"}
    project.start(files, check={"build": "cp source built", "tests": PYTEST})
    assert statuses(project.land([*good(3), {"source": "bad"}])) == ["merged"] * 3 + [
        "check_failed"
    ]
    assert project.whole_runs.read_text() == "xx"


def test_a_file_that_no_longer_loads_is_searched_for_with_one_of_its_tests(project):
    project.start({"test_parts.py": "import helper\n" + TESTS, "helper.py": ""})
    assert statuses(project.land([*good(3), {"helper.py": "((("}])) == ["merged"] * 3 + [
        "check_failed"
    ]
    assert project.whole_runs.read_text() == "x"


def test_a_test_that_fails_only_after_another_is_traced_with_whole_checks(project):
    first = (
        "import os\n\ndef test_first():\n    os.environ['LEFT'] = str(os.path.exists('pollutes'))\n"
    )
    project.start(
        {
            "test_order.py": first
            + "\ndef test_second():\n    assert os.environ.get('LEFT') != 'True'\n"
        }
    )
    assert statuses(project.land([*good(2), {"pollutes": "1"}])) == [
        "merged",
        "merged",
        "check_failed",
    ]
    assert project.repo.aq("report", "--json")["flaky_tests"] == []


def test_a_repair_that_still_fails_is_refused_before_the_good_batch_runs(project):
    project.start()
    hopeless = project.repo.branch("hopeless", {"breaks_b": "1"})
    hopeless.merge(code=6)
    project.whole_runs.write_text("")
    others = [project.repo.branch(f"b{number}", files) for number, files in enumerate(good(3))]
    assert statuses(project.merge([hopeless.commit({"breaks_b": "2"}), *others])) == [
        "check_failed",
        *["merged"] * 3,
    ]
    assert project.whole_runs.read_text() == "xx"  # Its test ran once among the others of its file.


def test_a_repair_whose_test_now_needs_the_one_before_it_lands_and_is_not_flaky(project):
    project.start({"test_value.py": "def test_value():\n    pass\n"})
    work = project.repo.branch("work", {"test_value.py": "def test_value():\n    assert False\n"})
    work.merge(code=6)
    repair = (
        "seen = []\ndef test_first():\n    seen.append(1)\ndef test_value():\n    assert seen\n"
    )
    assert "flaky" not in work.commit({"test_value.py": repair}).merge().json


def test_a_repair_whose_test_now_needs_the_build_lands(project):
    files = {"test_value.py": "def test_value():\n    pass\n", ".gitignore": "__pycache__\nbuilt\n"}
    project.start(files, check={"build": "touch built", "tests": PYTEST})
    work = project.repo.branch("work", {"test_value.py": "def test_value():\n    assert False\n"})
    work.merge(code=6)
    assert (
        work.commit({"test_value.py": "def test_value():\n    open('built')\n"}).merge()["status"]
        == "merged"
    )


def test_a_push_hook_may_run_the_check(repo):
    script(repo.path / ".git/hooks/pre-push", f"cd {repo.path} && agent-queue check")
    assert repo.branch("work", {"a": "1"}).merge("--wait", "60s")["status"] == "merged"


def test_the_train_waits_while_a_run_proves_the_check(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(check=f"[ -e work ] || {{ {gate.command}; }}").plan(boxes(1))
    run = repo.start("agent-queue", "run", *repo.agent(f"{gate.wait_command}; touch work"))
    gate.wait()
    until(lambda: turns.is_train_waiting(repo.project.folder))
    gate.open()
    assert len(finish(run)["landed"]) == 1


def test_a_branch_whose_own_test_failed_at_the_gate_spoils_no_batch(project):
    project.start()
    answers = project.land([{"test_new.py": "def test_new():\n    assert False\n"}, *good(3)])
    assert (
        statuses(answers) == ["check_failed", *["merged"] * 3]
        and project.whole_runs.read_text() == "x"
    )


def test_a_flaky_test_costs_no_attempt_and_is_named_with_its_count(project):
    project.start({"test_race.py": FAILS_ONCE})
    repo = project.repo
    repo.plan(boxes(2))
    for task in (1, 2):
        place = repo.claim(task).write({f"work{task}": "1"})
        project.armed.touch()
        assert place.aq("done")["flaky_tests"] == ["test_race.py::test_race"]
        assert (repo.task(task)["attempts"], repo.task(task)["flaky"]) == (
            0,
            "test_race.py::test_race",
        )
    assert repo.aq("report", "--json")["flaky_tests"] == [
        {"test": "test_race.py::test_race", "count": 2}
    ]
    assert "test_race.py::test_race: failed and then passed 2 times" in repo.aq("report").out


def test_a_flaky_test_that_a_branch_brings_in_goes_back_to_it(project):
    project.start()
    racy = project.repo.branch("racy", {"test_race.py": FAILS_ONCE})
    other = project.repo.branch("other", {"other": "1"})
    with project.repo.project.store.merge_lock():
        for place in (racy, other):
            place.merge("--wait", 0, code=4)
        project.armed.touch()
    answer = racy.merge(code=6)
    assert answer["flaky_tests"] == ["test_race.py::test_race"] and "flaky" in answer["message"]
    assert other.merge()["status"] == "merged" and project.repo.landed("test_race.py") is None


def test_a_test_that_hangs_once_does_not_cost_the_whole_timeout(project):
    project.start({"test_race.py": FAILS_ONCE.replace("assert False", "os.system('sleep 1000')")})
    project.armed.touch()
    assert project.land(good(2))[1]["flaky_tests"] == ["test_race.py::test_race"]


def test_the_run_names_a_flaky_check_in_its_account_and_its_report(repo, tmp_path):
    repo.configured(check=f"[ ! -e racy ] || ! mkdir {tmp_path}/once").plan(boxes(1))
    assert any("Flaky" in note for note in repo.run("touch racy")["notes"])
    assert "Flaky: the check failed" in repo.aq("report").out


@linux_only("flock program")
def test_no_test_of_the_gate_runs_beside_a_check_that_may_move_the_target(project, tmp_path):
    gate = Gate(tmp_path)
    alone = f"exec 9> {tmp_path}/running; flock -n 9 || touch {tmp_path}/overlap"
    project.start(check=f"{alone}; if [ -e slow ]; then {gate.command}; fi; {PYTEST}")
    slow = project.repo.branch("slow", {"slow": "1"})
    tested = project.repo.branch("tested", {"test_new.py": "def test_new():\n    pass\n"})
    slow.merge("--wait", 0, code=4)
    gate.wait()
    caller = tested.start("agent-merge")
    until(lambda: turns.is_gate_waiting(project.repo.project.folder))
    gate.open()
    assert (
        json.loads(finish(caller).out)["status"] == "merged" and not (tmp_path / "overlap").exists()
    )


def test_a_bad_branch_behind_a_test_that_ends_the_run_costs_no_further_whole_check(project):
    first = "import os, pytest\n@pytest.mark.parametrize('n', range(9))\ndef test_many(n): pass\n"
    last = "def test_y(): os.path.exists('crash') and os._exit(1)\ndef test_z(): assert not os.path.exists('z')\n"
    project.start({"test_z.py": first + last})
    answers = project.land([{"z": "1"}, *good(2), {"crash": "1"}])
    assert statuses(answers) == ["check_failed", "merged", "merged", "check_failed"]
    assert project.whole_runs.read_text() == "xx"
