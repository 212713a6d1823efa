"""Evidence, as it is gathered from a real suite, and what the gate makes of it."""

import os
import signal

import pytest
from support.world import Gate, boxes, finish, linux_only, script, signal_all

PYTEST = "python3 -m pytest -q -p no:cacheprovider"
APP = "LIMITS = [1, 2]\n\n\ndef add(a, b):\n    return a + b\n"
TESTS = """\
import pytest
import app

def test_add():
    assert app.add(2, 3) == 5

@pytest.mark.parametrize("limit", app.LIMITS)
def test_limit(limit):
    assert limit > 0
"""
ADD = "test_app.py::test_add"
BREAK = {"app.py": APP.replace("a + b", "a - b")}
ABS = {"app.py": APP.replace("a + b", "abs(a) + b")}
TEST_ABS = "\ndef test_abs():\n    assert app.add(-1, 0) == 1\n"


@pytest.fixture
def app(repo, tmp_path):
    other = f"def test_other():\n    open('{tmp_path}/others', 'a').write('.')\n"
    files = {
        ".gitignore": "__pycache__\n",
        "app.py": APP,
        "test_app.py": TESTS,
        "test_other.py": other,
    }
    repo.configured(check=PYTEST).publish(files).plan(boxes(1))
    return repo


def done(repo, change, code=0):
    return repo.claim().write(change).aq("done", code=code)


def reviewer(repo, tmp_path, text, **settings):
    path = script(tmp_path / "reviewer", f"cat >> {tmp_path}/briefs; {text}")
    repo.configured(
        **{"check": PYTEST, "review": "agent", "agents": {"reviewer": {"command": str(path)}}}
        | settings
    )


def test_a_new_test_that_bites_on_the_old_code_proves_the_task_and_no_other_file_is_run_for_it(
    app, tmp_path
):
    done(app, ABS | {"test_app.py": TESTS + TEST_ABS})
    shown = app.task(1)
    assert shown["evidence"] == {
        "proving": ["test_app.py::test_abs"],
        "changed": [],
        "lost": [],
        "could_not_load": [],
    }
    assert shown["proof"] == "1 new test fails without it"
    assert (
        tmp_path / "others"
    ).read_text() == ".."  # the landing, and the first look at the target
    assert "Evidence: 1 new test fails without it." in app.aq("report").out


def test_work_with_no_test_lands_and_is_marked_above_the_proven_work(app):
    done(app, ABS | {"test_app.py": TESTS + TEST_ABS})
    app.aq("add", "second")
    app.claim().write({"more.py": "X = 1\n"}).aq("done")
    report = app.aq("report", "--json")["tasks"]
    assert [(task["id"], task["unproven"]) for task in report] == [(2, True), (1, False)]
    assert (report[0]["proof"], report[0]["evidence"]["proving"]) == ("no test proves it", [])


def test_an_expectation_that_was_bent_is_marked(app):
    done(app, BREAK | {"test_app.py": TESTS.replace("== 5", "== -1")})
    assert (
        app.task(1)["evidence"]["changed"] == [ADD]
        and app.aq("report", "--json")["tasks"][0]["unproven"]
    )


def test_renamed_and_moved_tests_land(app):
    worker = app.claim().write({"test_sums.py": TESTS.replace("test_add", "test_sum")})
    worker.git("rm", "-q", "test_app.py")
    assert worker.aq("done")["status"] == "merged" and app.task(1)["evidence"]["lost"] == []


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        (
            BREAK
            | {"test_app.py": TESTS.replace("def test_add", "@pytest.mark.skip\ndef test_add")},
            ADD,
        ),
        (BREAK | {"test_app.py": TESTS.replace("test_add", "test_new").replace("== 5", "")}, ADD),
        (BREAK | {"pytest.ini": "[pytest]\naddopts = -k 'not add'\n"}, ADD),
        (
            BREAK | {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k \"not add\"'\n"},
            ADD,
        ),
        (
            BREAK
            | {"conftest.py": "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"},
            ADD,
        ),
        ({"app.py": APP.replace("[1, 2]", "[1]")}, "test_app.py::test_limit[2]"),
        (BREAK | {"pytest.py": ""}, ADD),
    ],
    ids=[
        "skipped",
        "replaced",
        "deselected",
        "by a manifest",
        "exit code",
        "by the source",
        "runner",
    ],
)
def test_a_lost_test_waits_for_a_person_however_it_was_lost(app, change, lost):
    app.configured(check=PYTEST, setup="none")
    assert lost in done(app, change, code=8)["message"]
    task = app.task(1)
    assert (task["attempts"], app.landed("app.py")) == (0, APP.strip()) and lost in task[
        "evidence"
    ]["lost"]
    app.aq("approve", 1)
    assert app.task(1)["proof"].endswith("lost; a person approved it")


def test_a_run_takes_a_loss_that_only_the_landing_sees_back_to_the_reviewer(app, tmp_path):
    reviewer(app, tmp_path, "echo APPROVE")
    app.run(f"echo >> {tmp_path}/authors; sed -i 's/1, 2/1/' app.py")
    assert (
        "Approve only if the task asks for that: test_app.py::test_limit[2]"
        in (tmp_path / "briefs").read_text()
    )
    assert (app.task(1)["proof"], app.task(1)["attempts"]) == (
        "no test proves it; 1 test lost; reviewed",
        0,
    )
    assert (tmp_path / "authors").read_text() == "\n"


def test_a_branch_that_is_no_tasks_cannot_lose_tests_either_and_a_revert_can(app):
    branch = app.branch("fewer", {"app.py": APP.replace("[1, 2]", "[1]")})
    assert branch.merge("merge", code=8)["status"] == "needs_approval"
    done(app, ABS | {"test_app.py": TESTS + TEST_ABS})
    app.aq("revert", 1)
    assert app.landed("test_app.py") == TESTS.strip()


def test_a_test_that_someone_else_removed_is_nobodys_loss(app):
    app.branch("first", {"a": "1"}).merge("merge")
    app.git("pull", "-q", "origin", "main")
    app.publish({"test_other.py": ""})
    assert done(app, ABS)["status"] == "merged"


def test_nothing_of_a_guarded_change_runs_before_a_person_has_seen_it_and_then_its_losses_are_shown(
    app, tmp_path
):
    ran = tmp_path / "ran"
    done(
        app,
        {".github/workflows/ci.yml": "on: push\n", "test_app.py": f"open('{ran}', 'w')\n"},
        code=8,
    )
    assert not ran.exists()
    assert ADD in app.aq("approve", 1, code=8).out
    app.aq("approve", 1)
    assert app.statuses() == ["completed"]


def test_the_reviewer_is_not_paid_to_read_work_that_fails_a_test_of_its_own(app, tmp_path):
    reviewer(app, tmp_path, "echo APPROVE")
    assert "test_abs" in done(app, {"test_app.py": TESTS + TEST_ABS}, code=6)["message"]
    assert not (tmp_path / "briefs").exists()


def test_the_reviewer_gets_the_prose_that_the_author_got(repo, tmp_path):
    reviewer(repo, tmp_path, "echo APPROVE", check="true")
    repo.plan("## Notes\n\nEvery note must be dated.\n\n- [ ] Add a note\n")
    repo.run("touch note")
    assert "must be dated" in (tmp_path / "briefs").read_text()


def test_a_reviewers_usage_limit_makes_it_wait_with_no_person_and_no_second_author(app, tmp_path):
    reviewer(
        app,
        tmp_path,
        f"if mkdir {tmp_path}/once; then echo usage limit reached; exit 1; fi; echo APPROVE",
    )
    app.aq("breaker", "configure", "reviewer", "--cooldown", "0.2")
    app.run(f"echo >> {tmp_path}/authors; touch a")
    assert (app.task(1)["attempts"], (tmp_path / "authors").read_text()) == (0, "\n")
    assert "breaker_opened" in app.events() and app.statuses() == ["completed"]


def test_a_kill_during_the_review_loses_only_the_review(app, tmp_path):
    gate, author = Gate(tmp_path), f"echo >> {tmp_path}/authors; touch a"
    reviewer(app, tmp_path, f"{gate.command}; echo APPROVE")
    running = app.start("agent-queue", "run", *app.agent(author), env={"DOOMED": str(tmp_path)})
    gate.wait()
    signal_all({"DOOMED": str(tmp_path)}, signal.SIGKILL)
    finish(running, None)
    gate.open()
    app.run(author)
    assert (app.statuses(), (tmp_path / "authors").read_text()) == (["completed"], "\n")


def test_by_default_a_presets_work_is_reviewed_and_a_plain_commands_is_not(repo, tmp_path):
    answer = '{"type": "result", "subtype": "success", "result": "%s"}'
    played = f"""[ -n "$AGENT_QUEUE_ROLE" ] && word=APPROVE || {{ touch a; word=DONE; }}; printf '{answer}\\n' $word"""
    path = f"{script(tmp_path / 'clis/claude', played).parent}:{os.environ['PATH']}"
    repo.write({".agent-queue.yml": "check: 'true'\n"}).plan(boxes(1))
    assert "costs money" in str(repo.aq("run", "--dry-run", "--json", PATH=path)["notes"])
    repo.aq("run", PATH=path)
    repo.aq("add", "second")
    repo.run("touch b")
    assert [repo.task(number)["proof"].endswith("reviewed") for number in (1, 2)] == [True, False]
    assert repo.task(1)["evidence"] is None


def test_litter_is_left_out_of_the_commit_and_kept(repo, home):
    repo.plan(boxes(1))
    repo.run(
        "echo 1 > a; echo 0 > a.orig; mkdir scratch; echo out > scratch/run.log; git add a.orig"
    )
    assert repo.published.git("ls-tree", "-r", "--name-only", "main").split() == [
        "README",
        "a",
        "tasks.md",
    ]
    assert (home / ".agent-queue/app/kept/1-1/scratch/run.log").read_text() == "out\n"


def test_a_comment_goes_back_to_its_author(app):
    app.run(
        "case $TRY in 1) echo '# later' >> app.py;; *) cat > brief; echo 'X = 1' >> app.py;; esac"
    )
    assert "only got comments" in app.landed("brief")


@linux_only("file names that are not UTF-8")
def test_a_log_that_was_only_moved_is_no_litter_and_an_odd_name_is_no_obstacle(repo):
    repo.publish({"samples/access.log": "GET\n"}).plan(boxes(1))
    repo.run("mv samples examples; touch \"$(printf 's\\377.log')\"")
    assert repo.published.git("ls-tree", "-r", "--name-only", "main").split() == [
        "README",
        "examples/access.log",
        "tasks.md",
    ]


def test_a_test_that_someone_else_has_just_pushed_cannot_be_lost_unseen(app):
    app.branch("first", {"a": "1"}).merge("merge")
    app.git("pull", "-q", "origin", "main")
    skip = "@pytest.mark.skipif('OFF' in vars(app), reason='')"
    app.publish({"test_new.py": f"import app, pytest\n{skip}\ndef test_new(): pass\n"})
    assert "test_new" in done(app, {"app.py": APP + "OFF = 1\n"}, code=8)["message"]


def test_a_script_with_no_suffix_needs_proof_whatever_the_title(app):
    app.aq("edit", 1, "--title", "Fix the date format")
    done(app, {"bin/invoice": "exit 1\n"})
    assert app.task(1)["proof"] == "no test proves it"
