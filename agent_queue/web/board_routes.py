"""What the board's own pages call. The person at the board is the operator."""

import msgspec
from msgspec import Struct

from agent_queue.core import breakers
from agent_queue.core.errors import usage
from agent_queue.core.model.task import Task, Wording
from agent_queue.core.parse import parse_duration, parse_priority
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import editing, graph, lifecycle, steering, transitions
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.views import Json, cards, inbox, report_outline, report_text
from agent_queue.core.views.tasks import task_view
from agent_queue.service import transaction
from agent_queue.service.tasks import board, breaker_control, complete_task, morning, set_status
from agent_queue.web.plumbing import Call, route

_LISTED_IDS = 20


class Fields(Struct):
    title: str | None = None
    description: str | None = None
    tags: tuple[str, ...] | None = None
    files: tuple[str, ...] | None = None
    depends_on: tuple[int, ...] | None = None
    priority_level: int | None = None


class Steer(Struct):
    id: int = 0
    status: str = ""
    was: str | None = None  # the status that the page showed
    before: int | None = None
    after: int | None = None
    agent: str = ""
    force: bool = False  # The person has been shown what has not landed, and completes it anyway.


class Query(Struct):
    id: int = 0
    branch: str = ""
    path: str | None = None
    after: str = "{}"
    name: str = ""  # of a log
    before: int = 0
    words: str = ""
    since: str = ""


def _wording(call: Call) -> Wording:
    """Return the fields of a task that the request gives. The others are left out."""
    given = call.read(Fields)
    wording = Wording()
    if given.title is not None:
        wording["title"] = given.title
    if given.description is not None:
        wording["description"] = given.description
    if given.tags is not None:
        wording["tags"] = given.tags
    if given.files is not None:
        wording["files"] = given.files
    if given.depends_on is not None:
        wording["depends_on"] = given.depends_on
    if given.priority_level is not None:
        wording["priority_level"] = parse_priority(given.priority_level)
    return wording


def create(call: Call) -> Json:
    """Add a task from the board's editor."""
    wording = _wording(call)
    wording.setdefault("title", "")
    return task_view(transaction.decide(call.project, editing.add, **wording))


def steer(call: Call) -> Json:
    """Change a task's status, place, agent or wording, whichever the request gives.

    If the page showed a status that the task no longer has, the change is refused.
    """
    wish = call.read(Steer)
    project = call.project
    task: Task
    if wish.was:
        transitions.require_still(project.store.read().get(wish.id), wish.was)
    if wish.status == "deleted":
        task = transaction.decide(project, lifecycle.hide, wish.id, Caller())
    elif wish.status == "completed":
        task = complete_task.complete(project, wish.id, Caller(), force=wish.force)
    elif wish.status:
        reason = "marked on the board" if wish.status == "failed" else None
        task = set_status.move(project, wish.id, wish.status, Caller(), reason)
    elif wish.before or wish.after:
        task = transaction.decide(project, ranking.move_as_shown, wish.id, wish.before, wish.after)
    elif "agent" in call.values:
        task = transaction.decide(project, editing.assign, wish.id, wish.agent.strip() or None)
    else:
        task = transaction.decide(project, editing.edit, wish.id, **_wording(call))
    return task_view(task)


def preview_edit(call: Call) -> Json:
    """Return what an edit would interrupt, so that the page can ask first."""
    task = call.project.store.read().get(call.values["id"])
    return {"warning": steering.rewording_warning(task, _wording(call))}


def holding_up(call: Call) -> Json:
    """Return a sentence on all tasks that wait for this one, in the inbox's words."""
    waiting = graph.Waiting(call.project.store.read())
    task_id = call.values["id"]
    held = {"holds_up": waiting.count(task_id), "dependants": waiting.first(task_id, _LISTED_IDS)}
    return {"holding_up": inbox.holding_up(held)}


def unlanded(call: Call) -> Json:
    """Return what would stay behind if the task were marked as done."""
    return {"unlanded": complete_task.unlanded(call.project, call.values["id"])}


def log(call: Call) -> Json:
    """Return what has been added to a task's logs since the page's offsets, or an earlier part."""
    query = call.read(Query)
    if query.name:
        return board.earlier_log(call.project, call.values["id"], query.name, query.before)
    try:
        offsets = msgspec.json.decode(query.after, type=dict[str, int])
    except msgspec.DecodeError as error:
        raise usage(f"`after` cannot be read: {error}.") from error
    return board.log(call.project, call.values["id"], offsets)


def diff(call: Call) -> Json:
    """Return the changes of a task or a branch, or those of one of its files."""
    query = call.read(Query)
    return board.diff(call.project, query.id or query.branch, query.path)


def report(call: Call) -> Json:
    """Return the report, in words and as text to copy. `since` gives another period."""
    since = call.read(Query).since
    page = morning.report_page(call.project, parse_duration(since) if since else None)
    return page | {"outline": report_outline.outline(page), "markdown": report_text.markdown(page)}


def main_page(call: Call) -> Json:
    """Return all that the board's main page shows, with the totals for its heading."""
    page = board.board(call.project)
    return page | {"totals": cards.totals(page["cards"])}


def timeline(call: Call) -> Json:
    """Return the timeline's bars, and whether older events are left out of them."""
    is_cut = call.project.store.read().ledger.last_event > board.MAX_EVENTS
    return board.spans(call.project) | {"is_cut": is_cut}


def pulse(call: Call) -> Json:
    return {"pulse": board.pulse(call.project, call.project.store.read())}


def search(call: Call) -> Json:
    """Return the ids of the tasks that match the words."""
    return {"ids": cards.search(call.project.store.read(), call.read(Query).words)}


def details(call: Call) -> Json:
    """Return all that the board's panel shows of one task."""
    task = call.project.store.read().get(call.values["id"])
    earlier = [each.commit for each in task.landed_before]
    return board.details(call.project, task.id) | {"landed_before": earlier}


def reset_breaker(call: Call) -> Json:
    return breaker_control.change(call.project, call.read(Steer).agent, breakers.reset)


ROUTES = [
    route("GET", "/api/board", main_page),
    route("GET", "/api/pulse", pulse),
    route("GET", "/api/search", search),
    route("GET", "/api/timeline", timeline),
    route("GET", "/api/report", report),
    route("POST", "/api/tasks", create),
    route("GET", "/api/tasks/{id:int}", details),
    route("POST", "/api/tasks/{id:int}", steer),
    route("POST", "/api/tasks/{id:int}/preview-edit", preview_edit),
    route("GET", "/api/tasks/{id:int}/holding-up", holding_up),
    route("GET", "/api/tasks/{id:int}/unlanded", unlanded),
    route("GET", "/api/tasks/{id:int}/log", log),
    route("GET", "/api/tasks/{id:int}/diff", diff),
    route("GET", "/api/branches/diff", diff),
    route("POST", "/api/breakers/reset", reset_breaker),
]
