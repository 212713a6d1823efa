"""What an open pull request needs next. See docs/pull-requests.md."""

import pytest
from support.queues import landing_request, put_landing, put_task, queue_of

from agent_queue.core.forge import next_step
from agent_queue.core.forge.facts import Look, Rules
from agent_queue.core.forge.next_step import (
    AnswerCi,
    AnswerReviews,
    AwaitCi,
    Merge,
    Surroundings,
    Update,
    Withdraw,
)
from agent_queue.core.model.landing import Route
from agent_queue.core.model.pull_request import Proposal, PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.source import Anchor, Source
from agent_queue.core.model.status import HeldByGoal, HeldByMark, HeldByPerson, NeedsPerson

BRANCH = "agent-queue/pr/one"
GREEN = Look("open", "checked", is_draft=False, checks="green", objections=())
RULES = Rules(True, has_merge_queue=False, merge_methods=("merge", "squash", "rebase"))
MERGE_QUEUE = RULES._replace(has_merge_queue=True)
AUTO_MERGE = Surroundings("tip", is_behind=False, rules=RULES, may_ask_about_jobs=True)
PROPOSED = {"status": "merging", "proposal": Proposal(BRANCH, commit="commit", waits=True)}
CANCELLED = {"status": "cancelled", "proposal": Proposal(BRANCH, commit="commit")}
NOTHING = type(None)


def in_list(name):
    return Source(name, 1, Anchor("title"))


def opened(kind="single", *others, **fields):
    """Return a queue whose task 1 waits in a pull request. Each of `others` is one more task."""
    queue = queue_of(*[{}] * (1 + len(others)))
    for task_id, task in enumerate([PROPOSED, *others], 1):
        put_task(queue, task_id, **{"source": in_list("tasks.md")} | task)
    subject = 1 if kind == "single" else "tasks.md"
    pull = PullRequest(BRANCH, kind, Route("main"), queue.now, subject, "open", head="checked")
    queue.put_pull(replace(pull, **{"ready_at": queue.now} | fields))
    queue.now += next_step.CI_GRACE_SECONDS
    return queue


def step(queue, look=GREEN, **around):
    pull = queue.ledger.pulls[BRANCH]
    return next_step.decide(queue, pull, look, AUTO_MERGE._replace(**around))


@pytest.mark.parametrize(
    ("look", "around", "expected"),
    [
        pytest.param({}, {}, Merge, id="green"),
        pytest.param({}, {"rules": None}, NOTHING, id="merging is the user's"),
        pytest.param({"is_draft": True}, {}, NOTHING, id="a draft"),
        pytest.param({"checks": "pending"}, {}, NOTHING, id="CI is running"),
        pytest.param({"checks": "none"}, {}, Merge, id="there is no CI"),
        pytest.param({"checks": "red"}, {}, AnswerCi, id="CI is red"),
        pytest.param({"checks": "red"}, {"may_ask_about_jobs": False}, NOTHING, id="red anyway"),
        pytest.param({"objections": (7,)}, {}, AnswerReviews, id="changes are asked for"),
        pytest.param({"objections": (7,), "checks": "red"}, {}, AnswerReviews, id="both"),
        pytest.param({"head": "a person's"}, {}, Update, id="a person pushed"),
        pytest.param({"head": "a person's"}, {"rules": MERGE_QUEUE}, Update, id="pushed, queue"),
        pytest.param({}, {"is_behind": True}, Update, id="the target moved"),
        pytest.param({}, {"is_behind": True, "rules": None}, Update, id="moved, user merges"),
        pytest.param({}, {"is_behind": True, "rules": MERGE_QUEUE}, Merge, id="moved, queue"),
        pytest.param({"is_in_merge_queue": True}, {"is_behind": True}, NOTHING, id="queued"),
    ],
)
def test_what_follows_from_what_the_forge_says(look, around, expected):
    assert type(step(opened(), GREEN._replace(**look), **around)) is expected


@pytest.mark.parametrize(
    ("look", "expected"),
    [
        ({"objections": (7,)}, NOTHING),
        ({"objections": (7, 8)}, AnswerReviews),
        ({"checks": "red"}, NOTHING),
        ({"checks": "red", "head": "newer"}, AnswerCi),
    ],
)
def test_news_is_answered_once_and_still_keeps_it_from_merging(look, expected):
    queue = opened(answered_reviews=(7,), answered_head="checked")
    assert type(step(queue, GREEN._replace(**look))) is expected


@pytest.mark.parametrize("checks", ["none", "green"])
@pytest.mark.parametrize(("seconds", "expected"), [(29, AwaitCi), (30, Merge)])
@pytest.mark.parametrize("news", ["pushed", "left draft"])
def test_ci_is_given_30_seconds_to_start_all_its_jobs(news, checks, seconds, expected):
    queue = opened()
    if news == "pushed":
        queue.put_pull(replace(queue.ledger.pulls[BRANCH], changed_at=queue.now))
    else:
        next_step.record_look(queue, BRANCH, GREEN._replace(is_draft=True))
        next_step.record_look(queue, BRANCH, GREEN)
    queue.now += seconds
    next_step.record_look(queue, BRANCH, GREEN)
    assert type(step(queue, GREEN._replace(checks=checks))) is expected


@pytest.mark.parametrize("look", [GREEN, GREEN._replace(checks="red", objections=(7,))])
def test_nothing_is_done_while_an_agent_repairs_it(look):
    queue = opened()
    put_task(queue, 1, status="in-progress", proposal=Proposal(BRANCH))
    assert step(queue, look, is_behind=True) is None


@pytest.mark.parametrize("is_behind", [False, True])
def test_nothing_is_merged_or_updated_while_a_push_to_it_is_queued(is_behind):
    queue = opened()
    put_landing(queue, landing_request(pull=BRANCH))
    assert step(queue, is_behind=is_behind) is None


@pytest.mark.parametrize(
    ("kind", "rules", "method"),
    [
        ("single", RULES, "squash"),
        ("single", RULES._replace(merge_methods=("rebase",)), "rebase"),
        ("list", RULES, "merge"),
        ("list", RULES._replace(merge_methods=("squash", "rebase")), "rebase"),
        ("list", RULES._replace(merge_methods=("squash",)), "squash"),
        ("list", MERGE_QUEUE, None),
    ],
)
def test_a_task_is_squashed_and_a_list_keeps_its_commits_where_that_is_allowed(kind, rules, method):
    assert step(opened(kind), rules=rules).method == method


def test_a_refused_merge_is_known_as_such_until_something_changes():
    queue = opened()
    first = step(queue)
    assert not first.was_refused

    next_step.record_merge_request(queue, BRANCH, first.circumstances, False)
    assert step(queue).was_refused
    assert not step(queue, GREEN._replace(approvals=1)).was_refused


def test_a_merge_queue_that_refuses_a_stale_branch_gets_an_updated_one():
    queue = opened()
    next_step.record_merge_request(queue, BRANCH, step(queue).circumstances, False)
    assert type(step(queue, rules=MERGE_QUEUE, is_behind=True)) is Update


def test_what_a_merge_queue_has_thrown_out_is_not_put_back():
    queue = opened()
    next_step.record_merge_request(queue, BRANCH, step(queue).circumstances, True)
    assert step(queue, rules=MERGE_QUEUE) is None


@pytest.mark.parametrize(
    ("seconds", "is_final", "tip", "expected"),
    [
        (1, False, "tip", NOTHING),
        (next_step.UPDATE_RETRY_SECONDS, False, "tip", Update),
        (next_step.UPDATE_RETRY_SECONDS, True, "tip", NOTHING),
        (1, True, "newer", Update),
    ],
)
def test_the_same_update_is_not_tried_over_and_over(seconds, is_final, tip, expected):
    tried = step(opened(), is_behind=True).attempt
    queue = opened(last_update=replace(tried, is_final=is_final))
    queue.now += seconds
    assert type(step(queue, is_behind=True, target_tip=tip)) is expected


@pytest.mark.parametrize(
    ("kind", "others", "fields", "expected"),
    [
        pytest.param("single", [], {}, Withdraw, id="its own"),
        pytest.param("list", [CANCELLED], {}, Withdraw, id="all of a list"),
        pytest.param("list", [PROPOSED], {"repairs": (2,)}, Withdraw, id="only our repair is left"),
        pytest.param("list", [PROPOSED], {}, NOTHING, id="one of a list"),
        pytest.param("list", [], {"has_branches": True}, NOTHING, id="it holds a person's branch"),
    ],
)
def test_a_cancelled_tasks_commit_is_never_merged_by_us(kind, others, fields, expected):
    queue = opened(kind, *others, **fields)
    put_task(queue, 1, **CANCELLED)
    assert type(step(queue)) is expected


@pytest.mark.parametrize(
    ("other", "is_draft"),
    [
        ({"status": "pending"}, True),
        ({"status": "in-progress"}, True),
        ({"status": "failed"}, True),
        ({"status": "held", "hold": HeldByPerson()}, True),
        ({"status": "held", "hold": NeedsPerson("answer", "Which?")}, True),
        ({"status": "held", "hold": HeldByMark()}, False),
        ({"status": "held", "hold": HeldByGoal()}, False),
        ({"status": "completed"}, False),
        ({"status": "cancelled"}, False),
        ({"goal": True}, False),
        ({"source": in_list("other.md")}, False),
        (PROPOSED, False),
    ],
)
def test_a_lists_pull_request_is_a_draft_while_any_of_the_list_is_left_to_do(other, is_draft):
    queue = opened("list", other)
    assert next_step.is_draft(queue, queue.ledger.pulls[BRANCH]) == is_draft
    assert type(step(queue)) is (NOTHING if is_draft else Merge)


def test_a_single_tasks_pull_request_is_never_a_draft():
    queue = opened("single", {"status": "pending"})
    assert not next_step.is_draft(queue, queue.ledger.pulls[BRANCH])


@pytest.mark.parametrize(
    ("kind", "look", "around", "waited", "expected"),
    [
        pytest.param("single", {}, {}, 0, NOTHING, id="it waits in line"),
        pytest.param("single", {}, {"is_next": True}, 0, Update, id="it is next"),
        pytest.param("single", {}, {"conflicts": True}, 0, Update, id="it conflicts"),
        pytest.param("single", {"head": "a person's"}, {}, 0, Update, id="a person pushed"),
        pytest.param("list", {}, {}, 0, Update, id="tasks build on it"),
        pytest.param("single", {}, {}, 3600, Update, id="the line is stuck"),
        pytest.param("single", {}, {"rules": None}, 3600, NOTHING, id="the user is away"),
        pytest.param(
            "single",
            {"checks": "pending"},
            {"is_next": True, "rules": MERGE_QUEUE},
            0,
            NOTHING,
            id="a merge queue",
        ),
    ],
)
def test_the_target_is_merged_in_only_where_that_helps(kind, look, around, waited, expected):
    queue = opened(kind)
    queue.now += waited
    around = {"is_behind": True, "is_next": False} | around
    assert type(step(queue, GREEN._replace(**look), **around)) is expected


@pytest.mark.parametrize(
    ("first", "was_refused", "is_first_next"),
    [
        ({}, False, True),
        ({"checks": "pending"}, False, True),
        ({"checks": "red"}, False, False),
        ({"is_draft": True}, False, False),
        ({"objections": (7,)}, False, False),
        ({}, True, False),
        ({"approvals": 1}, True, True),
    ],
)
def test_the_oldest_that_nothing_holds_back_is_next(first, was_refused, is_first_next):
    queue = opened()
    queue.put_pull(replace(queue.ledger.pulls[BRANCH], branch="second"))
    if was_refused:
        next_step.record_merge_request(queue, BRANCH, step(queue).circumstances, False)
    looks = {BRANCH: GREEN._replace(**first), "second": GREEN}
    found = [next_step.is_next(queue, pull, looks) for pull in queue.ledger.pulls.values()]
    assert found == [is_first_next, not is_first_next]
