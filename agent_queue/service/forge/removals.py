"""This module notices which tasks people take out of a list's pull request before its merge."""

import logging

from agent_queue.core.forge import drops, pulls
from agent_queue.core.model.pull_request import Change
from agent_queue.service import transaction
from agent_queue.service.forge import kept_work, pull_branches
from agent_queue.service.forge.contents import Contents
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)


def examine(project: Project, branch: str) -> None:
    """Record which tasks' work the branch has lost, and which it has got back."""
    # The queue is read before the branch, so that work which we push meanwhile does not seem lost.
    queue = project.store.read()
    pull = queue.ledger.pulls[branch]
    route = pulls.to_branch(routes.through_our_remote(project, pull.route), pull)
    contents = Contents(project, pull, pull_branches.tip(project, route))

    take_back(contents)
    gone = {}
    for change in drops.at_stake(queue, pull):
        span = contents.span_of(change.part)
        if span and _is_out(contents, change, span):
            log.info("Someone has taken the work of task %d out of %s", change.task, pull.url)
            gone[change] = kept_work.keep(project, pull, queue.get(change.task), *span)
    transaction.decide(project, drops.record_drops, branch, contents.head, gone)


def take_back(contents: Contents) -> None:
    """Record which of the dropped tasks have their work in the pull request again."""
    project = contents.project
    back = []
    for change in drops.unanswered(project.store.read(), contents.pull):
        span = contents.span_of(change.part)
        if span and not _is_out(contents, change, span):
            log.info("The work of task %d is back in %s", change.task, contents.pull.url)
            back.append(change)
    if back:
        transaction.decide(project, drops.record_returns, contents.pull.branch, back)


def _is_out(contents: Contents, change: Change, span: tuple[str, str]) -> bool:
    base, commit = span
    task = contents.project.store.read().get(change.task)
    return contents.lacks(base, commit) or contents.has_undone(task, commit, contents.head)
