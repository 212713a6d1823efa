"""Work that has reached a pull request, and now waits for its merge."""

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.model.landing import LandingRequest, Merged
from agent_queue.core.model.pull_request import Proposal, PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, steering
from agent_queue.core.tasks.callers import Caller, authorise
from agent_queue.core.tasks.transitions import transition
from agent_queue.core.text import digest, tail_of

WAITS = "pull_request"


def wording(task: Task) -> str:
    return digest(steering.meaning(task))


def record_push(queue: Queue, request: LandingRequest, merged: Merged) -> None:
    assert merged.pull is not None
    pull = queue.ledger.pulls[merged.pull]
    pull = replace(
        pull,
        state="open",
        changed_at=queue.now,
        head=merged.commit if merged.base else pull.head,  # without a base, someone else pushed it
        route=replace(pull.route, confined=pull.route.confined or request.route.confined),
        has_branches=pull.has_branches or not (request.task or request.is_update),
        reverts=(*pull.reverts, request.reverts) if request.reverts else pull.reverts,
    )
    queue.put_pull(pull)
    if request.task:
        landed_from = request.head if request.delete_branch else None
        part = Proposal(
            pull.branch, base=merged.base, commit=merged.commit, landed_from=landed_from
        )
        wait_for_merge(queue, request.task, pull, part, request.result)


def record_ticks(queue: Queue, branch: str, task_ids: tuple[int, ...]) -> None:
    pull = queue.ledger.pulls[branch]
    queue.put_pull(replace(pull, ticked=(*pull.ticked, *task_ids)))


def wait_for_merge(
    queue: Queue, task_id: int, pull: PullRequest, part: Proposal, result: str | None
) -> Task:
    agent = queue.get(task_id).agent
    transition(queue, task_id, "pending", despite_goals=True)  # which ends its claim
    task = transition(
        queue, task_id, "merging", reason="it waits for its pull request to be merged"
    )
    queue.log("proposed", task_id, agent, pull.url or pull.branch)
    return queue.change(
        task_id,
        proposal=replace(
            part,
            url=pull.url,
            wording=wording(task),
            waits=True,
            carries_dependants=pull.kind == "list",
        ),
        result=tail_of(result, completion.MAX_RESULT_BYTES) if result else task.result,
        failure=None,
        delay=None,
        work=Work(
            clone=task.work.clone,
            message=task.work.message,
            confined=task.work.confined,
            conversation=task.work.conversation,
        ),
    )


def complete_unchanged(queue: Queue, task_id: int, caller: Caller, result: str | None) -> Task:
    """Its agent found nothing to do. If it looked at a pull request, that holds only once this is merged."""
    task = queue.get(task_id)
    pull = seen_by(queue, task)
    if pull is None:
        return completion.complete(queue, task_id, caller, result)
    authorise(task, caller)
    earlier = task.proposal if task.proposal and task.proposal.pull == pull.branch else None
    return wait_for_merge(queue, task_id, pull, earlier or Proposal(pull.branch), result)


def seen_by(queue: Queue, task: Task) -> PullRequest | None:
    """The open pull request on which the task's agent starts."""
    own = (
        pull
        for pull in pulls.open_ones(queue)
        if task.proposal and task.proposal.pull == pull.branch
    )
    lists = (pull for pull in pulls.open_ones(queue) if pull.kind == "list")
    return next(own, None) or next(lists, None)


def require_not_waiting(task: Task) -> None:
    if task.proposal and task.awaits_merge:
        where = task.proposal.url or task.proposal.pull
        raise QueueError(
            WAITS, f"Task {task.id} completes when {where} is merged.", "claim another task"
        )
