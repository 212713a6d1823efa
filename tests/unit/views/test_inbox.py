import mistune
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.queues import claim, landing_request, put_landing, put_task, queue_of, runner_claim

from agent_queue.core import breakers
from agent_queue.core.attempt_blame import what_failed
from agent_queue.core.errors import QueueError
from agent_queue.core.landing import verdicts
from agent_queue.core.model.check import LeftOut
from agent_queue.core.model.landing import CheckLog, Merged, Route, TargetRed
from agent_queue.core.model.status import Failure, MetOutage
from agent_queue.core.model.task import Account, Completion, Work
from agent_queue.core.runs import run_claims
from agent_queue.core.tasks import editing, failures, lifecycle
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.views import inbox, markdown, report, task_states
from agent_queue.core.views.stalls import Runs


def kinds(queue, **machine):
    return [item["kind"] for item in inbox.items(queue, inbox.Machine(**machine))]


def test_what_stops_work_comes_before_the_tasks():
    queue = queue_of({}, {}, {"depends_on": [2]}, {})
    failures.fail(queue, 1, Caller(), "no")
    lifecycle.cancel(queue, 2)
    breakers.trip(queue, "claude", "usage limit")
    assert kinds(queue, failing_steps=[LeftOut("mypy", "it is red")]) == [
        "paused",
        "stuck",
        "left_out",
        "failed",
    ]


def test_a_logout_is_told_once_and_until_a_run_finds_work():
    queue = queue_of({})
    breakers.trip(queue, "claude", "logged out")
    run_claims.note_stop(queue, QueueError("logged_out", "claude is logged out", "claude /login"))
    assert kinds(queue) == ["stopped"]
    queue.now += 10_000
    assert kinds(queue) == ["stopped"]
    run_claims.note_start(queue, queue.now)
    assert kinds(queue) == []


def test_a_killed_run_is_an_item():
    queue = queue_of({})
    runner_claim(queue)
    assert (kinds(queue, runs=Runs("", ["run"])), kinds(queue, runs=Runs("", []))) == (
        [],
        ["stopped"],
    )


def test_a_task_holds_up_all_that_wait_for_it_or_for_its_goal():
    queue = queue_of({"goal": True}, {"parent": 1}, {"depends_on": [1]}, {"depends_on": [3]}, {})
    failures.fail(queue, 2, Caller(), "no")
    (item,) = inbox.items(queue, inbox.Machine())
    assert inbox.holding_up(item) == "It holds up 2 tasks: 3, 4."


@pytest.mark.parametrize(
    ("other", "hours", "is_afresh"),
    [("completed", 0, True), ("pending", 24, False), ("failed", 1, False), ("failed", 24, True)],
)
def test_when_a_run_starts_afresh(other, hours, is_afresh):
    queue = queue_of({}, {})
    run_claims.note_start(queue, queue.now)
    queue.now += 60
    put_task(
        queue,
        1,
        status="completed",
        completion=Completion(queue.now),
        agent="a",
        moved_at=queue.now,
    )
    put_task(queue, 2, status=other, moved_at=queue.now)

    queue.now += 1 + 3600 * hours
    claim(queue, task_id=editing.add(queue, title="new").id)
    run_claims.note_start(queue, queue.now)
    assert (queue.ledger.last_run_at == queue.now) == is_afresh


def test_a_task_that_only_met_an_outage_has_begun_for_the_report_and_for_the_next_run():
    queue = queue_of({})
    run_claims.note_start(queue, began := queue.now)
    put_task(queue, 1, delay=MetOutage(queue.now))
    queue.now += 60
    run_claims.note_start(queue, queue.now)
    assert (task_states.of(queue.get(1)), queue.ledger.last_run_at) == ("unfinished", began)


def test_ordinary_text_gets_no_backslashes():
    text = "Add `parse_it[0]` for a_b * 2 < 3 & [more] | #4"
    assert markdown.inline(text) == text


PIECES = [*"`\\ \n[]()!<>|-:&;#b", "<b>", "![x](u)", "[x]: u", "&#64;", "# ", "~~~"]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_text_becomes_a_tag_a_link_or_an_image(text):
    html = mistune.create_markdown(escape=False, plugins=["table"])(
        "\n".join(markdown.quotation(text))
    )
    assert not any(
        active in html for active in ("<b>", "<a ", "<img", "<table", "@", "<h1", "<pre")
    )


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("see http://x.example/`<img src=u>`", "see http://x.example/ `<img src=u>`"),
        ("## Needs you", "`##` Needs you"),
        ("- ~~~`<b>`", "- `~~~` `<b>`"),
        ("#4 is fixed in C#", "#4 is fixed in C#"),
    ],
)
def test_what_github_would_read_as_markup_is_quoted_as_code(text, shown):
    assert markdown.quotation(text) == ["", f"> {shown}"]


def test_a_failed_task_names_its_tests_and_not_their_long_output():
    queue = queue_of({})
    log = CheckLog("log", "noise\n" * 500, step="tests", failed_tests=(("test_a", "1 != 2"),))
    failures.count_attempt(
        queue, 1, Failure("check_failed", what_failed(log)), "the check failed", 1
    )
    (item,) = inbox.items(queue, inbox.Machine())
    assert item["text"] == "the check failed\nThe step `tests` failed.\nFailed: test_a\n  1 != 2"


@pytest.mark.parametrize(("passing", "expected"), [("main", []), ("release", ["target_red"])])
def test_a_red_target_is_not_cleared_by_another_that_passes(passing, expected):
    queue = queue_of({})
    put_landing(queue, landing_request(), TargetRed("base", CheckLog("log", "no"), "fix main"))
    queue.now += 1
    verdicts.remember(queue, "tip", "check", "", passed=True, target=passing)
    assert kinds(queue) == expected
    put_landing(queue, landing_request(route=Route(passing)), Merged("tip"))
    assert kinds(queue) == expected


@pytest.mark.parametrize(
    ("status", "failed", "expected"),
    [
        ("pending", "base", ["target_moved"]),
        ("pending", "tip", ["target_red"]),
        ("cancelled", "base", []),
    ],
)
def test_a_red_target_that_has_moved_is_not_said_to_fail_until_it_does(status, failed, expected):
    queue = queue_of({})
    put_landing(queue, landing_request(), TargetRed("base", CheckLog("log", "no"), "fix main"))
    put_task(queue, 1, status=status)
    verdicts.remember(queue, failed, "check", "", passed=False)
    assert kinds(queue, red_target_moved_to="tip") == expected


@pytest.mark.parametrize(
    ("result", "summary"),
    [
        ("Resolved it.\n\nREWORD: Add x\n\nIt adds\nx.\n\nDONE", "It adds x.\nResolved it."),
        ("COMMIT: Add x\n\nIt adds\nx.\nDONE", "It adds x."),
        ("A person finished it.", "A person finished it."),
    ],
)
def test_a_summary_begins_with_what_the_change_does(result, summary):
    queue = queue_of({})
    put_task(queue, 1, result=result, work=Work(account=Account(body=("It adds\nx.",))))
    assert report.entry(queue, queue.get(1), "landed")["summary"] == summary


def test_the_question_at_the_end_of_a_long_paragraph_is_not_cut_off():
    assert markdown.quotation("Some background. " * 60 + "Which?")[1].endswith("Which?")


@pytest.mark.parametrize("is_red", [True, False])
def test_nobody_is_told_to_merge_a_red_pull_request(is_red):
    view = {"url": "u", "branch": "b", "tasks": [1], "draft": False, "red": is_red}
    assert ("merge it" in inbox._pull_request(view)["hint"]) != is_red
