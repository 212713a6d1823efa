"""One pass of the orchestrator."""

from agent_queue.core.errors import QueueError
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims, orchestrator
from agent_queue.core.scheduling.orchestrator import Action
from agent_queue.core.views import Json
from agent_queue.service import transaction
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.tasklists import list_sync
from agent_queue.service.tasks import claim_task
from agent_queue.service.worktrees import cleaning


def sync_changed_files(project: Project, draft: Queue | None = None) -> list[Action]:
    """Sync each task file that has changed, and return an action for each task that it affects.

    With a `draft`, only that snapshot changes.
    """
    actions = []
    for reading in list_sync.changed_files(project, draft or project.store.read()):
        try:
            results, _ = list_sync.sync_readings(project, [reading], draft)
        except QueueError as error:
            project.notify_once(f"Not synced: {error.message}")
            continue

        for task_id in results[0].added:
            actions.append(Action("sync", task_id, f"it is new in {reading.name}"))
        for task_id, why in results[0].changes:
            actions.append(Action("sync", task_id, f"{why} in {reading.name}"))
    return actions


def orchestrate(project: Project, dry_run: bool) -> Json:
    """Sync the task files, apply the orchestrator's rules and tidy up. Report each action."""
    snapshot = project.store.read()
    seen = claim_task.look_at_worktrees(project, snapshot)
    max_attempts = project.settings.max_attempts

    def decision(queue: Queue) -> list[Action]:
        claims.observe(queue, seen)
        return orchestrator.decide(queue, max_attempts)

    if dry_run:
        actions = sync_changed_files(project, snapshot)
        actions += decision(snapshot)
    else:
        actions = sync_changed_files(project)
        actions += transaction.decide(project, decision)

    if project.main and not dry_run:
        detached_processes.help_other_clones(project)
        cleaning.gather(project)
        cleaning.sweep(project)
        work_exchange.catch_up(project)

    return {
        "project": project.name,
        "dry_run": dry_run,
        "actions": [action._asdict() for action in actions],
    }
