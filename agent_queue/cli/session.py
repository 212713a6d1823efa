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
    """Return the exit code for a result's status or an error's code. An unknown one gives 1."""
    return _EXIT_CODES.get(outcome, 1)


class Session:
    """Opens the project for a command, and prints its answer as JSON or as text for a person."""

    def __init__(self, as_json: bool) -> None:
        self.project_name: str | None = None
        self.asked_for_json = as_json
        self.is_report = False

    @staticmethod
    def of(context: Context, project_name: str | None = None, as_json: bool = False) -> "Session":
        """Return the program's session, set to a command's options. Each command calls it first.

        The same session answers if the command fails. The imports are over by now, so garbage
        collection is turned on again.
        """
        gc.freeze()
        gc.enable()
        session: Session = context.obj
        session.project_name = project_name
        session.asked_for_json = as_json
        return session

    @property
    def as_json(self) -> bool:
        """Return whether to print JSON: if asked to, or into a pipe unless this is a report."""
        return self.asked_for_json or not (self.is_report or sys.stdout.isatty())

    def project(self, create: bool = False, must_exist: bool = True) -> "Project":
        """Open the project that `--project` names, or else that of the current folder."""
        from agent_queue.service.project.locate import open_project

        return open_project(
            self.project_name,
            create=create,
            must_exist=must_exist,
            notify=self.notify,
            reviewer=_review,
        )

    def notify(self, message: str) -> None:
        """Tell the user something on stderr, apart from the answer."""
        print(printable(message), file=sys.stderr, flush=True)

    def answer(self, value: Any, text: Callable[[Any], object] | None = None) -> None:
        """Print the value as JSON, or through `text`, which gives a string or prints for itself."""
        if self.as_json:
            sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
        else:
            shown = (text or fields)(value)
            if isinstance(shown, str):
                print(printable(shown))
        sys.stdout.flush()

    def answer_task(self, task: Task) -> None:
        self.answer(task_view(task), task_line)

    def fail(self, error: QueueError) -> None:
        """Print an error and what to do next, as JSON on stdout or as text on stderr."""
        if self.as_json:
            self.answer(error.as_json())
        else:
            self.notify(f"error: {hanging(error.message)}\nnext: {error.hint}")


def _review(project: "Project", submission: "Submission") -> "Opinion":
    """Have an agent review a submission. The runner is imported only if it comes to that."""
    from agent_queue.runner import reviewer

    return reviewer.for_worker(project, submission)


def task_line(task: dict[str, Any]) -> str:
    return f"{task['id']} [{task['status']}] {one_line(task['title'])}"


def task_lines(tasks: list[dict[str, Any]]) -> str | None:
    """Return a line for each task, or None if there are no tasks."""
    return "\n".join(map(task_line, tasks)) or None


def hanging(text: str) -> str:
    """Return the text with each line after the first indented, so that it reads as one message."""
    return text.replace("\n", "\n    ")


def fields(value: dict[str, Any]) -> str:
    """Return a `key: value` line for each value that is not empty. Further lines are indented."""
    lines = []
    for key, item in value.items():
        if item not in (None, "", (), [], {}):
            lines.append(f"{key}: {hanging(_field_text(item))}")
    return "\n".join(lines)


def _field_text(item: object) -> str:
    """Return a JSON value as text, with commas between the members of a list or an object."""
    if isinstance(item, dict):
        return ", ".join(f"{key} {each}" for key, each in item.items())
    if isinstance(item, list | tuple):
        separator = "; " if any(isinstance(each, dict) for each in item) else ", "
        return separator.join(map(_field_text, item))
    return str(item)
