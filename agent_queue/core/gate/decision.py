"""Whether work may go on to the check. Every way of landing asks here, before any commit goes to a remote."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import CheckLog, GateRecord, LandingRequest, Offer
from agent_queue.core.model.record import replace
from agent_queue.core.text import digest, unique

MAX_ROUNDS = 2
SHOWN = 12
FIX_OR_INSIST = "Mend that. If it is meant, hand it in again as it is, and a person will decide."
_BACK_TO_THE_AGENT = ("secret", "large_file", "link", "ignored_file", "hollow")


class Approves(NamedTuple):
    pass


class WantsChanges(NamedTuple):
    remarks: str


class NoOpinion(NamedTuple):
    why: str


class RetryLater(NamedTuple):
    """The reviewer has met a usage limit or an outage. It is an opinion, and the decision that follows from it."""

    why: str


Opinion = Approves | WantsChanges | NoOpinion | RetryLater


class Facts(NamedTuple):
    request: LandingRequest | None
    inspected: str  # the id of the change, with what was found in it before anything ran
    findings: Sequence[Finding]
    reviews: Collection[str]  # "agent" and "person"
    lost: Sequence[Finding] = ()  # tests, once they have been run
    opinion: Opinion | None = None

    @property
    def change(self) -> str:
        """An approval or a review covers only the lost tests that were shown."""
        return (
            digest(self.inspected, [each.text for each in self.lost])
            if self.lost
            else self.inspected
        )


class Admit(NamedTuple):
    request: LandingRequest | None


class Refuse(NamedTuple):
    text: str


class Broken(NamedTuple):
    """It fails the check, so no reviewer is paid to read it."""

    log: CheckLog


class Revise(NamedTuple):
    remarks: str


class AwaitApproval(NamedTuple):
    text: str


Decision = Admit | Refuse | Broken | Revise | AwaitApproval | RetryLater


def may_be_run(facts: Facts, record: GateRecord) -> bool:
    """Nothing of a change runs while it holds something that its author or a person must look at."""
    return _is_cleared(facts, record) or all(
        finding.kind == "permitted" for finding in facts.findings
    )


def needs_reviewer(facts: Facts, record: GateRecord) -> bool:
    is_settled = facts.change in (record.approved, record.reviewed)
    return "agent" in facts.reviews and not is_settled and not _news_for_the_agent(facts, record)


def decide(facts: Facts, record: GateRecord) -> tuple[Decision, GateRecord]:
    flags = unique(finding.text for finding in (*facts.findings, *facts.lost))[:SHOWN]
    if record.approved == facts.inspected:
        record = replace(record, cleared=facts.inspected)
    if facts.change == record.approved:
        return _admit(facts, record, must_prove=False), replace(
            record, flags=flags, judged_by="person"
        )
    record = replace(
        record, flags=flags
    )  # an offer stays until another replaces it, so `approve` can be repeated
    if _news_for_the_agent(facts, record):
        unfit = [finding for finding in facts.findings if finding.kind in _BACK_TO_THE_AGENT]
        return Refuse(_lines([each.text for each in unfit])), replace(
            record, refused=tuple(map(key_of, unfit))
        )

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
    if "person" in facts.reviews:
        reasons.append(
            "a person is to review it"
            if facts.request
            else "its agent says that nothing needs to change"
        )
    if reasons:
        offer = Offer(facts.change, _lines(reasons), facts.request)
        return AwaitApproval(offer.text), replace(record, offer=offer)
    must_prove = any(finding.kind == "permitted" for finding in facts.findings)
    return _admit(facts, record, must_prove), replace(
        record, offer=None, judged_by="agent" if is_reviewed else None
    )


def key_of(finding: Finding) -> str:
    return f"{finding.kind}:{finding.path}"


def _admit(facts: Facts, record: GateRecord, must_prove: bool) -> Admit:
    if facts.request is None:
        return Admit(None)
    seen = record.evidence or Evidence()
    route = replace(facts.request.route, prove=must_prove)
    return Admit(
        replace(
            facts.request,
            route=route,
            retired=seen.retired,
            new_tests=seen.new,
            failing_tests=seen.failing,
        )
    )


def _is_cleared(facts: Facts, record: GateRecord) -> bool:
    return facts.inspected in (record.approved, record.cleared)


def _reasons(findings: Sequence[Finding]) -> list[str]:
    insisted_on = [each for each in findings if each.kind in _BACK_TO_THE_AGENT]
    guarded = [each for each in findings if each not in insisted_on and each.kind != "permitted"]
    return [
        *(f"{each.text} (its author was told, and left it so)" for each in insisted_on),
        *(each.text for each in guarded),
    ]


def _news_for_the_agent(facts: Facts, record: GateRecord) -> bool:
    """To hand in again what was refused is to insist on it."""
    return any(
        each.kind in _BACK_TO_THE_AGENT and key_of(each) not in record.refused
        for each in facts.findings
    )


def _lines(texts: Sequence[str]) -> str:
    shown = list(unique(texts))
    more = [f"and {len(shown) - SHOWN} more"] if len(shown) > SHOWN else []
    return "\n".join(shown[:SHOWN] + more)
