"""How many waiting branches share a check."""

from collections.abc import Collection, Sequence
from itertools import takewhile

from agent_queue.core.forge import pulls
from agent_queue.core.landing import requests
from agent_queue.core.model.landing import CheckFailed, Landing, LandingRequest, Merged, Route, TargetRed
from agent_queue.core.queue import Queue

WINDOW = 40


def batch_size(recent_failures: Sequence[bool], limit: int) -> int:
    """The size that passes about half the time, which is when a check tells us most."""
    # The constants are a prior: a new project starts large, and one early failure does not end batching.
    failure_rate = (sum(recent_failures) + 0.3) / (len(recent_failures) + 12)
    return max(1, min(limit, round(0.7 / failure_rate)))


def recent_failures(queue: Queue) -> list[bool]:
    outcomes = [landing.outcome for _, landing in sorted(queue.ledger.landings.items())]
    checked = [outcome for outcome in outcomes if isinstance(outcome, Merged | CheckFailed | TargetRed)]
    return [not isinstance(outcome, Merged) for outcome in checked[-WINDOW:]]


def can_be_judged_apart(queue: Queue, request: LandingRequest) -> bool:
    """Side by side with others. A merge commit's hooks need the worktree of a check."""
    return request.route.check is not None and request.rebase and pulls.can_share_a_check(queue, request)


def joiners(queue: Queue, clone: str, route: Route, known: Collection[int]) -> list[Landing]:
    """Those that can join a train which is under way. None overtakes one that cannot."""
    others = (landing for landing in requests.landable_from(queue, clone) if landing.id not in known)
    in_line = (landing for landing in others if not landing.request.is_update)
    return list(
        takewhile(lambda each: each.request.route == route and can_be_judged_apart(queue, each.request), in_line)
    )


def next_batch(queue: Queue, clone: str, limit: int) -> list[Landing]:
    # Updates of pull requests come last, since each later merge would outdate them.
    waiting = sorted(requests.landable_from(queue, clone), key=lambda landing: landing.request.is_update)
    if waiting and not pulls.can_share_a_check(queue, waiting[0].request):
        return waiting[:1]
    waiting = [landing for landing in waiting if pulls.can_share_a_check(queue, landing.request)]
    size = batch_size(recent_failures(queue), limit)
    return [landing for landing in waiting if landing.request.route == waiting[0].request.route][:size]
