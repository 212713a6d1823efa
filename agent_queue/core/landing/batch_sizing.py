"""Which waiting branches may share a check, and how many."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from agent_queue.core.forge import pulls
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import CheckFailed, Landing, LandingRequest, Merged
from agent_queue.core.queue import Queue

WINDOW = 40


def batch_size(recent_failures: Sequence[bool], limit: int) -> int:
    """The size that passes about half the time, which is when a check tells us most."""
    if not any(recent_failures):
        return limit
    # The constants are a prior, so that one early failure does not end batching.
    failure_rate = (sum(recent_failures) + 0.3) / (len(recent_failures) + 12)
    return max(1, min(limit, round(0.7 / failure_rate)))


def recent_failures(queue: Queue) -> tuple[bool, ...]:
    """Return for each recent landing whether it failed in a way that only whole checks could trace."""
    outcomes = [landing.outcome for _, landing in sorted(queue.ledger.landings.items())]
    checked = [outcome for outcome in outcomes if isinstance(outcome, Merged | CheckFailed)]
    return tuple(
        isinstance(outcome, CheckFailed) and not outcome.was_focused
        for outcome in checked[-WINDOW:]
    )


def next_train(queue: Queue, clone: str) -> list[Landing]:
    """Return the oldest request, with all that can share its check."""
    # Updates of pull requests come last, since each later merge would outdate them.
    waiting = sorted(
        requests.landable_from(queue, clone), key=lambda landing: landing.request.is_update
    )
    if not waiting:
        return []
    first, *others = waiting
    return [first, *(each for each in others if _can_share(queue, first.request, each.request))]


def joiners(
    queue: Queue, clone: str, first: LandingRequest, known: Collection[int]
) -> list[Landing]:
    """Return those that can join a train which is under way. None overtakes one that cannot."""
    others = (
        landing for landing in requests.landable_from(queue, clone) if landing.id not in known
    )
    in_line = (landing for landing in others if not landing.request.is_update)
    return list(takewhile(lambda each: _can_share(queue, first, each.request), in_line))


def _can_share(queue: Queue, one: LandingRequest, other: LandingRequest) -> bool:
    return (
        one.route == other.route
        and pulls.can_share_a_check(queue, one)
        and pulls.can_share_a_check(queue, other)
    )


def is_outgrown(members: int, newcomers: int, seconds: float, usual_seconds: float) -> bool:
    """Return whether a batch whose check began `seconds` ago should begin again, with those that have come since.

    Each member loses that time, and each newcomer is spared the rest of the check. A member's loss counts double.
    """
    return (
        seconds < usual_seconds / 2
        and newcomers * (usual_seconds - seconds) > 2 * members * seconds
    )
