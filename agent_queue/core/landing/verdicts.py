"""What the check last said of the target, and for how long that holds."""

from agent_queue.core.model import Landing, Verdict
from agent_queue.core.queue import Queue

KEPT_VERDICTS = 20
RED_VERDICT_SECONDS = 60  # a red target may be the machine's fault, so it is checked again in time


def remember(queue: Queue, commit: str, check: str, clone: str, passed: bool) -> None:
    queue.ledger.verdicts = [Verdict(commit, check, passed, queue.now, clone), *queue.ledger.verdicts][:KEPT_VERDICTS]


def was_just_red(queue: Queue, commit: str, check: str, clone: str) -> bool:
    """Only the clone's own verdicts count: what fails elsewhere may only lack a compiler."""
    same = (each for each in queue.ledger.verdicts if (each.commit, each.check, each.clone) == (commit, check, clone))
    last = next(same, None)
    return last is not None and not last.passed and queue.now - last.at < RED_VERDICT_SECONDS


def last_green(queue: Queue, check: str, clone: str) -> str | None:
    """The commit of the target that was judged last, if it passed."""
    last = next((each for each in queue.ledger.verdicts if (each.check, each.clone) == (check, clone)), None)
    return last.commit if last and last.passed else None


def red_target(queue: Queue) -> Landing | None:
    """The landing that found the target red, unless the target has passed since."""
    telling = (each for each in queue.ledger.landings.values() if each.target_red or each.status == "merged")
    last = max(telling, key=lambda each: each.finished_at or 0, default=None)
    if last is None or not last.target_red or has_passed_since(queue, last.finished_at or 0):
        return None
    return last


def has_passed_since(queue: Queue, moment: float) -> bool:
    return any(each.passed and each.at > moment for each in queue.ledger.verdicts)
