"""What the check last said of the target, and for how long that holds."""

from agent_queue.core.model.landing import Merged, TargetRed
from agent_queue.core.model.ledger import Verdict
from agent_queue.core.queue import Queue

KEPT_VERDICTS = 60
RED_VERDICT_SECONDS = 60  # a red target may be the machine's fault, so it is checked again in time


def remember(queue: Queue, commit: str, check: str, clone: str, passed: bool) -> None:
    queue.ledger.verdicts = [
        Verdict(commit, check, passed, queue.now, clone),
        *queue.ledger.verdicts,
    ][:KEPT_VERDICTS]


def was_just_red(queue: Queue, commit: str, check: str, clone: str) -> bool:
    """Only the clone's own verdicts count: what fails elsewhere may only lack a compiler."""
    same = (
        each
        for each in queue.ledger.verdicts
        if (each.commit, each.check, each.clone) == (commit, check, clone)
    )
    last = next(same, None)
    return last is not None and not last.passed and queue.now - last.at < RED_VERDICT_SECONDS


def has_passed(queue: Queue, commit: str, check: str, clone: str | None = None) -> bool:
    """On any machine, unless a clone is named."""
    green = (each for each in queue.ledger.verdicts if each.passed and clone in (None, each.clone))
    return any((each.commit, each.check) == (commit, check) for each in green)


def last_green(queue: Queue, check: str, clone: str) -> str | None:
    """The commit of the target that was judged last, if it passed."""
    last = next(
        (each for each in queue.ledger.verdicts if (each.check, each.clone) == (check, clone)), None
    )
    return last.commit if last and last.passed else None


def red_target(queue: Queue) -> tuple[str, TargetRed] | None:
    """The target that a landing found red, and how, unless it has passed since."""
    telling = (
        each
        for each in queue.ledger.landings.values()
        if isinstance(each.outcome, TargetRed | Merged)
    )
    last = max(telling, key=lambda each: each.closed_at, default=None)
    if (
        last is None
        or not isinstance(last.outcome, TargetRed)
        or has_passed_since(queue, last.closed_at)
    ):
        return None
    return last.request.route.target, last.outcome


def has_passed_since(queue: Queue, moment: float) -> bool:
    return any(each.passed and each.at > moment for each in queue.ledger.verdicts)
