"""Whether work goes on to the check, back to its author, or to a person. See docs/gate.md."""

import pytest
from support.queues import landing_request

from agent_queue.core.gate import decision
from agent_queue.core.gate.decision import (
    Admit,
    Approves,
    AwaitApproval,
    Facts,
    NoOpinion,
    Refuse,
    RetryLater,
    Revise,
    WantsChanges,
)
from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import GateRecord
from agent_queue.core.model.record import replace

REQUEST = landing_request(1)
NEW = GateRecord()
UNFIT = ("secret", "large_file", "link", "ignored_file", "hollow")
GUARDED = ("settings", "marks", "hooks", "ci", "check", "protected")
LOST = Finding("tests", "test_a.py", "test_a no longer runs")


def finding(kind, path="a.py"):
    return Finding(kind, path, f"{kind} in {path}")


def facts(*findings, **fields):
    return Facts(REQUEST, "change", findings, reviews=())._replace(**fields)


def approval_of(waiting):
    """Return the record after a person has approved what the gate offered."""
    _, record = decision.decide(waiting, NEW)
    return replace(record, approved=record.offer.change)


def test_clean_work_is_admitted_as_it_is():
    assert decision.decide(facts(), NEW) == (Admit(REQUEST), NEW)


@pytest.mark.parametrize("kind", UNFIT)
def test_unfit_content_goes_back_to_its_author_and_to_a_person_if_the_author_insists(kind):
    unfit = facts(finding(kind))
    first, record = decision.decide(unfit, NEW)
    assert isinstance(first, Refuse) and first.text == f"{kind} in a.py"
    assert record.offer is None

    second, record = decision.decide(unfit, record)
    assert isinstance(second, AwaitApproval) and f"{kind} in a.py" in second.text
    assert record.offer.request == REQUEST


@pytest.mark.parametrize("other", [finding("secret", "b.py"), finding("large_file", "a.py")])
def test_a_new_fault_is_not_taken_for_insisting(other):
    _, record = decision.decide(facts(finding("secret")), NEW)
    decided, _ = decision.decide(facts(finding("secret"), other), record)
    assert isinstance(decided, Refuse) and other.text in decided.text


def test_work_that_was_fixed_after_a_refusal_is_admitted():
    _, record = decision.decide(facts(finding("secret")), NEW)
    decided, record = decision.decide(facts(inspected="fixed"), record)
    assert isinstance(decided, Admit)
    assert record.flags == ()


def test_an_author_hears_of_its_own_faults_before_a_person_is_asked():
    decided, _ = decision.decide(facts(finding("ci"), finding("secret")), NEW)
    assert isinstance(decided, Refuse) and decided.text == "secret in a.py"


@pytest.mark.parametrize("kind", GUARDED)
def test_a_guarded_file_waits_for_a_person_even_if_the_reviewer_approves(kind):
    guarded = facts(finding(kind), reviews=("agent",), opinion=Approves())
    decided, record = decision.decide(guarded, NEW)
    assert isinstance(decided, AwaitApproval) and decided.text == f"{kind} in a.py"
    assert record.flags == (f"{kind} in a.py",)


def test_a_permitted_change_is_admitted_but_the_check_must_show_that_it_can_still_fail():
    decided, _ = decision.decide(facts(finding("permitted")), NEW)
    assert decided.request.route.prove


def test_a_permission_for_one_file_does_not_cover_another():
    decided, _ = decision.decide(facts(finding("permitted"), finding("ci", "ci.yml")), NEW)
    assert isinstance(decided, AwaitApproval) and decided.text == "ci in ci.yml"


@pytest.mark.parametrize(
    ("reviews", "opinion", "lost", "expected"),
    [
        ((), None, [LOST], AwaitApproval),
        (("agent",), Approves(), [], Admit),
        (("agent",), Approves(), [LOST], Admit),
        (("agent",), WantsChanges("add a test"), [], Revise),
        (("agent",), NoOpinion("it crashed"), [], AwaitApproval),
        (("agent",), None, [], AwaitApproval),
        (("agent",), RetryLater("usage limit"), [], RetryLater),
        (("person",), None, [], AwaitApproval),
        (("agent", "person"), Approves(), [], AwaitApproval),
        (("agent", "person"), WantsChanges("add a test"), [], Revise),
    ],
)
def test_who_must_agree(reviews, opinion, lost, expected):
    decided, _ = decision.decide(facts(reviews=reviews, opinion=opinion, lost=lost), NEW)
    assert type(decided) is expected


def test_a_person_is_shown_the_lost_tests_that_a_reviewer_has_let_through():
    both = facts(reviews=("agent", "person"), opinion=Approves(), lost=[LOST])
    assert LOST.text in decision.decide(both, NEW)[0].text


def test_remarks_go_to_the_author_twice_and_the_third_time_to_a_person():
    record, decisions = NEW, []
    for version in ("first", "second", "third"):
        remarks = WantsChanges(f"redo the {version}")
        reviewed = facts(inspected=version, reviews=("agent",), opinion=remarks)
        decided, record = decision.decide(reviewed, record)
        decisions.append(decided)

    assert [type(each) for each in decisions] == [Revise, Revise, AwaitApproval]
    assert decisions[0].remarks == "redo the first"
    assert "redo the third" in decisions[2].text


def test_a_reviewers_usage_limit_uses_no_round_and_calls_no_person():
    limited = facts(reviews=("agent",), opinion=RetryLater("usage limit"))
    assert decision.decide(limited, NEW)[1] == NEW


def test_a_review_is_paid_for_once_for_each_change():
    work = facts(reviews=("agent",))
    assert decision.needs_reviewer(work, NEW)

    _, record = decision.decide(work._replace(opinion=Approves()), NEW)
    assert record.judged_by == "agent"
    assert not decision.needs_reviewer(work, record)
    assert isinstance(decision.decide(work, record)[0], Admit)
    assert decision.needs_reviewer(work._replace(inspected="newer"), record)
    assert decision.needs_reviewer(work._replace(lost=[LOST]), record)


@pytest.mark.parametrize(
    ("work", "record"),
    [
        (facts(), NEW),
        (facts(reviews=("person",)), NEW),
        (facts(finding("secret"), reviews=("agent",)), NEW),
        (facts(reviews=("agent",)), GateRecord(approved="change")),
    ],
    ids=["no review", "only a person", "goes back anyway", "approved"],
)
def test_when_no_reviewer_is_needed(work, record):
    assert not decision.needs_reviewer(work, record)


@pytest.mark.parametrize(
    "waiting",
    [facts(finding("ci")), facts(lost=[LOST]), facts(reviews=("agent", "person"))],
    ids=["guarded file", "lost test", "review"],
)
def test_an_approval_is_for_the_change_that_was_shown(waiting):
    record = approval_of(waiting)
    decided, after = decision.decide(waiting, record)
    assert isinstance(decided, Admit) and after.judged_by == "person"

    decided, _ = decision.decide(waiting._replace(inspected="newer"), record)
    assert isinstance(decided, AwaitApproval)


def test_an_approval_does_not_cover_tests_that_turn_out_lost_afterwards():
    guarded = facts(finding("ci"))
    decided, record = decision.decide(guarded._replace(lost=[LOST]), approval_of(guarded))
    assert isinstance(decided, AwaitApproval) and decided.text == LOST.text

    # The second approval replaces the first, and the guarded file stays cleared.
    record = replace(record, approved=record.offer.change)
    assert decision.may_be_run(guarded, record)
    assert isinstance(decision.decide(guarded._replace(lost=[LOST]), record)[0], Admit)


@pytest.mark.parametrize(
    ("findings", "record", "may_run"),
    [
        ([], NEW, True),
        ([finding("permitted")], NEW, True),
        ([finding("secret")], NEW, False),
        ([finding("secret")], GateRecord(refused=("secret:a.py",)), False),
        ([finding("permitted"), finding("hooks")], NEW, False),
        ([finding("hooks")], GateRecord(approved="change"), True),
        ([finding("hooks")], GateRecord(approved="older"), False),
        ([finding("hooks")], GateRecord(reviewed="change"), False),
    ],
)
def test_nothing_runs_while_someone_must_look_at_it(findings, record, may_run):
    assert decision.may_be_run(facts(*findings), record) == may_run


def test_an_admitted_request_carries_what_the_evidence_saw():
    seen = Evidence(retired=("f::old",), new=("f::new",), failing=("f::red",))
    request = decision.decide(facts(), GateRecord(evidence=seen))[0].request
    assert request.retired == ("f::old",)
    assert request.new_tests == ("f::new",)
    assert request.failing_tests == ("f::red",)


@pytest.mark.parametrize(("reviews", "expected"), [((), Admit), (("person",), AwaitApproval)])
def test_no_change_is_reviewed_like_any_other_work(reviews, expected):
    decided, _ = decision.decide(facts(request=None, reviews=reviews), NEW)
    assert type(decided) is expected


def test_a_long_list_of_findings_is_cut_and_says_so():
    findings = [finding("ci", f"{number}.yml") for number in range(decision.SHOWN + 3)]
    lines = decision.decide(facts(*findings, *findings), NEW)[0].text.splitlines()
    assert lines == [*(each.text for each in findings[: decision.SHOWN]), "and 3 more"]


def test_approving_one_file_does_not_spare_a_permitted_one_the_mutation_check():
    waiting = facts(finding("permitted"), finding("ci", "ci.yml"))
    decided, _ = decision.decide(waiting, approval_of(waiting))
    assert decided.request.route.prove
