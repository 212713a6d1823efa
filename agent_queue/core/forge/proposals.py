"""This module tracks work that has reached a pull request, and now waits for its merge."""

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.model.landing import LandingRequest, Merged
from agent_queue.core.model.pull_request import Change, Proposal, PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import closing, completion, steering
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.transitions import transition
from agent_queue.core.text import digest, tail_of

WAITS = "pull_request"


def wording(task: Task) -> str:
    """Return a digest of what the task asks, to tell at the merge whether it was reworded."""
    return digest(steering.meaning(task))


def record_push(queue: Queue, request: LandingRequest, merged: Merged) -> None:
    """Record that work was pushed to its pull request, and let its task wait for the merge."""
    assert merged.pull is not None
    pull = queue.ledger.pulls[merged.pull]
    # Work may have been taken out only if someone else has pushed in between, or by a repair.
    follows_on = pull.state == "reserved" or merged.base == pull.examined
    if merged.base and follows_on and request.task not in pull.repairs:
        pull = replace(pull, examined=merged.commit)
    pull = replace(
        pull,
        state="open",
        changed_at=queue.now,
        route=replace(pull.route, confined=pull.route.confined or request.route.confined),
        has_branches=pull.has_branches or not (request.task or request.is_update),
    )
    if merged.base:  # Without a base, someone else pushed it.
        pull = replace(pull, head=merged.commit, is_red=False)
    if request.reverts:
        change = Change(request.reverts, Proposal(pull.branch, None, merged.base, merged.commit))
        changes = (*pull.revert_changes, change)
        pull = replace(pull, reverts=(*pull.reverts, request.reverts), revert_changes=changes)
    queue.put_pull(pull)

    if request.task:
        landed_from = request.head if request.delete_branch else None
        part = Proposal(
            pull.branch, base=merged.base, commit=merged.commit, landed_from=landed_from
        )
        wait_for_merge(queue, request.task, pull, part, request.result)


def record_ticks(queue: Queue, branch: str, task_ids: tuple[int, ...]) -> None:
    """Record that the pull request ticks these tasks' boxes in their lists."""
    pull = queue.ledger.pulls[branch]
    queue.put_pull(replace(pull, ticked=(*pull.ticked, *task_ids)))


def wait_for_merge(
    queue: Queue, task_id: int, pull: PullRequest, part: Proposal, result: str | None
) -> Task:
    """End the task's claim, and leave it `merging` until its pull request is merged."""
    agent = queue.get(task_id).agent
    transition(queue, task_id, "pending", despite_goals=True)  # This ends its claim.
    reason = "it waits for its pull request to be merged"
    task = transition(queue, task_id, "merging", reason=reason)
    queue.log("proposed", task_id, agent, pull.url or pull.branch)

    proposal = replace(
        part,
        url=pull.url,
        wording=wording(task),
        waits=True,
        carries_dependants=pull.kind == "list",
    )
    work = Work(
        clone=task.work.clone,
        message=task.work.message,
        account=task.work.account,
        confined=task.work.confined,
        conversation=task.work.conversation,
    )
    earlier = closing.unless_it_asks(task.result)
    result = tail_of(result, completion.MAX_RESULT_BYTES) if result else earlier
    return queue.change(
        task_id, proposal=proposal, result=result, failure=None, delay=None, work=work
    )


def complete_unchanged(queue: Queue, task_id: int, caller: Caller, result: str | None) -> Task:
    """Complete a task whose agent found nothing to do.

    If the agent looked at a pull request, that holds only once it is merged, so the task waits.
    """
    task = queue.get(task_id)
    pull = seen_by(queue, task)
    if pull is None:
        return completion.complete(queue, task_id, caller, result)
    authorise(task, caller)
    if task.proposal and task.proposal.pull == pull.branch:
        return wait_for_merge(queue, task_id, pull, task.proposal, result)
    return wait_for_merge(queue, task_id, pull, Proposal(pull.branch), result)


def seen_by(queue: Queue, task: Task) -> PullRequest | None:
    """Return the open pull request on which the task's agent starts: its own, or else a list's."""
    open_pulls = pulls.open_ones(queue)
    for pull in open_pulls:
        if task.proposal and task.proposal.pull == pull.branch:
            return pull
    for pull in open_pulls:
        if pull.kind == "list":
            return pull
    return None


def require_not_waiting(task: Task) -> None:
    """Raise if the task only waits for its pull request to be merged."""
    if task.proposal and task.awaits_merge:
        where = task.proposal.url or task.proposal.pull
        raise QueueError(
            WAITS, f"Task {task.id} completes when {where} is merged.", "claim another task"
        )
