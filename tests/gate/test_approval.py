"""The gate, by every way of landing."""

import pytest
from support.world import Gate, Repo, boxes, script

from agent_queue.core.errors import QueueError
from agent_queue.service.tasks import board

KEY = "ghp_" + "".join(
    chr(97 + number * 7 % 26) + str(number % 10) for number in range(18)
)  # made up
TESTS = "def test_a():\n    assert app(1) == 1\n\n\ndef test_b():\n    assert app(2) == 4\n"
FEWER_TESTS = TESTS.partition("\n\n")[0] + "\n"


def everything_on(remote):
    return remote.git("log", "--all", "--patch")


@pytest.fixture
def tested(repo):
    repo.publish({"test_app.py": TESTS}).plan(boxes(1))
    return repo


def test_lost_tests_wait_and_land_on_approval_with_no_further_agent(tested, tmp_path):
    report = tested.run(f"echo >> {tmp_path}/starts; sed -i 3,6d test_app.py", code=8)
    assert "test_app.py" in report["needs_you"][0]["needs"]["text"] and "test_b" in tested.landed(
        "test_app.py"
    )
    assert "-def test_b" in tested.aq("diff", 1).out and tested.task(1)["attempts"] == 0
    tested.publish({"later": "1"})
    assert tested.aq("approve", 1).json[0]["status"] == "merged"
    assert (
        "test_b" not in tested.landed("test_app.py") and tested.landed("tasks.md") == "- [x] task 1"
    )
    assert (tmp_path / "starts").read_text() == "\n" and tested.git("branch") == "* main"


def test_a_clean_rebase_keeps_an_approval_and_new_work_voids_it(repo):
    repo.configured(protected=["legal/"])
    place = repo.branch("work", {"legal/terms": "new"})
    assert (
        place.merge(code=8)["status"] == "needs_approval"
        and "agent-merge approve work" in repo.aq("inbox").out
    )
    place.commit({"more": "unseen"})
    assert repo.merge("approve", "work", code=8)["status"] == "needs_approval" and not repo.landed(
        "more"
    )
    repo.publish({"later": "1"})
    place.git("rebase", "-q", "main")
    repo.merge("approve", "work")
    assert repo.landed("more") == "unseen" and repo.aq("inbox").out == "Nothing needs you.\n"


def test_a_person_whose_approval_is_void_is_told_to_read_the_work_again(repo):
    repo.configured(protected=["auth.py"]).plan(boxes(1))
    worker = repo.claim()
    worker.write({"auth.py": "1\n"}).aq("done", code=8)
    worker.commit({"auth.py": "2\n"})
    (answer,) = repo.aq("approve", 1, code=8).json
    assert answer["hint"].endswith("agent-queue diff 1; agent-queue approve 1")
    repo.aq("approve", 1)
    assert repo.landed("auth.py") == "2"


def test_an_agent_cannot_approve_or_get_round_the_wait(tested):
    worker = tested.claim().write({"test_app.py": FEWER_TESTS})
    assert worker.aq("done", code=8)["status"] == "needs_approval"
    assert worker.aq("approve", 1, code=1)["error"] == "not_a_person"
    assert tested.aq("approve", 1, code=1, AGENT_QUEUE_TASK_ID="1")["error"] == "not_a_person"
    tested.merge(worker.task["branch"], code=8)
    tested.aq("complete", 1, code=8)
    assert tested.statuses() == ["held"] and "test_b" in tested.landed("test_app.py")
    tested.aq("approve", 1)
    assert tested.statuses() == ["completed"]


def test_approved_work_that_fails_the_check_goes_back_to_an_agent(tested):
    tested.claim().write({"test_app.py": FEWER_TESTS, "bad": "x"}).aq("done", code=8)
    tested.aq("approve", 1, code=6)
    assert (tested.task(1)["status"], tested.task(1)["needs"]) == ("pending", None)


def test_a_key_goes_back_to_the_agent_and_is_in_no_pushed_commit(either_store, repo):
    repo.plan(boxes(2))
    worker = repo.claim().write({"config.py": f"TOKEN = '{KEY}'\n"})
    refusal = worker.aq("done", code=1)
    assert (
        refusal["error"] == "gate_refused"
        and "config.py" in refusal["message"]
        and KEY not in refusal.out
    )
    worker.aq("heartbeat", 1)
    worker.write({"config.py": "TOKEN = None\n"}).aq("done")
    repo.run(f"if grep -q other.py; then echo clean > other.py; else echo {KEY} > other.py; fi")
    assert repo.landed("other.py") == "clean" and KEY not in everything_on(repo.origin)


def test_a_person_decides_if_the_agent_insists(either_store, repo):
    repo.plan(boxes(1))
    repo.run(f"echo {KEY} > fixture", code=8)
    assert repo.task(1)["attempts"] == 1 and KEY not in everything_on(repo.origin)
    repo.aq("approve", 1)
    assert repo.landed("fixture") == KEY


def test_a_key_in_the_history_of_a_persons_branch_is_refused(repo):
    place = repo.branch("work", {"config": KEY}).commit({"config": "clean"})
    assert "earlier commit" in place.merge(code=1)["message"] and KEY not in everything_on(
        repo.origin
    )


@pytest.mark.parametrize(
    ("title", "user"), [("Write lib/util.py", ""), ("Add a helper", "from lib import util")]
)
def test_an_ignored_file_goes_back_with_the_work_until_it_is_let_in(repo, title, user):
    repo.publish({".gitignore": "lib/\nbuild/\n"}).plan(f"- [ ] {title}\n")
    first = f"mkdir lib build; echo code > lib/util.py; touch build/util.py; echo '{user}' > app.py"
    repo.run(
        f"if grep -q 'lib/util.py is ignored'; then echo build/ > .gitignore; else {first}; fi"
    )
    assert repo.landed("lib/util.py") == "code" and repo.task(1)["attempts"] == 1


@pytest.mark.parametrize(
    ("new_recipe", "lands"), [("python3 -B app.py", True), ("python3 app.py || true", False)]
)
def test_a_check_that_the_task_may_change_must_still_be_able_to_fail(tmp_path, new_recipe, lands):
    repo = Repo.create(tmp_path / "app").configured(check="sh check.sh", max_attempts=1, reruns=0)
    repo.publish({"check.sh": "python3 app.py\n", "app.py": "print(1)\n"}).plan(
        "- [ ] Tidy (may-change: check.sh)\n"
    )
    repo.run(f"echo '{new_recipe}' > check.sh", code=0 if lands else 1)
    assert (repo.landed("check.sh") == new_recipe) == lands


def with_reviewer(repo, tmp_path, text, review="agent"):
    reviewer = script(
        tmp_path / "reviewer", f"cat > {tmp_path}/shown; echo >> {tmp_path}/reviews; {text}"
    )
    return repo.configured(review=review, agents={"reviewer": {"command": str(reviewer)}})


def test_the_reviewers_remarks_go_back_to_the_author_and_its_edits_go_nowhere(repo, tmp_path):
    with_reviewer(
        repo,
        tmp_path,
        "touch litter; grep -q real work && echo APPROVE || echo 'CHANGES: no stubs'",
    )
    repo.plan(boxes(1))
    repo.run(
        "if grep -q 'reviewer asks: no stubs'; then echo real > work; else echo stub > work; fi"
    )
    assert (repo.landed("work"), repo.landed("litter"), repo.task(1)["attempts"]) == (
        "real",
        None,
        0,
    )
    assert (
        "task 1" in (tmp_path / "shown").read_text() and "+real" in (tmp_path / "shown").read_text()
    )


@pytest.mark.parametrize("work", ["echo more >> work", "echo 'NO CHANGE: it is there'"])
@pytest.mark.parametrize(
    ("verdict", "reviews"), [("echo 'CHANGES: more'", 3), ("echo APPROVE; exit 1", 1), ("true", 1)]
)
def test_a_review_that_does_not_approve_ends_with_a_person(repo, tmp_path, work, verdict, reviews):
    with_reviewer(repo, tmp_path, verdict).plan(boxes(1))
    repo.run(work, code=8)
    assert (tmp_path / "reviews").read_text() == "\n" * reviews
    repo.aq("approve", 1)
    assert repo.read("tasks.md") == "- [x] task 1\n"


def test_a_workers_done_is_reviewed_too(repo, tmp_path):
    with_reviewer(
        repo,
        tmp_path,
        "grep -q real work && echo APPROVE || echo 'CHANGES: no stubs'",
        ["agent", "person"],
    )
    repo.plan(boxes(1))
    worker = repo.claim().write({"work": "stub"})
    assert "no stubs" in worker.aq("done", code=1)["message"]
    worker.write({"work": "real"}).aq("done", code=8)
    repo.aq("approve", 1)
    assert repo.landed("work") == "real" and (tmp_path / "reviews").read_text() == "\n\n"


def test_a_list_or_a_flag_asks_for_a_persons_review(repo):
    repo.plan("- [ ] risky (review: person)\n- [ ] plain\n")
    repo.run("touch file$ID", code=8)
    repo.aq("add", "third")
    repo.run("touch file$ID", "--review", "person", code=8)
    assert repo.statuses() == ["held", "completed", "held"] and repo.task(1)["title"] == "risky"
    assert [each["status"] for each in repo.aq("approve", 1, 3).json] == ["merged", "merged"]


def test_a_key_in_an_agents_words_reaches_no_commit_or_report(repo):
    repo.plan(boxes(3))
    worker = repo.claim(3).commit({"three": "3"}, f"Use {KEY}")
    assert "message" in worker.aq("done", code=1)["message"]
    worker.aq("ask", 3, f"Is {KEY} right?")
    run = repo.run(
        f"touch file$ID; [ $ID = 1 ] && echo 'COMMIT: Use {KEY}' || echo 'QUESTION: {KEY}?'", code=8
    )
    assert KEY not in run.out + run.err + repo.aq("report").out + everything_on(repo.origin)


@pytest.mark.parametrize("text", ["- [ ] Use v2\n", ""])
def test_approve_does_not_land_work_whose_line_has_changed(repo, text):
    repo.configured(review="person").plan("- [ ] Use v1\n")
    repo.run("touch work", code=8)
    repo.write({"tasks.md": text}).aq("approve", 1, code=1)
    assert repo.landed("tasks.md") == "- [ ] Use v1"


def test_a_reply_voids_an_approval(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(review="person").plan(boxes(1))
    repo.run("echo 1 > work", "--check", f"[ ! -e work ] || {{ {gate.command}; }}", code=8)
    repo.aq("approve", 1, "--wait", 0, code=4)
    gate.wait()
    repo.aq("reply", 1, "Stop, and think again")
    gate.open()
    repo.run("echo 1 > work", code=8)
    assert not repo.landed("work")


def test_no_side_door_completes_a_task_that_wants_a_review(repo):
    repo.plan("".join(f"- [ ] {name} (review: person)\n" for name in ("one", "two", "three")))
    repo.run(
        f"touch work; sed -i '1s/ ]/x]/' {repo.path}/tasks.md; [ $ID = 1 ] || echo 'BLOCKED: a stub'",
        code=8,
    )
    repo.run("false", code=8)
    assert repo.merge(repo.task(2)["branch"], code=8)["error"] == "needs_help"
    repo.aq("reply", 3, "Go on")
    repo.aq("claim", 3, "--agent", "me")
    repo.aq("complete", 3, code=None)
    assert "completed" not in repo.statuses() and not repo.landed("work")


def test_a_claims_review_holds_for_a_branch_that_names_no_task(repo):
    repo.plan("- [ ] one (review: person)\n- [ ] two (review: person)\n")
    repo.aq("claim", 1, "--agent", "me")
    repo.branch("feat", {"work": "1"}).merge(code=8)
    repo.merge("cancel", "feat")
    assert repo.aq("inbox").out == "Nothing needs you.\n"
    repo.aq("complete", 1, code=8)


def test_an_ignored_file_survives_a_question_and_still_meets_the_gate(repo):
    repo.publish({".gitignore": "local/\n"}).plan("- [ ] Write local/conf.py\n")
    repo.run(
        "mkdir local; echo code > local/conf.py; touch other; echo 'QUESTION: Which port?'", code=8
    )
    repo.aq("reply", 1, "80")
    repo.run("echo DONE", code=8)
    repo.aq("approve", 1)
    assert repo.landed("local/conf.py") == "code"


def test_a_worker_can_insist_on_an_ignored_file_which_then_lands(repo):
    repo.publish({".gitignore": "local/\n"}).plan("- [ ] Write local/conf.py\n")
    worker = repo.claim().write({"local/conf.py": "code"})
    assert "local/conf.py" in worker.aq("done", code=1)["message"]
    worker.aq("done", code=8)
    repo.aq("approve", 1)
    assert repo.landed("local/conf.py") == "code"


def test_work_that_cannot_be_found_is_not_shown_as_an_empty_change(repo):
    repo.configured(protected=["auth.py"]).plan(boxes(1))
    repo.run("echo 1 > auth.py", code=8)
    assert [file["path"] for file in board.diff(repo.project, 1, None)["files"]] == ["auth.py"]
    repo.git("update-ref", "-d", f"refs/heads/{repo.task(1)['branch']}")
    with pytest.raises(QueueError, match="not found here"):
        board.diff(repo.project, 1, None)
