"""This module decides what to do about an open pull request, given what the forge says of it."""

from collections.abc import Mapping
from typing import NamedTuple

from agent_queue.core.forge import authorship, drops, pulls, repairs
from agent_queue.core.forge.facts import Look, MergeMethod, Rules
from agent_queue.core.model.pull_request import PullRequest, Try
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import FINISHED, HeldByGoal, HeldByMark
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

CI_GRACE_SECONDS = 30  # for which CI may yet start a job, whatever has reported so far
UPDATE_RETRY_SECONDS = 300
MAX_WAIT_IN_LINE_SECONDS = 3600


class Surroundings(NamedTuple):
    """The decision needs these facts besides the pull request itself."""

    target_tip: str
    is_behind: bool
    rules: Rules | None  # None unless we may merge
    may_ask_about_jobs: bool  # not while it is known that none of the red ones is its own
    is_next: bool = True  # in line to be merged
    conflicts: bool = False  # with the target


class Withdraw(NamedTuple):
    """Close the pull request, since its work is no longer wanted."""


class AnswerReviews(NamedTuple):
    """Send the pull request back to an agent, if its new reviews ask for something."""


class AnswerCi(NamedTuple):
    """Find out which CI jobs the pull request breaks, and send it back to an agent with them."""


class Update(NamedTuple):
    """Merge the target in, if need be, and check the result."""

    attempt: Try


class Merge(NamedTuple):
    """Ask the forge to merge the pull request."""

    method: MergeMethod | None  # None for the merge queue
    circumstances: str
    was_refused: bool


class AwaitCi(NamedTuple):
    """Wait a moment, since not all of CI may have reported yet."""


Step = Withdraw | AnswerReviews | AnswerCi | Update | Merge | AwaitCi


def decide(queue: Queue, pull: PullRequest, look: Look, around: Surroundings) -> Step | None:
    """Return the next step for an open pull request, or None if there is nothing to do now."""
    if _is_unwanted(queue, pull):
        return Withdraw()
    if repairs.is_under_way(queue, pull) or look.is_in_merge_queue:
        return None
    if repairs.unanswered_reviews(pull, look):
        return AnswerReviews()
    if look.checks == "red" and look.head != pull.answered_head and around.may_ask_about_jobs:
        return AnswerCi()
    if any(each.request.pull == pull.branch for each in queue.open_landings()):
        return None

    # If the forge has refused this very merge before, an update is tried first.
    merge = _merge(queue, pull, look, around)
    if isinstance(merge, Merge) and not merge.was_refused:
        return merge
    return _update(queue, pull, look, around) or merge


def _is_unwanted(queue: Queue, pull: PullRequest) -> bool:
    """Return whether its one task is finished, or all of its tasks are cancelled."""
    if isinstance(pull.subject, int):
        return queue.get(pull.subject).status in FINISHED
    own = [task for task in pulls.tasks_of(queue, pull) if task.id not in pull.repairs]
    return bool(own) and not pull.has_branches and all(task.status == "cancelled" for task in own)


def _update(queue: Queue, pull: PullRequest, look: Look, around: Surroundings) -> Update | None:
    """Return an update if the target or the branch has moved, unless it was just tried."""
    if look.head == pull.head and not _needs_target(queue, pull, look, around):
        return None
    attempt = Try(f"{look.head} {around.target_tip}", queue.now)
    last = pull.last_update
    if last is None or last.circumstances != attempt.circumstances:
        return Update(attempt)
    if last.is_final or queue.now - last.at < UPDATE_RETRY_SECONDS:
        return None
    return Update(attempt)


def _needs_target(queue: Queue, pull: PullRequest, look: Look, around: Surroundings) -> bool:
    """Return whether merging the target in is worth a push, which starts CI again.

    Doing so for every pull request after every merge would take a square number of pushes.
    """
    if not around.is_behind:
        return False
    # The target may have mended a red job.
    if around.conflicts or pull.kind != "single" or look.checks == "red":
        return True
    if around.rules is None:
        return around.is_next
    if around.rules.has_merge_queue:  # It tests the combination itself.
        return _was_refused(pull, look)
    # The one in front may be stuck.
    has_waited = queue.now - pull.changed_at >= MAX_WAIT_IN_LINE_SECONDS
    is_ready = not (_is_held_back(queue, pull, look) or _was_refused(pull, look))
    return around.is_next or (has_waited and is_ready)


def is_next(queue: Queue, pull: PullRequest, looks: Mapping[str, Look]) -> bool:
    """Return whether this is the oldest pull request for its target that nothing holds back.

    `looks` are by branch. Those that the forge has refused to merge come last.
    """
    line = [
        other
        for other in pulls.open_ones(queue)
        if other.route.target == pull.route.target
        and other.branch in looks
        and not _is_held_back(queue, other, looks[other.branch])
    ]
    line.sort(key=lambda other: _was_refused(other, looks[other.branch]))
    return bool(line) and line[0].branch == pull.branch


def _is_held_back(queue: Queue, pull: PullRequest, look: Look) -> bool:
    """Return whether a person, CI or unfinished work keeps the pull request from being merged."""
    if look.is_draft or authorship.is_held_by_title(pull, look):
        return True
    return bool(look.objections) or look.checks == "red" or repairs.is_under_way(queue, pull)


def _circumstances(look: Look) -> str:
    return f"{look.head} {look.checks} {look.approvals}"


def _was_refused(pull: PullRequest, look: Look) -> bool:
    """Return whether the forge has refused to merge the pull request as it stands now."""
    last = pull.last_merge
    return last is not None and last.circumstances == _circumstances(look)


def _merge(
    queue: Queue, pull: PullRequest, look: Look, around: Surroundings
) -> Merge | AwaitCi | None:
    """Return how to merge the pull request, or None if anything stands in the way."""
    rules = around.rules
    if rules is None:
        return None
    if _is_held_back(queue, pull, look) or is_draft(queue, pull) or look.checks == "pending":
        return None
    # Without a merge queue, the target would become a combination that nobody has checked.
    if look.head != pull.head or (around.is_behind and not rules.has_merge_queue):
        return None
    for task in pulls.tasks_of(queue, pull):
        if task.status == "cancelled" and task.proposal and task.proposal.commit:
            return None
    # CI starts on a push, and may start only once the pull request is no draft.
    if pull.ready_at is None or queue.now - max(pull.changed_at, pull.ready_at) < CI_GRACE_SECONDS:
        return AwaitCi()

    circumstances = _circumstances(look)
    method = None if rules.has_merge_queue else _method(pull, rules)
    last = pull.last_merge
    if last is None or last.circumstances != circumstances:
        return Merge(method, circumstances, was_refused=False)
    if last.is_final:  # A merge queue has thrown it out.
        return None
    return Merge(method, circumstances, was_refused=True)


def _method(pull: PullRequest, rules: Rules) -> MergeMethod:
    """Return the best merge method that is allowed. A list keeps a commit for each task."""
    preferred: tuple[MergeMethod, ...] = ("squash", "merge", "rebase")
    if pull.kind == "list":
        preferred = ("merge", "rebase", "squash")
    for method in preferred:
        if method in rules.merge_methods:
            return method
    return preferred[0]


def is_draft(queue: Queue, pull: PullRequest) -> bool:
    """Return whether this is a list's pull request, and its lists still have work to do."""
    if pull.kind != "list":
        return False
    own = pulls.tasks_of(queue, pull)
    lists = {_list_of(task) for task in own if task.id not in pull.repairs}
    # Whoever has taken a task out means to merge without it.
    dropped = {change.task for change in drops.unanswered(queue, pull)}
    others = (
        task for task in queue.tasks.values() if _list_of(task) in lists and task.id not in dropped
    )
    return any(_is_left_to_do(task) for task in (*own, *others))


def _list_of(task: Task) -> str | None:
    return task.source.file if task.source else None


def _is_left_to_do(task: Task) -> bool:
    """Return whether the task still needs an agent, and has not been set aside in its list."""
    is_set_aside = task.hold in (HeldByMark(), HeldByGoal()) and task.proposal is None
    return not (task.goal or task.awaits_merge or task.status in FINISHED or is_set_aside)


def record_merge_request(queue: Queue, branch: str, circumstances: str, was_accepted: bool) -> None:
    """Record that the forge was asked to merge, so that the same request is recognised later."""
    attempt = Try(circumstances, queue.now, was_accepted)
    queue.put_pull(replace(queue.ledger.pulls[branch], last_merge=attempt))


def after_look(pull: PullRequest, look: Look, now: float) -> PullRequest:
    """Return the pull request with what we keep of a look at it."""
    ready_at = pull.ready_at
    if look.is_draft:
        ready_at = None
    elif ready_at is None:
        ready_at = now
    return replace(pull, is_red=look.checks == "red", ready_at=ready_at)


def record_look(queue: Queue, branch: str, look: Look) -> None:
    queue.put_pull(after_look(queue.ledger.pulls[branch], look, queue.now))
