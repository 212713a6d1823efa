"""A check is a list of steps, from the settings or from the project's CI."""

import pytest
import yaml
from support.projects import NO_TODO, TEST_APP, python_project, workflow
from support.world import boxes, until

UNITTEST = "python3 -m unittest -q"


def names(steps):
    return [step["name"] for step in steps]


def test_named_steps_run_in_order_and_the_answer_names_the_one_that_failed(repo, tmp_path):
    trace = tmp_path / "trace"
    steps = {
        "zebra": f"echo 1 >> {trace}",
        "apple": f"echo 2 >> {trace}; test ! -e bad",
        "last": f"echo 3 >> {trace}",
    }
    repo.write({".agent-queue.yml": yaml.safe_dump({"check": steps}, sort_keys=False)})
    answer = repo.branch("work", {"bad": "1"}).merge("merge", "--json", code=6)
    assert (answer["step"], answer["failed_tests"]) == ("apple", [])
    assert trace.read_text().split()[:2] == ["1", "2"]


def test_a_repair_brief_leads_with_the_failed_step_the_failed_test_and_its_message(repo, tmp_path):
    repo.configured(check={"lint": NO_TODO, "tests": UNITTEST}).publish(python_project()).plan(
        boxes(1)
    )
    repo.run(
        f"case $TRY in 1) echo 'OK = 41' > app.py;; 2) cat > {tmp_path}/brief; echo 'OK = 2 - 1' > app.py;; esac"
    )
    brief = (tmp_path / "brief").read_text()
    places = [
        brief.index(part) for part in ("`tests` failed", "test_ok", "41 != 1", "Its output ends")
    ]
    assert places == sorted(places) and "agent-queue check" in brief


def test_a_failed_merge_lists_the_failed_tests_of_the_users_own_check(repo):
    repo.configured(check=UNITTEST).publish(python_project())
    answer = repo.branch("work", {"app.py": "OK = 2\n"}).merge("merge", "--json", code=6)
    assert len(answer["failed_tests"]) == 1 and "test_ok" in answer["failed_tests"][0]


def test_with_no_settings_work_that_fails_only_the_linter_of_ci_does_not_land(plain):
    plain.publish(python_project()).plan(boxes(1))
    preview = plain.run("true", "--dry-run", "--json")
    assert [(step["command"], step["source"]) for step in preview["steps"]] == [
        ("make lint", ".github/workflows/ci.yml"),
        ("make test", ".github/workflows/ci.yml"),
    ]
    plain.run(
        "case $TRY in 1) echo 'TODO = 1' >> app.py;; *) printf 'OK = 1\\nB = 2\\n' > app.py;; esac"
    )
    assert plain.landed("app.py") == "OK = 1\nB = 2" and "check_failed" in plain.events(1)


@pytest.mark.parametrize(
    ("lint", "why"), [("false", "is red on main"), ("no-such-linter .", "cannot run here")]
)
def test_a_step_that_was_never_green_is_left_out_and_named_everywhere(plain, lint, why):
    plain.publish(python_project(lint)).plan(boxes(1))
    report = plain.run("echo 'B = 2' >> app.py")
    assert [each["id"] for each in report["landed"]] == [1] and why in report.err
    plain.aq("add", "another")
    for answer in (report, plain.run("true", "--dry-run", "--json"), plain.aq("report", "--json")):
        assert names(answer["left_out"]) == ["lint"] and why in answer["left_out"][0]["why"]
    assert names(plain.aq("doctor", "--json", code=None)["check"]["left_out"]) == ["lint"]


def test_a_step_that_was_left_out_is_taken_up_once_it_is_mended(plain):
    plain.publish(python_project() | {"app.py": "OK = TODO = 1\n"}).plan(boxes(1))
    plain.run("echo 'OK = 1' > app.py")
    plain.git("pull", "-q", "origin", "main")
    plain.aq("add", "another")
    assert plain.run("echo 'TODO = 1' >> app.py", code=1)["left_out"] == []
    assert plain.landed("app.py") == "OK = 1"


def test_a_step_that_was_green_is_not_excused_when_the_target_turns_it_red(plain):
    plain.publish(python_project())
    plain.branch("first", {"a": "1"}).merge("merge")
    plain.git("pull", "-q", "origin", "main")
    plain.publish({"app.py": "OK = 1  # TODO\n"})
    answer = plain.branch("second", {"b": "1"}).merge("merge", "--json", code=None)
    assert answer["target_red"] and not plain.landed("b")


def test_tests_that_are_red_on_the_target_are_never_excused(plain):
    plain.publish(python_project() | {"app.py": "OK = 2\n"})
    assert plain.branch("work", {"a": "1"}).merge("merge", "--json", code=6)["target_red"]


def test_guessed_tests_stand_in_for_those_of_ci_that_cannot_run_here(plain):
    rule = "test-all:\n\tno-such-runner\n"
    plain.publish(python_project(commands=["make test-all"], more_rules=rule))
    plain.branch("bad", {"app.py": "OK = 2\n"}).merge("merge", code=6)
    plain.branch("good", {"a": "1"}).merge("merge")
    assert plain.landed("a") and plain.landed("app.py") == "OK = 1"


def test_a_step_that_a_change_adds_to_ci_must_pass_in_that_change(plain):
    plain.publish(python_project(commands=["make test"]))
    change = {
        ".github/workflows/ci.yml": workflow("make lint", "make test"),
        "app.py": "OK = 1  # TODO\n",
    }
    work = plain.branch("work", change)
    assert work.aq("check", "--json", code=6)["step"] == "lint"


def test_init_writes_the_steps_out_and_a_step_that_the_user_deletes_is_named(plain):
    plain.publish(python_project()).plan(boxes(1))
    plain.aq("init")
    written = yaml.safe_load(plain.read(".agent-queue.yml"))
    assert list(written["check"].values()) == ["make lint", "make test"]
    del written["check"]["lint"]
    plain.write({".agent-queue.yml": yaml.safe_dump(written)})
    preview = plain.run("true", "--dry-run", "--json")
    assert (len(preview["steps"]), names(preview["left_out"])) == (1, ["lint"])


def test_a_workflow_that_cannot_be_parsed_is_named_and_the_guess_is_used(plain):
    plain.publish(python_project() | {".github/workflows/ci.yml": "on: [push\n"}).plan(boxes(1))
    preview = plain.run("true", "--dry-run", "--json")
    assert preview["check"] == "make test" and "ci.yml" in str(preview["left_out"])


def test_a_project_below_a_root_of_another_toolchain_has_its_tests_run_when_it_is_touched(plain):
    inner = {"tool/app.py": "OK = 1\n", "tool/test_app.py": TEST_APP, "tool/tox.ini": ""}
    plain.publish({"Makefile": "test:\n\tgrep -q one main.c\n", "main.c": "one\n", **inner})
    plain.branch("bad", {"tool/app.py": "OK = 2\n"}).merge("merge", code=6)
    assert plain.landed("tool/app.py") == "OK = 1"


def test_a_new_project_starts_with_no_check_and_takes_up_the_first_that_it_gets(plain, tmp_path):
    plain.plan("- [ ] make it (id: a)\n- [ ] break it (after: a)\n")
    (tmp_path / "test_app.py").write_text(TEST_APP)
    first = f"cp {tmp_path}/test_app.py .; echo __pycache__ > .gitignore"
    report = plain.run(f"echo OK = $ID > app.py; [ $ID = 2 ] || {{ {first}; }}", code=1)
    assert "There is no check yet" in report.err
    assert plain.landed("app.py") == "OK = 1" and plain.statuses() == ["completed", "failed"]


def test_the_commit_that_brings_the_first_tests_must_pass_them(plain):
    plain.branch("work", {"app.py": "OK = 2\n", "test_app.py": TEST_APP}).merge("merge", code=6)
    assert not plain.landed("app.py")


def test_an_empty_folder_that_worktrees_are_to_include_is_there_for_the_check(repo):
    repo.configured(check="test -d data").publish(
        {".worktreeinclude": "data/\n", ".gitignore": "data/\n"}
    )
    (repo.path / "data").mkdir()
    repo.branch("work", {"a": "1"}).merge("merge")
    assert repo.landed("a")


@pytest.mark.parametrize("ending", ["test a = b", "echo 'FAIL alice: not found'; false"])
def test_a_script_of_tests_that_fails_after_its_runner_is_not_excused(plain, ending):
    plain.publish(
        python_project(commands=["make test-all"], more_rules=f"test-all: test\n\t@{ending}\n")
    )
    assert plain.branch("work", {"a": "1"}).merge("merge", "--json", code=6)["target_red"]


def test_without_a_run_a_mended_step_comes_back(plain):
    plain.publish(python_project() | {"app.py": "OK = 1  # TODO\n"})
    plain.branch("first", {"a": "1"}).merge("merge")
    assert (
        "Left out of the check: lint"
        in plain.branch("mend", {"app.py": "OK = 1\n"}).merge("merge").err
    )
    plain.git("pull", "-q", "origin", "main")
    plain.write({"app.py": "OK = 1  # TODO\n"})
    assert until(lambda: plain.aq("check", "--json", code=None).json.get("step")) == "lint"


def test_a_change_cannot_replace_a_green_step_with_one_that_does_not_run(plain):
    plain.publish(python_project())
    work = plain.branch(
        "work", python_project("no-such-linter", commands=["make -s lint", "make test"])
    )
    assert work.aq("check", "--json", code=6)["step"] == "lint"


def test_a_step_that_passes_only_in_someones_own_files_is_not_yet_green(plain):
    plain.publish(python_project() | {"app.py": "OK = 1  # TODO\n"})
    plain.branch("unmerged", {"app.py": "OK = 1\n"}).aq("check")
    plain.branch("other", {"a": "1"}).merge("merge")
    assert plain.landed("a")
