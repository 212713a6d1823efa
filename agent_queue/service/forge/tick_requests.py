"""The pull request that ticks the boxes of tasks which were merged one by one."""

from agent_queue.core import commit_messages
from agent_queue.core.landing import upkeep
from agent_queue.core.model.landing import LandingRequest
from agent_queue.core.model.record import replace
from agent_queue.core.tasks.paths import is_outside
from agent_queue.git import objects
from agent_queue.git.objects import Entry
from agent_queue.service import transaction
from agent_queue.service.forge.descriptions import TICKS
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import ticks


def propose(project: Project) -> None:
    queue = project.store.read()
    tasks = upkeep.ticks_to_propose(queue, project.settings.shared_files)
    if not tasks:
        return
    last = max(queue.ledger.pulls.values(), key=lambda pull: pull.changed_at, default=None)
    route = replace(routes.for_task(project, tasks[0]), land=last.route.land if last else "pr")
    git, tip = project.repository.git, project.repository.tip(route)
    lists = {name: own for name, own in ticks.by_file(tasks).items() if not is_outside(name)}
    changes = {}
    for name, entry in (objects.entries(git, tip, lists) if lists else {}).items():
        text = objects.read_text(git, name, entry.blob)
        content, _ = ticks.tick_text(queue, text.content, name, lists[name])
        if entry.is_file and content != text.content:
            changes[name] = Entry(
                entry.mode, objects.write_text(git, name, text._replace(content=content))
            )
    wanted = None
    if changes:
        message = commit_messages.by_template(project.settings.commit_message, TICKS)
        tree = objects.changed_tree(git, tip, changes)
        head = objects.write_commit(git, tree, [tip], message, signed=objects.wants_signing(git))
        wanted = LandingRequest(
            "", head, route, since=tip, delete_branch=True, clone=project.clone, awaited=False
        )
    transaction.decide(project, upkeep.request_ticks, queue.ledger.owed_ticks, wanted)
