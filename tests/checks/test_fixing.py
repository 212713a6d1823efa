"""Formatters and generators fix a task's work before it is committed."""

from support.projects import python_project
from support.world import boxes

STRIP = "sed -i 's/ *$//' *.txt"
IS_STRIPPED = "! grep ' $' new*.txt"


def test_the_fix_mends_the_work_at_no_attempt_and_leaves_other_files_alone(repo):
    repo.configured(check=IS_STRIPPED, fix=f"{STRIP}; touch cache").publish(
        {"old.txt": "old \n"}
    ).plan(boxes(1))
    repo.run('echo "new $TRY " > new.txt')
    assert repo.landed("new.txt") == "new 1"
    assert repo.published.git("ls-tree", "--name-only", "main").split() == [
        "README",
        "new.txt",
        "old.txt",
        "tasks.md",
    ]
    assert repo.published.git("cat-file", "-s", "main:old.txt") == "5"


def test_what_a_generator_makes_of_the_work_lands_with_it(repo):
    repo.configured(check="wc -l < words | grep -qxf count", fix="wc -l < words > count")
    repo.publish({"words": "a\n", "count": "1\n"}).plan(boxes(1))
    repo.run("echo b >> words")
    assert repo.landed("count") == "2" and "check_failed" not in repo.events(1)


def test_a_generator_that_ci_names_runs_with_no_settings_and_none_turns_it_off(plain):
    rule = "generate:\n\twc -l < app.py > count\n"
    project = python_project(
        commands=["make generate && git diff --exit-code", "make test"], more_rules=rule
    )
    plain.publish(project | {"count": "1\n"}).plan(boxes(1))
    plain.run("echo 'B = 2' >> app.py")
    assert plain.landed("count") == "2" and "check_failed" not in plain.events(1)
    plain.write({".agent-queue.yml": "fix: none\nmax_attempts: 1\n"}).aq("add", "another")
    plain.run("echo 'C = 3' >> app.py", code=1)


def test_a_workers_work_is_fixed_before_it_is_committed(repo):
    repo.configured(check=IS_STRIPPED, fix=STRIP).plan(boxes(1))
    worker = repo.claim().write({"new.txt": "new \n"})
    worker.aq("done", 1)
    assert repo.published.git("cat-file", "-s", "main:new.txt") == "4"


def test_a_fix_that_hangs_halfway_changes_nothing(repo):
    repo.configured(fix=": > new.txt; sleep 600", check_timeout=3).plan(boxes(1))
    repo.run("echo new > new.txt")
    assert repo.landed("new.txt") == "new"


def test_a_fix_that_fails_changes_nothing_but_one_that_reports_its_mending_counts(repo):
    repo.configured(fix="false > made").publish({"made": "whole\n"}).plan(boxes(1))
    repo.run("touch a")
    assert repo.landed("made") == "whole"
    repo.configured(fix=f"{IS_STRIPPED} || {{ {STRIP}; false; }}").aq("add", "another")
    assert "changed new.txt" in repo.run("echo 'new ' > new.txt").err
    assert repo.published.git("cat-file", "-s", "main:new.txt") == "4"
