"""Decides which waiting branches may share a check, and how many."""

from collections.abc import Collection, Sequence

from agent_queue.core.forge import pulls
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import CheckFailed, Landing, LandingRequest, Merged
from agent_queue.core.queue import Queue

WINDOW = 40
# We reckon with so many more landings and failures, so that one early failure does not end
# batching.
_PRIOR_LANDINGS = 12
_PRIOR_FAILURES = 0.3
_BAD_PER_BATCH = 0.7  # A batch with so many bad branches on average passes half the time.


def batch_size(recent_failures: Sequence[bool], limit: int) -> int:
    """Return the size that passes about half the time, which is when a check tells us most."""
    if not any(recent_failures):
        return limit
    failures = sum(recent_failures) + _PRIOR_FAILURES
    failure_rate = failures / (len(recent_failures) + _PRIOR_LANDINGS)
    return max(1, min(limit, round(_BAD_PER_BATCH / failure_rate)))


def recent_failures(queue: Queue) -> tuple[bool, ...]:
    """Return for each recent landing whether it failed so that only whole checks could trace it."""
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
    """Return the landings that can join a train under way. None overtakes one that cannot."""
    joining = []
    for landing in requests.landable_from(queue, clone):
        if landing.id in known or landing.request.is_update:
            continue
        if not _can_share(queue, first, landing.request):
            break
        joining.append(landing)
    return joining


def _can_share(queue: Queue, one: LandingRequest, other: LandingRequest) -> bool:
    """Return whether two requests may be stacked and checked together."""
    return (
        one.route == other.route
        and pulls.can_share_a_check(queue, one)
        and pulls.can_share_a_check(queue, other)
    )


def is_outgrown(members: int, newcomers: int, seconds: float, usual_seconds: float) -> bool:
    """Return whether a batch whose check began `seconds` ago should begin again with newcomers.

    Each member loses that time, and each newcomer is spared the rest of the check. A member's loss
    counts double.
    """
    if seconds >= usual_seconds / 2:
        return False
    gain = newcomers * (usual_seconds - seconds)
    loss = 2 * members * seconds
    return gain > loss
