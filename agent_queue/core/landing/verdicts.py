"""Keeps what the check last said of the target, and knows for how long that holds."""

from agent_queue.core.model.landing import Merged, Route, TargetRed
from agent_queue.core.model.ledger import Verdict
from agent_queue.core.queue import Queue

KEPT_VERDICTS = 60
RED_VERDICT_SECONDS = 60  # a red target may be the machine's fault, so it is checked again in time


def remember(
    queue: Queue, commit: str, check: str, clone: str, passed: bool, target: str = ""
) -> None:
    """Store how the check went on a commit of the target. The newest verdict comes first."""
    verdict = Verdict(commit, check, passed, queue.now, clone, target)
    queue.ledger.verdicts = [verdict, *queue.ledger.verdicts][:KEPT_VERDICTS]


def was_just_red(queue: Queue, commit: str, check: str, clone: str) -> bool:
    """Return whether the commit's last check in this clone failed, a short while ago.

    Only the clone's own verdicts count: what fails elsewhere may only lack a compiler.
    """
    for verdict in queue.ledger.verdicts:
        if (verdict.commit, verdict.check, verdict.clone) == (commit, check, clone):
            return not verdict.passed and queue.now - verdict.at < RED_VERDICT_SECONDS
    return False


def has_passed(queue: Queue, commit: str, check: str, clone: str | None = None) -> bool:
    """Return whether the commit has passed the check, on any machine unless a clone is named."""
    green = (each for each in queue.ledger.verdicts if each.passed and clone in (None, each.clone))
    return any((each.commit, each.check) == (commit, check) for each in green)


def latest_commit_if_green(queue: Queue, check: str, clone: str) -> str | None:
    """Return the commit of the target that this clone judged last, or None if that failed.

    A pass shows that the check works on this machine, so the bare target need not be run again.
    """
    for verdict in queue.ledger.verdicts:
        if (verdict.check, verdict.clone) == (check, clone):
            return verdict.commit if verdict.passed else None
    return None


def has_failed(queue: Queue, commit: str) -> bool:
    """Return whether the check has failed on this commit of a target."""
    return any(each.commit == commit and not each.passed for each in queue.ledger.verdicts)


def red_target(queue: Queue) -> tuple[Route, TargetRed] | None:
    """Return the route to the last target that was found red, and how, unless it has passed."""
    telling = (
        each
        for each in queue.ledger.landings.values()
        if isinstance(each.outcome, TargetRed | Merged)
    )
    seen = set()
    for landing in sorted(telling, key=lambda each: each.closed_at, reverse=True):
        target = landing.request.route.target
        if target in seen:
            continue
        seen.add(target)
        outcome = landing.outcome
        if isinstance(outcome, TargetRed) and not has_passed_since(
            queue, landing.closed_at, target
        ):
            return landing.request.route, outcome
    return None


def has_passed_since(queue: Queue, moment: float, target: str | None = None) -> bool:
    """Return whether the check has passed since then, on any target unless one is named."""
    green = (each for each in queue.ledger.verdicts if each.passed and each.at > moment)
    return any(target is None or each.target in ("", target) for each in green)
