"""This module follows people who take a task out of a list's open pull request, or put it back."""

from collections.abc import Collection, Mapping

from agent_queue.core.forge import endings, proposals, pulls
from agent_queue.core.model.pull_request import Change, PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Work
from agent_queue.core.queue import Queue


def at_stake(queue: Queue, pull: PullRequest) -> list[Change]:
    """Return the work that others build on, and that people could take out.

    A repair is left to the merge, since nothing depends on it.
    """
    return [
        Change(task.id, task.proposal)
        for task in endings.with_commits(queue, pull)
        if task.proposal and task.is_on_list_branch and task.id not in pull.repairs
    ]


def unanswered(queue: Queue, pull: PullRequest) -> list[Change]:
    """Return the dropped work whose tasks still wait in the inbox."""
    waiting = {task.id for task in queue.tasks.values() if task.needs and not task.proposal}
    return [change for change in pull.dropped if change.task in waiting]


def record_drops(queue: Queue, branch: str, head: str, gone: Mapping[Change, Work]) -> None:
    """Put the tasks whose work `head` lacks in the inbox, and stop those that counted on it."""
    pull = queue.ledger.pulls[branch]
    if pull.state != "open":
        return
    dropped = [change for change in at_stake(queue, pull) if change in gone]
    ids = {change.task for change in dropped}
    earlier = [change for change in pull.dropped if change.task not in ids]
    queue.put_pull(replace(pull, examined=head, dropped=(*earlier, *dropped)))
    if not dropped:
        return

    for change in dropped:
        why = f"someone has taken its work out of {pull.url}"
        endings.hold_as_undone(queue, queue.get(change.task), gone[change], why)
    # An agent that found nothing to change may have found the work that is now gone.
    for task in pulls.tasks_of(queue, pull):
        is_unchanged = task.awaits_merge and task.proposal and not task.proposal.commit
        if is_unchanged and task.id not in pull.repairs:
            endings.send_back(queue, task.id, "work was taken out of its pull request")
            queue.change(task.id, proposal=None)
    endings.stop_what_stood_on_it(queue)


def record_returns(queue: Queue, branch: str, back: Collection[Change]) -> None:
    """Let the tasks whose work has been put back wait for the merge again."""
    pull = queue.ledger.pulls[branch]
    if pull.state != "open":
        return
    for change in unanswered(queue, pull):
        if change in back:
            task = proposals.wait_for_merge(queue, change.task, pull, change.part, None)
            source = task.source and replace(task.source, unticked=False)
            queue.change(task.id, proposal=change.part, source=source)
    dropped = tuple(change for change in pull.dropped if change not in back)
    queue.put_pull(replace(pull, dropped=dropped))
