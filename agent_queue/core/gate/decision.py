"""Whether work may go on to the check. Every way of landing asks here, before any commit goes to a remote."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.landing import GateRecord, LandingRequest, Offer
from agent_queue.core.model.record import replace
from agent_queue.core.text import unique

MAX_ROUNDS = 2
SHOWN = 12
MEND_OR_INSIST = "Mend that. If it is meant, hand it in again as it is, and a person will decide."
_BACK_TO_THE_AGENT = ("secret", "large_file", "link", "ignored_file")


class Approves(NamedTuple):
    pass


class WantsChanges(NamedTuple):
    remarks: str


class NoOpinion(NamedTuple):
    why: str


Opinion = Approves | WantsChanges | NoOpinion


class Facts(NamedTuple):
    request: LandingRequest | None
    change: str
    findings: Sequence[Finding]
    reviews: Collection[str]  # "agent" and "person"
    opinion: Opinion | None = None


class Admit(NamedTuple):
    must_prove: bool  # that the check can still fail


class Refuse(NamedTuple):
    text: str


class Revise(NamedTuple):
    remarks: str


class AwaitApproval(NamedTuple):
    text: str


Decision = Admit | Refuse | Revise | AwaitApproval


def needs_reviewer(facts: Facts, record: GateRecord) -> bool:
    is_settled = facts.change in (record.approved, record.reviewed)
    return "agent" in facts.reviews and not is_settled and not _news_for_the_agent(facts, record)


def decide(facts: Facts, record: GateRecord) -> tuple[Decision, GateRecord]:
    flags = unique(finding.text for finding in facts.findings)[:SHOWN]
    if facts.change == record.approved:
        return Admit(must_prove=False), replace(record, flags=(*flags, "a person approved it"))
    record = replace(record, flags=flags)  # an offer stays until another replaces it, so `approve` can be repeated
    unfit = [finding for finding in facts.findings if finding.kind in _BACK_TO_THE_AGENT]
    if _news_for_the_agent(facts, record):
        return Refuse(_lines([each.text for each in unfit])), replace(record, refused=tuple(map(key_of, unfit)))

    reasons = [f"{finding.text} (its author was told, and left it so)" for finding in unfit]
    reasons += [finding.text for finding in facts.findings if finding.kind not in (*_BACK_TO_THE_AGENT, "permitted")]
    if needs_reviewer(facts, record):
        match facts.opinion:
            case Approves():
                record = replace(record, reviewed=facts.change)
            case WantsChanges(remarks) if record.rounds < MAX_ROUNDS:
                return Revise(remarks), replace(record, rounds=record.rounds + 1)
            case WantsChanges(remarks):
                reasons.append(f"after {MAX_ROUNDS} rounds, the reviewer still asks: {remarks}")
            case NoOpinion(why):
                reasons.append(f"the reviewer gave no verdict: {why}")
            case None:
                reasons.append("no reviewer could be asked")
    if "person" in facts.reviews:
        reasons.append("a person is to review it" if facts.request else "its agent says that nothing needs to change")
    if reasons:
        return AwaitApproval(_lines(reasons)), replace(
            record, offer=Offer(facts.change, _lines(reasons), facts.request)
        )
    must_prove = any(finding.kind == "permitted" for finding in facts.findings)
    return Admit(must_prove), replace(record, offer=None)


def key_of(finding: Finding) -> str:
    return f"{finding.kind}:{finding.path}"


def _news_for_the_agent(facts: Facts, record: GateRecord) -> bool:
    """To hand in again what was refused is to insist on it."""
    return any(each.kind in _BACK_TO_THE_AGENT and key_of(each) not in record.refused for each in facts.findings)


def _lines(texts: Sequence[str]) -> str:
    shown = list(unique(texts))
    more = [f"and {len(shown) - SHOWN} more"] if len(shown) > SHOWN else []
    return "\n".join(shown[:SHOWN] + more)
