"""What to do about an open pull request, given what the forge says of it."""

from typing import NamedTuple

from agent_queue.core.forge import pulls, repairs
from agent_queue.core.forge.facts import Look, MergeMethod, Rules
from agent_queue.core.model.pull_request import PullRequest, Try
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import FINISHED, HeldByGoal, HeldByMark
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue

CI_GRACE_SECONDS = 30  # for which a commit without any status may yet get one
UPDATE_RETRY_SECONDS = 300


class Surroundings(NamedTuple):
    target_tip: str
    is_behind: bool
    rules: Rules | None  # None unless we may merge
    may_ask_about_jobs: bool  # not while it is known that none of the red ones is its own


class Withdraw(NamedTuple):
    pass


class AnswerReviews(NamedTuple):
    pass


class AnswerCi(NamedTuple):
    pass


class Update(NamedTuple):
    """Merge the target in, if need be, and check the result."""

    attempt: Try


class Merge(NamedTuple):
    method: MergeMethod | None  # None for the merge queue
    circumstances: str
    was_refused: bool


class AwaitCi(NamedTuple):
    pass


Step = Withdraw | AnswerReviews | AnswerCi | Update | Merge | AwaitCi


def decide(queue: Queue, pull: PullRequest, look: Look, around: Surroundings) -> Step | None:
    if _is_unwanted(queue, pull):
        return Withdraw()
    if repairs.is_under_way(queue, pull) or look.is_in_merge_queue:
        return None
    if set(look.objections) - set(pull.answered_reviews):
        return AnswerReviews()
    if look.checks == "red" and look.head != pull.answered_head and around.may_ask_about_jobs:
        return AnswerCi()
    if any(each.request.pull == pull.branch for each in queue.open_landings()):
        return None
    merge = _merge(queue, pull, look, around)
    if isinstance(merge, Merge) and not merge.was_refused:
        return merge
    return _update(queue, pull, look, around) or merge


def _is_unwanted(queue: Queue, pull: PullRequest) -> bool:
    if isinstance(pull.subject, int):
        return queue.get(pull.subject).status in FINISHED
    own = [task for task in pulls.tasks_of(queue, pull) if task.id not in pull.repairs]
    return bool(own) and not pull.has_branches and all(task.status == "cancelled" for task in own)


def _update(queue: Queue, pull: PullRequest, look: Look, around: Surroundings) -> Update | None:
    if look.head == pull.head and not around.is_behind:
        return None
    attempt, last = Try(f"{look.head} {around.target_tip}", queue.now), pull.last_update
    if last and last.circumstances == attempt.circumstances:
        return (
            None if last.is_final or queue.now - last.at < UPDATE_RETRY_SECONDS else Update(attempt)
        )
    return Update(attempt)


def _merge(
    queue: Queue, pull: PullRequest, look: Look, around: Surroundings
) -> Merge | AwaitCi | None:
    rules = around.rules
    if (
        rules is None
        or look.is_draft
        or is_draft(queue, pull)
        or look.objections
        or look.checks in ("red", "pending")
    ):
        return None
    # Without a merge queue, the target would become a combination that nobody has checked.
    if look.head != pull.head or (around.is_behind and not rules.has_merge_queue):
        return None
    if any(
        task.status == "cancelled" and task.proposal and task.proposal.commit
        for task in pulls.tasks_of(queue, pull)
    ):
        return None
    if look.checks == "none" and queue.now - pull.changed_at < CI_GRACE_SECONDS:
        return AwaitCi()
    circumstances, last = f"{look.head} {look.checks} {look.approvals}", pull.last_merge
    is_repeated = last is not None and last.circumstances == circumstances
    if is_repeated and last and last.is_final:  # a merge queue has thrown it out
        return None
    return Merge(
        None if rules.has_merge_queue else _method(pull, rules), circumstances, is_repeated
    )


def _method(pull: PullRequest, rules: Rules) -> MergeMethod:
    """A list keeps its commit for each task, where the repository allows that."""
    liked: tuple[MergeMethod, ...] = (
        ("merge", "rebase", "squash") if pull.kind == "list" else ("squash", "merge", "rebase")
    )
    return next((method for method in liked if method in rules.merge_methods), liked[0])


def is_draft(queue: Queue, pull: PullRequest) -> bool:
    """A list's is, until nothing of its lists is left to do."""
    if pull.kind != "list":
        return False
    own = pulls.tasks_of(queue, pull)
    lists = {_list_of(task) for task in own if task.id not in pull.repairs}
    others = (task for task in queue.tasks.values() if _list_of(task) in lists)
    return any(_is_left_to_do(task) for task in (*own, *others))


def _list_of(task: Task) -> str | None:
    return task.source.file if task.source else None


def _is_left_to_do(task: Task) -> bool:
    is_set_aside = task.hold in (HeldByMark(), HeldByGoal()) and task.proposal is None
    return not (task.goal or task.awaits_merge or task.status in FINISHED or is_set_aside)


def record_merge_request(queue: Queue, branch: str, circumstances: str, was_accepted: bool) -> None:
    queue.put_pull(
        replace(queue.ledger.pulls[branch], last_merge=Try(circumstances, queue.now, was_accepted))
    )
