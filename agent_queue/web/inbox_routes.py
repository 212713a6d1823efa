"""The HTTP routes for a person's decisions."""

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.core.gate import records
from agent_queue.core.tasks import inbox, transitions
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import task_view
from agent_queue.service import transaction
from agent_queue.service.landing import approval
from agent_queue.service.tasks import undo_task
from agent_queue.web.plumbing import Call, route

REVERT_WAIT = 45


class Reply(Struct):
    id: int
    text: str
    question: str = ""  # that the page showed
    was: str | None = None  # the status that the page showed


class Approval(Struct):
    change: str  # that the page showed
    id: int = 0
    branch: str = ""


def reply(call: Call) -> Json:
    """Answer a task, provided that it still asks what the page showed."""
    given = call.read(Reply)
    if given.was:
        transitions.require_still(call.project.store.read().get(given.id), given.was)
    task = transaction.decide(
        call.project, inbox.reply_to_shown, given.id, given.text, given.question
    )
    return task_view(task)


def approve(call: Call) -> Json:
    """Approve a task or a branch, provided that its change is still what the page showed."""
    given = call.read(Approval)
    subject = given.id or given.branch
    records.require_shown(call.project.store.read(), subject, given.change)
    return approval.approve(call.project, [subject], wait=0)[0]


def reopen(call: Call) -> Json:
    """Queue a completed task again."""
    return task_view(undo_task.reopen(call.project, call.values["id"]))


def preview_revert(call: Call) -> Json:
    """Return what a revert would undo and hold, so that the page can ask first."""
    return undo_task.preview(call.project, call.values["id"])


def revert(call: Call) -> Json:
    """Undo a landed task if that still does what the page showed, and wait a while for it."""
    if "shown" in call.values and call.values["shown"] != preview_revert(call):
        message = "What the revert would do has changed, so nothing was reverted. Look again."
        raise QueueError("illegal_state", message, "look again")
    return undo_task.revert(call.project, call.values["id"], REVERT_WAIT)


ROUTES = [
    route("POST", "/api/tasks/{id:int}/reply", reply),
    route("POST", "/api/tasks/{id:int}/approve", approve),
    route("POST", "/api/branches/approve", approve),
    route("POST", "/api/tasks/{id:int}/reopen", reopen),
    route("GET", "/api/tasks/{id:int}/revert", preview_revert),
    route("POST", "/api/tasks/{id:int}/revert", revert),
]
