"""This module proposes the pull request that ticks the boxes of tasks merged one by one."""

import logging

from agent_queue.core import commit_messages
from agent_queue.core.landing import upkeep
from agent_queue.core.model.landing import LandingRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks.paths import is_outside
from agent_queue.git import objects
from agent_queue.git.command import Git
from agent_queue.git.objects import Entry
from agent_queue.service import transaction
from agent_queue.service.forge.descriptions import TICKS
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import ticks

log = logging.getLogger(__name__)


def propose(project: Project) -> None:
    """Make a commit that ticks the merged tasks in their lists, and ask for it to be landed."""
    queue = project.store.read()
    tasks = upkeep.ticks_to_propose(queue, project.settings.shared_files)
    if not tasks:
        return
    last = max(queue.ledger.pulls.values(), key=lambda pull: pull.changed_at, default=None)
    land = last.route.land if last else "pr"
    route = replace(routes.for_task(project, tasks[0]), land=land)
    git = project.repository.git
    tip = project.repository.tip(route)

    request = None
    if changes := _ticked_lists(git, queue, tip, tasks):
        message = commit_messages.by_template(project.settings.commit_message, TICKS)
        tree = objects.changed_tree(git, tip, changes)
        head = objects.write_commit(git, tree, [tip], message, signed=objects.wants_signing(git))
        request = LandingRequest(
            "", head, route, since=tip, delete_branch=True, clone=project.clone, awaited=False
        )
        log.info("Proposing ticks for %d tasks that were merged without them", len(tasks))
    transaction.decide(project, upkeep.request_ticks, queue.ledger.owed_ticks, request)


def _ticked_lists(git: Git, queue: Queue, tip: str, tasks: list[Task]) -> dict[str, Entry]:
    """Write each list at `tip` with these tasks ticked, and return the entries that changed."""
    lists = {name: own for name, own in ticks.by_file(tasks).items() if not is_outside(name)}
    if not lists:
        return {}
    changes = {}
    for name, entry in objects.entries(git, tip, lists).items():
        text = objects.read_text(git, name, entry.blob)
        content, _ = ticks.tick_text(queue, text.content, name, lists[name])
        if entry.is_file and content != text.content:
            blob = objects.write_text(git, name, text._replace(content=content))
            changes[name] = Entry(entry.mode, blob)
    return changes
