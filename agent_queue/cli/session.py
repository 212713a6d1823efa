"""One call of a program: which project it is about, and how it answers."""

import gc
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec
from typer import Context

from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Task
from agent_queue.core.text import one_line, printable
from agent_queue.core.views.tasks import task_view

if TYPE_CHECKING:
    from agent_queue.core.gate.decision import Opinion
    from agent_queue.service.project.context import Project, Submission

NEEDS_A_PERSON = 8
_EXIT_CODES = {
    "usage": 2,
    "no_items": 3,
    "not_yet": 4,
    "paused": 4,
    "busy": 4,
    "reviewer_unavailable": 4,
    "queued": 4,
    "conflict": 5,
    "check_failed": 6,
    "low_quality": 6,
    "claim_lost": 7,
    "needs_answer": NEEDS_A_PERSON,
    "needs_help": NEEDS_A_PERSON,
    "needs_approval": NEEDS_A_PERSON,
    "pull_request": NEEDS_A_PERSON,
    "merged": 0,
    "passed": 0,
    "completed": 0,
}


def exit_code(outcome: str) -> int:
    return _EXIT_CODES.get(outcome, 1)


class Session:
    def __init__(self, as_json: bool) -> None:
        self.project_name: str | None = None
        self.asked_for_json = as_json
        self.is_report = False

    @staticmethod
    def of(context: Context, project_name: str | None = None, as_json: bool = False) -> "Session":
        """The program's own, which also answers for a command that fails."""
        gc.freeze()
        gc.enable()
        session: Session = context.obj
        session.project_name, session.asked_for_json = project_name, as_json
        return session

    @property
    def as_json(self) -> bool:
        return self.asked_for_json or not (self.is_report or sys.stdout.isatty())

    def project(self, create: bool = False, must_exist: bool = True) -> "Project":
        from agent_queue.service.project.locate import open_project

        return open_project(
            self.project_name,
            create=create,
            must_exist=must_exist,
            notify=self.notify,
            reviewer=_review,
        )

    def notify(self, message: str) -> None:
        print(printable(message), file=sys.stderr, flush=True)

    def answer(self, value: Any, text: Callable[[Any], object] | None = None) -> None:
        """`text` gives a string, or prints for itself."""
        if self.as_json:
            sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
        elif isinstance(shown := (text or fields)(value), str):
            print(printable(shown))
        sys.stdout.flush()

    def answer_task(self, task: Task) -> None:
        self.answer(task_view(task), task_line)

    def fail(self, error: QueueError) -> None:
        if self.as_json:
            self.answer(error.as_json())
        else:
            self.notify(f"error: {error.message}\nnext: {error.hint}")


def _review(project: "Project", submission: "Submission") -> "Opinion":
    from agent_queue.runner import reviewer

    return reviewer.for_worker(project, submission)


def task_line(task: dict[str, Any]) -> str:
    return f"{task['id']} [{task['status']}] {one_line(task['title'])}"


def fields(value: dict[str, Any]) -> str:
    def shown(item: Any) -> str:
        if isinstance(item, dict):
            return ", ".join(f"{key} {each}" for key, each in item.items())
        return (
            ", ".join(map(str, item))
            if isinstance(item, list | tuple)
            else str(item).replace("\n", "\n    ")
        )

    return "\n".join(
        f"{key}: {shown(item)}" for key, item in value.items() if item not in (None, "", (), [], {})
    )
