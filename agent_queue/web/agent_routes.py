"""For agents that have only curl."""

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

1. Claim a task. The answer has its ID and CLAIM. Stop at "No tasks available." unless it says to ask again.
   To change code, add &worktree=1 and edit only in the folder that it names.
   {curl} '{url}/task?agent=YOUR_NAME&wait=60'
2. Do it, then save your result. With a worktree this also checks and merges; on "queued", send it again.
   If its code needed no change, begin the message with "NO CHANGE:".
   {curl} {url}/save -d task_id=ID -d claim=CLAIM --data-urlencode 'message=YOUR_RESULT'

In long work without a worktree, renew your claim every few minutes:
   {curl} {url}/heartbeat -d task_id=ID -d claim=CLAIM
If a person must decide something (add -d blocked=1 if it can be done only in part), then claim another:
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
    return _INSTRUCTIONS.format(
        curl=f"curl -s -H {shlex.quote(f'Authorization: Bearer {call.token}')}", url=call.url
    )


def next_task(call: Call) -> str:
    asking = call.read(Asking)
    request, wait = (
        claim_task.new_request(call.project, asking.agent),
        min(parse_duration(asking.wait), MAX_WAIT),
    )
    try:
        task = claim_task.claim(call.project, request, asking.worktree, wait, call.cancelled)
    except QueueError as error:
        if error.code not in claims.NOTHING_TO_CLAIM:
            raise
        return "No tasks available." + (
            "" if error.code == "no_items" else f"\n{error.message} Ask again."
        )
    head = [f"AVAILABLE TASK ID: {task['id']}", f"CLAIM: {task['token']}"]
    head += (
        [f"WORKDIR: {folder}"]
        if (folder := task.get("worktree") or workdir(call)["workdir"])
        else []
    )
    said_twice = " ".join(task["description"].split()).startswith(task["title"].removesuffix("…"))
    sections = {
        "INSTRUCTIONS": task["description"]
        if said_twice
        else f"{task['title']}\n{task['description']}".strip(),
        "GUARDED FILES THAT YOU MAY CHANGE": ", ".join(task["may_change"]),
        "RESULTS OF EARLIER TASKS": task.get("earlier_results") or task.get("baton"),
        "SINCE IT WAS WRITTEN": "\n".join(task.get("notes", ())),
        "LAST FAILURE": task.get("last_failure"),
    }
    return (
        printable(
            "\n".join(head + [f"\n{name}:\n{text}" for name, text in sections.items() if text])
        )
        + "\n"
    )


def create(call: Call) -> Json:
    wanted = call.read(Creating)
    text = wanted.instructions.strip()
    title = one_line(text.partition("\n")[0])
    after = (wanted.parent_task_id,) if wanted.parent_task_id else ()
    fields = Wording(title=title, description="" if text == title else text, depends_on=after)
    return {"success": True, "task_id": transaction.decide(call.project, editing.add, **fields).id}


def save(call: Call) -> Json:
    report, project = call.read(Reporting), call.project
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
    report = call.read(Reporting)
    need = NeedsPerson("help" if report.blocked else "answer", report.message or "")
    return {"success": True} | waiting_view(
        task_guards.ask(call.project, report.task_id, report.caller(call), need)
    )


def heartbeat(call: Call) -> Json:
    report = call.read(Reporting)
    return {
        "success": bool(
            transaction.decide(call.project, claims.heartbeat, report.task_id, report.caller(call))
        )
    }


def fail(call: Call) -> Json:
    report = call.read(Reporting)
    return {
        "success": bool(
            set_status.move(
                call.project, report.task_id, "failed", report.caller(call), report.message
            )
        )
    }


def update_status(call: Call) -> Json:
    move, project = call.read(Moving), call.project
    if move.status == "IN_PROGRESS":
        request = claim_task.new_request(project, call.read(Asking).agent, task_id=move.task_id)
        return {"success": True, "claim": claim_task.claim(project, request)["token"]}
    status = "pending" if move.status == "NOT_PICKED" else "completed"
    caller = call.read(Reporting).caller(call) if call.is_worker else Caller(move.claim)
    return {"success": bool(set_status.move(project, move.task_id, status, caller))}


def delete(call: Call) -> Json:
    report = call.read(Reporting)
    caller = report.caller(call) if call.is_worker else Caller()
    return {
        "success": bool(transaction.decide(call.project, lifecycle.hide, report.task_id, caller))
    }


def workdir(call: Call) -> Json:
    return {
        "workdir": call.project.store.read().ledger.workdir
        or (call.project.main and str(call.project.root))
    }


def set_workdir(call: Call) -> Json:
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
