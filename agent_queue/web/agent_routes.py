"""The HTTP routes for agents that have only curl."""

import shlex
from pathlib import Path
from typing import Literal

from msgspec import Struct

from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.model.task import Wording
from agent_queue.core.parse import parse_duration
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import callers, editing, lifecycle
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.text import one_line, printable
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import waiting_view
from agent_queue.service import transaction
from agent_queue.service.project.workspace import Workspace
from agent_queue.service.submit import task_guards
from agent_queue.service.tasks import claim_task, complete_task, land_task, queries, set_status
from agent_queue.web.plumbing import Call, route

MAX_WAIT = 600
LANDING_WAIT = 45

_INSTRUCTIONS = """\
You are one of several agents working through a shared task queue. Repeat:

1. Claim a task. The answer has its ID and CLAIM. \
Stop at "No tasks available." unless it says to ask again.
   To change code, add &worktree=1 and edit only in the folder that it names.
   {curl} '{url}/task?agent=YOUR_NAME&wait=60'
2. Do it, then save your result. \
With a worktree this also checks and merges; on "queued", send it again.
   If its code needed no change, begin the message with "NO CHANGE:".
   {curl} {url}/save -d task_id=ID -d claim=CLAIM --data-urlencode 'message=YOUR_RESULT'

In long work without a worktree, renew your claim every few minutes:
   {curl} {url}/heartbeat -d task_id=ID -d claim=CLAIM
If a person must decide something (add -d blocked=1 if it can be done only in part), \
then claim another:
   {curl} {url}/ask -d task_id=ID -d claim=CLAIM --data-urlencode 'message=QUESTION'
If it cannot be done:
   {curl} {url}/fail -d task_id=ID -d claim=CLAIM --data-urlencode 'message=WHY'
To add a task that follows yours and receives its result:
   {curl} {url}/create -d parent_task_id=ID --data-urlencode 'instructions=WHAT_TO_DO'
"""


class Asking(Struct):
    agent: str = "http"
    wait: str = "0"
    worktree: bool = False


class Creating(Struct):
    instructions: str
    parent_task_id: int | None = None


class Reporting(Struct):
    task_id: int
    message: str | None = None
    claim: str | None = None
    blocked: bool = False

    def caller(self, call: Call) -> Caller:
        """Return who reports on the task. A worker's token never counts as the operator."""
        if call.is_worker:
            return callers.worker(call.project.store.read().get(self.task_id), self.claim)
        return claim_task.remote_caller(call.project, self.task_id, self.claim)


class Moving(Struct):
    task_id: int
    status: Literal["NOT_PICKED", "IN_PROGRESS", "COMPLETE"]
    claim: str | None = None


class Workdir(Struct):
    workdir: str = ""


def instructions(call: Call) -> str:
    """Return the instructions for an agent, with curl commands that hold the workers' token."""
    header = shlex.quote(f"Authorization: Bearer {call.token}")
    return _INSTRUCTIONS.format(curl=f"curl -s -H {header}", url=call.url)


def next_task(call: Call) -> str:
    """Claim a task and return it as plain text, or say that there is none."""
    asking = call.read(Asking)
    request = claim_task.new_request(call.project, asking.agent)
    wait = min(parse_duration(asking.wait), MAX_WAIT)
    try:
        task = claim_task.claim(call.project, request, asking.worktree, wait, call.cancelled)
    except QueueError as error:
        if error.code not in claims.NOTHING_TO_CLAIM:
            raise
        if error.code == "no_items":
            return "No tasks available."
        return f"No tasks available.\n{error.message} Ask again."
    return _task_text(task, task.get("worktree") or workdir(call)["workdir"])


def _task_text(task: Json, folder: str | None) -> str:
    """Return a claimed task as an agent reads it: its id, claim and folder, and then its brief."""
    lines = [f"AVAILABLE TASK ID: {task['id']}", f"CLAIM: {task['token']}"]
    if folder:
        lines.append(f"WORKDIR: {folder}")

    wording = task["description"]
    begins_with_title = " ".join(wording.split()).startswith(task["title"].removesuffix("…"))
    if not begins_with_title:
        wording = f"{task['title']}\n{wording}".strip()
    sections = {
        "INSTRUCTIONS": wording,
        "GUARDED FILES THAT YOU MAY CHANGE": ", ".join(task["may_change"]),
        "RESULTS OF EARLIER TASKS": task.get("earlier_results") or task.get("baton"),
        "SINCE IT WAS WRITTEN": "\n".join(task.get("notes", ())),
        "LAST FAILURE": task.get("last_failure"),
    }
    lines += [f"\n{name}:\n{text}" for name, text in sections.items() if text]
    return printable("\n".join(lines)) + "\n"


def create(call: Call) -> Json:
    """Add a task, whose title is the first line of its instructions. It follows its parent."""
    wanted = call.read(Creating)
    text = wanted.instructions.strip()
    title = one_line(text.partition("\n")[0])
    after = (wanted.parent_task_id,) if wanted.parent_task_id else ()
    fields = Wording(title=title, description="" if text == title else text, depends_on=after)
    task = transaction.decide(call.project, editing.add, **fields)
    return {"success": True, "task_id": task.id}


def save(call: Call) -> Json:
    """Finish a task: land its worktree if it has one, or else complete it with the message."""
    report = call.read(Reporting)
    project = call.project
    task = project.store.read().get(report.task_id)
    if Workspace.of_worker(project, task):
        outcome = land_task.done(
            project, task.id, report.caller(call), report.message, LANDING_WAIT, call.cancelled
        )
    else:
        task = complete_task.complete(project, task.id, report.caller(call), report.message)
        outcome = waiting_view(task) if task.needs else {"status": task.status}
    return {"success": outcome["status"] in ("merged", "completed"), "task_id": task.id} | outcome


def ask(call: Call) -> Json:
    """Leave a task for a person, with the agent's question or with what blocks it."""
    report = call.read(Reporting)
    need = NeedsPerson("help" if report.blocked else "answer", report.message or "")
    task = task_guards.ask(call.project, report.task_id, report.caller(call), need)
    return {"success": True} | waiting_view(task)


def heartbeat(call: Call) -> Json:
    """Renew the lease of the caller's claim."""
    report = call.read(Reporting)
    transaction.decide(call.project, claims.heartbeat, report.task_id, report.caller(call))
    return {"success": True}


def fail(call: Call) -> Json:
    """Mark the caller's task as failed, with the message as its reason."""
    report = call.read(Reporting)
    set_status.move(call.project, report.task_id, "failed", report.caller(call), report.message)
    return {"success": True}


def update_status(call: Call) -> Json:
    """Claim a task, give it back or complete it, as the status that was sent asks."""
    move = call.read(Moving)
    project = call.project
    if move.status == "IN_PROGRESS":
        request = claim_task.new_request(project, call.read(Asking).agent, task_id=move.task_id)
        return {"success": True, "claim": claim_task.claim(project, request)["token"]}
    status = "pending" if move.status == "NOT_PICKED" else "completed"
    caller = call.read(Reporting).caller(call) if call.is_worker else Caller(move.claim)
    set_status.move(project, move.task_id, status, caller)
    return {"success": True}


def delete(call: Call) -> Json:
    """Hide a task. A worker must be entitled to it, while a person may hide any."""
    report = call.read(Reporting)
    caller = report.caller(call) if call.is_worker else Caller()
    transaction.decide(call.project, lifecycle.hide, report.task_id, caller)
    return {"success": True}


def workdir(call: Call) -> Json:
    """Return the folder for agents without a worktree: the one that was set, or the repository."""
    folder = call.project.store.read().ledger.workdir
    if folder:
        return {"workdir": folder}
    return {"workdir": str(call.project.root) if call.project.main else None}


def set_workdir(call: Call) -> Json:
    """Set the folder for agents without a worktree. An empty one brings back the default."""
    folder = call.read(Workdir).workdir
    if folder and not (Path(folder).is_absolute() and Path(folder).is_dir()):
        raise usage(f"{folder!r} is not the full path of a folder.", "send another workdir")
    transaction.decide(call.project, editing.set_workdir, folder or None)
    return {"success": True} | workdir(call)


ROUTES = [
    route("GET", "/instructions", instructions),
    route("GET", "/task", next_task),
    route("POST", "/create", create),
    route("POST", "/save", save),
    route("POST", "/heartbeat", heartbeat),
    route("POST", "/ask", ask),
    route("POST", "/fail", fail),
    route("POST", "/update-status", update_status),
    route("POST", "/delete", delete),
    route("GET", "/api/tasks", lambda call: queries.listed(call.project)),
    route("GET", "/api/workdir", workdir),
    route("POST", "/set-workdir", set_workdir),
]
