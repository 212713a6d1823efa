"""The gate decides here whether work may go on to the check.

Every way of landing asks here, before any commit goes to a remote.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import CheckLog, GateRecord, LandingRequest, Offer
from agent_queue.core.model.record import replace
from agent_queue.core.text import digest, unique

MAX_ROUNDS = 2
SHOWN = 12
FIX_OR_INSIST = "Fix that. If it is meant, submit it again as it is, and it will be judged."
_AGAINST_OTHERS = ("erased", "defined_twice")
_BACK_TO_THE_AGENT = ("secret", "large_file", "link", "ignored_file", "hollow", *_AGAINST_OTHERS)


class Approves(NamedTuple):
    """The reviewer accepts the change."""


class WantsChanges(NamedTuple):
    """The reviewer asks for changes."""

    remarks: str


class NoOpinion(NamedTuple):
    """The reviewer was asked, and gave no verdict."""

    why: str


class RetryLater(NamedTuple):
    """The reviewer has met a usage limit or an outage.

    This is both an opinion and the decision that follows from it.
    """

    why: str


Opinion = Approves | WantsChanges | NoOpinion | RetryLater


class Facts(NamedTuple):
    """The gate knows this much about a change when it decides."""

    request: LandingRequest | None
    inspected: str  # the id of the change, with what was found in it before anything ran
    findings: Sequence[Finding]
    reviews: Collection[str]  # "agent" and "person"
    lost: Sequence[Finding] = ()  # tests, once they have been run
    opinion: Opinion | None = None

    @property
    def erased(self) -> list[Finding]:
        """Return what the change undoes of other work, which a reviewer may accept."""
        return [finding for finding in self.findings if finding.kind == "erased"]

    @property
    def change(self) -> str:
        """Return the id that an approval or a review is given for.

        It includes the lost tests, so that an approval covers only those that were shown.
        """
        if not self.lost:
            return self.inspected
        return digest(self.inspected, [each.text for each in self.lost])


class Admit(NamedTuple):
    """The work may go on to the merge queue, or complete if it has nothing to land."""

    request: LandingRequest | None


class Refuse(NamedTuple):
    """The work goes back to its author, who can fix what was found or insist on it."""

    text: str
    files: tuple[str, ...] = ()  # in which it is at odds with work that landed meanwhile


class Broken(NamedTuple):
    """The work fails the check, so no reviewer is paid to read it."""

    log: CheckLog


class Revise(NamedTuple):
    """The work goes back to its author with the reviewer's remarks."""

    remarks: str


class AwaitApproval(NamedTuple):
    """The work waits until a person approves it."""

    text: str


Decision = Admit | Refuse | Broken | Revise | AwaitApproval | RetryLater


def may_be_run(facts: Facts, record: GateRecord) -> bool:
    """Return whether the change's code may be run, to gather evidence.

    Nothing of it runs while it holds something that its author or a person must look at.
    """
    if _is_cleared(facts, record):
        return True
    if _has_news_for_the_agent(facts, record):
        return False
    return all(finding.kind in ("permitted", "erased") for finding in facts.findings)


def needs_reviewer(facts: Facts, record: GateRecord) -> bool:
    """Return whether a reviewing agent must read the change before the gate can decide."""
    is_settled = facts.change in (record.approved, record.reviewed)
    return (
        "agent" in facts.reviews and not is_settled and not _has_news_for_the_agent(facts, record)
    )


def decide(facts: Facts, record: GateRecord) -> tuple[Decision, GateRecord]:
    """Return what happens to the change, and the gate's updated record of it.

    A person's approval comes first, then what the author can fix, then the reviewer's opinion.
    Whatever doubt remains after that waits for a person.
    """
    # A pending approval stays until another replaces it, so that `approve` can be repeated.
    flags = unique(finding.text for finding in (*facts.findings, *facts.lost))[:SHOWN]
    record = replace(record, flags=flags)
    if record.approved == facts.inspected:
        record = replace(record, cleared=facts.inspected)

    must_prove = any(finding.kind == "permitted" for finding in facts.findings)
    if facts.change == record.approved:
        return _admit(facts, record, must_prove), replace(record, judged_by="person")

    if _has_news_for_the_agent(facts, record):
        unfit = [finding for finding in facts.findings if finding.kind in _BACK_TO_THE_AGENT]
        files = unique(each.path for each in unfit if each.kind in _AGAINST_OTHERS)
        refusal = Refuse(_lines([each.text for each in unfit]), files)
        return refusal, replace(record, refused=tuple(map(key_of, unfit)))

    reasons = [] if _is_cleared(facts, record) else _reasons(facts.findings)
    if needs_reviewer(facts, record):
        match facts.opinion:
            case Approves():
                record = replace(record, reviewed=facts.change)
            case RetryLater():
                return facts.opinion, record
            case WantsChanges(remarks) if record.rounds < MAX_ROUNDS:
                return Revise(remarks), replace(record, rounds=record.rounds + 1)
            case WantsChanges(remarks):
                reasons.append(f"after {MAX_ROUNDS} rounds, the reviewer still asks: {remarks}")
            case NoOpinion(why):
                reasons.append(f"the reviewer gave no verdict: {why}")
            case None:
                reasons.append("no reviewer could be asked")

    is_reviewed = record.reviewed == facts.change
    if not is_reviewed or "person" in facts.reviews:
        reasons += [finding.text for finding in facts.lost]
        if not _is_cleared(facts, record):
            reasons += [f"its author was told, and insists: {each.text}" for each in facts.erased]
    if "person" in facts.reviews:
        if facts.request:
            reasons.append("a person is to review it")
        else:
            reasons.append("its agent says that nothing needs to change")
    if reasons:
        flagged = unique(each.path for each in (*facts.findings, *facts.lost) if each.path)
        offer = Offer(facts.change, _lines(reasons), facts.request, flagged)
        return AwaitApproval(offer.text), replace(record, offer=offer)

    judged = replace(record, offer=None, judged_by="agent" if is_reviewed else None)
    return _admit(facts, record, must_prove), judged


def key_of(finding: Finding) -> str:
    """Return the key by which a finding is recognised when the work is submitted again."""
    if finding.kind == "erased":  # To erase other lines of the same file is not to insist.
        return f"{finding.kind}:{finding.path}:{digest(finding.text)}"
    return f"{finding.kind}:{finding.path}"


def _admit(facts: Facts, record: GateRecord, must_prove: bool) -> Admit:
    """Admit the work, and add to its request what the merge queue must know of its tests.

    With `must_prove`, a mutation check must show that the changed check can still fail.
    """
    if facts.request is None:
        return Admit(None)
    evidence = record.evidence or Evidence()
    request = replace(
        facts.request,
        route=replace(facts.request.route, prove=must_prove),
        retired=evidence.retired,
        new_tests=evidence.new,
        failing_tests=evidence.failing,
    )
    return Admit(request)


def _is_cleared(facts: Facts, record: GateRecord) -> bool:
    """Return whether a person has accepted what the inspection found in this change."""
    return facts.inspected in (record.approved, record.cleared)


def _reasons(findings: Sequence[Finding]) -> list[str]:
    """Return a sentence for each finding that needs a person's approval."""
    findings = [each for each in findings if each.kind not in ("permitted", "erased")]
    insisted_on = [each for each in findings if each.kind in _BACK_TO_THE_AGENT]
    guarded = [each for each in findings if each not in insisted_on]
    return [
        *(f"{each.text} (its author was told, and left it so)" for each in insisted_on),
        *(each.text for each in guarded),
    ]


def _has_news_for_the_agent(facts: Facts, record: GateRecord) -> bool:
    """Return whether there is a finding that the author can fix and has not been told of.

    To submit again what was refused is to insist on it.
    """
    return any(
        each.kind in _BACK_TO_THE_AGENT and key_of(each) not in record.refused
        for each in facts.findings
    )


def _lines(texts: Sequence[str]) -> str:
    """Join the first few distinct texts, one to a line, and say how many more there are."""
    distinct = unique(texts)
    lines = list(distinct[:SHOWN])
    if len(distinct) > SHOWN:
        lines.append(f"and {len(distinct) - SHOWN} more")
    return "\n".join(lines)
