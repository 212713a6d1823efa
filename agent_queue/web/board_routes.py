"""What the board's own pages call. The person at the board is the operator."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from agent_queue.core import breakers
from agent_queue.core.model import Task
from agent_queue.core.parse import parse_priority
from agent_queue.core.tasks import editing
from agent_queue.core.tasks.lifecycle import Caller
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import task_view
from agent_queue.service import transaction
from agent_queue.service.tasks import board, breaker_control, set_status
from agent_queue.web.plumbing import Call, route


class Fields(Struct):
    title: str | None = None
    description: str | None = None
    tags: list[str] | None = None
    files: list[str] | None = None
    depends_on: list[int] | None = None
    priority_level: int | None = None


class Steer(Struct):
    id: int = 0
    status: str = ""
    before: int | None = None
    after: int | None = None
    agent: str = ""


def _fields(call: Call) -> dict[str, Any]:
    given = {name: value for name, value in asdict(call.read(Fields)).items() if value is not None}
    return given | ({"priority_level": parse_priority(given["priority_level"])} if "priority_level" in given else {})


def create(call: Call) -> Json:
    return task_view(transaction.decide(call.project, editing.add, **{"title": ""} | _fields(call)))


def steer(call: Call) -> Json:
    wish, project = call.read(Steer), call.project
    task: Task
    if wish.status:
        task = set_status.move(
            project, wish.id, wish.status, Caller(), "marked on the board" * (wish.status == "failed")
        )
    elif wish.before or wish.after:
        task = transaction.decide(project, editing.reorder, wish.id, wish.before, wish.after)
    elif "agent" in call.values:
        task = transaction.decide(project, editing.assign, wish.id, wish.agent.strip() or None)
    else:
        task = transaction.decide(project, editing.edit, wish.id, **_fields(call))
    return task_view(task)


ROUTES = [
    route("GET", "/api/board", lambda call: board.board(call.project)),
    route("GET", "/api/timeline", lambda call: board.spans(call.project)),
    route("POST", "/api/tasks", create),
    route("GET", "/api/tasks/{id:int}", lambda call: board.details(call.project, call.values["id"])),
    route("POST", "/api/tasks/{id:int}", steer),
    route("GET", "/api/tasks/{id:int}/log", lambda call: board.log(call.project, call.values["id"])),
    route("GET", "/api/tasks/{id:int}/diff", lambda call: board.diff(call.project, call.values["id"])),
    route(
        "POST",
        "/api/breakers/reset",
        lambda call: breaker_control.change(call.project, call.read(Steer).agent, breakers.reset),
    ),
]
