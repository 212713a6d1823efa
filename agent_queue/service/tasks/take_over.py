"""A person takes a task out of the inbox, to work on it by hand."""

from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.model.task import Conversation, Task
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import closing
from agent_queue.core.tasks.callers import OPERATOR
from agent_queue.core.views import Json
from agent_queue.service.project.caller import require_person
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import claim_task


def take(project: Project, task_id: int, lease: float | None, worktree: bool) -> Json:
    """Claim the task for the person who calls, and return its work and why it waited."""
    require_person(project, "take a task over")
    if lease is None:
        lease = claims.TAKEOVER_LEASE
    request = claim_task.new_request(project, OPERATOR, lease, task_id)
    view = claim_task.claim(project, request._replace(takes_over=True), worktree)
    return view | {"waited": _why_it_waited(project.store.read().get(task_id))}


def _why_it_waited(task: Task) -> Json | None:
    """Return what the inbox showed: a question with what led up to it, or a failure."""
    if task.takeover is None:
        return None
    standing = task.takeover.standing
    if isinstance(standing.hold, NeedsPerson):
        need = standing.hold
        context = closing.leading_up_to(task.result, need.text)
        return {"kind": need.kind, "text": need.text, "context": context}
    return {"kind": "failed", "text": standing.reason or "", "context": ""}


def conversation(project: Project, task_id: int) -> Conversation | None:
    """Return the last conversation of the task's agent, if that was held in this clone."""
    held = project.store.read().get(task_id).work.conversation
    if held and project.owns(held.clone):
        return held
    return None
