"""The message of a task's commit: the agent's own where it gave one, else the project's template."""

import re
from collections.abc import Sequence

from agent_queue.core.model.task import Task
from agent_queue.core.text import one_line, printable, unique

TRAILER = "Agent-Queue-Task"
MESSAGE_REFUSED = "message_refused"
UNFINISHED = "Unfinished work on task"
PLACEHOLDERS = ("title", "id", "tags")
MAX_SUBJECT = 500
MAX_MESSAGE = 20_000
CLOSING_LINES = 5


def proposed_subject(result: str | None) -> str | None:
    """From a `COMMIT:` line among the last of an agent's message. Models often wrap such a line in markdown."""
    lines = [line.strip() for line in (result or "").splitlines() if line.strip()]
    for line in reversed(lines[-CLOSING_LINES:]):
        found = re.fullmatch(r"([*`]*)COMMIT:([*`]*)\s*(.+)", line)
        if found:
            opening, closing, subject = found.groups()
            subject = subject if closing else subject.removesuffix(opening)
            is_quoted = subject.count("`") == 2 and subject[0] == subject[-1] == "`"
            return one_line(subject.strip("`") if is_quoted else subject, MAX_SUBJECT) or None
    return None


def proposal(result: str | None, own_messages: Sequence[str] = ()) -> str | None:
    """One message for all that the agent committed, oldest first. A `COMMIT:` line replaces the first subject."""
    paragraphs: list[str] = []
    trailers: list[str] = []
    for message in own_messages:
        if not message.startswith(UNFINISHED):
            text, found = _split_trailers(message)
            paragraphs += text
            trailers += found
    if subject := proposed_subject(result):
        paragraphs[:1] = [subject]
    if not paragraphs:
        return None
    return _join(["\n\n".join(unique(paragraphs))[:MAX_MESSAGE]], trailers)


def keep_trailers(message: str, replaced: str) -> str:
    paragraphs, trailers = _split_trailers(message)
    return _join(paragraphs, [*trailers, *_split_trailers(replaced)[1]])


def for_task(task: Task, proposed: str | None, template: str | None) -> str:
    default = by_template(template, task.title, str(task.id), task.tags)
    paragraphs, trailers = _split_trailers(proposed or default)
    others = [line for line in trailers if not line.startswith(f"{TRAILER}:")]
    return _join(paragraphs, [*others, f"{TRAILER}: {task.id}"]) + "\n"


def by_template(
    template: str | None, title: str, task_id: str = "", tags: Sequence[str] = ()
) -> str:
    values = {"title": one_line(title, MAX_SUBJECT), "id": task_id, "tags": ", ".join(tags)}
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template or "{title}")


def _split_trailers(message: str) -> tuple[list[str], list[str]]:
    paragraphs = [each for each in re.split(r"\n\s*\n", printable(message).strip()) if each]
    if len(paragraphs) < 2:
        return paragraphs, []
    entries = re.split(r"\n(?![ \t])", paragraphs[-1])  # an indented line continues its trailer
    if all(re.match(r"([\w-]+|BREAKING CHANGE): ", entry) for entry in entries):
        return paragraphs[:-1], entries
    return paragraphs, []


def _join(paragraphs: Sequence[str], trailers: Sequence[str]) -> str:
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(unique(trailers))]))
