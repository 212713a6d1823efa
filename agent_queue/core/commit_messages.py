"""The message of a task's commit: the agent's own if it gave one, else the project's template."""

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
    """Return the subject on a `COMMIT:` line near the end of an agent's message, if it has one.

    Models often wrap such a line in markdown, which is removed.
    """
    lines = [line.strip() for line in (result or "").splitlines() if line.strip()]
    for line in reversed(lines[-CLOSING_LINES:]):
        found = re.fullmatch(r"([*`]*)COMMIT:([*`]*)\s*(.+)", line)
        if not found:
            continue

        opening, closing, subject = found.groups()
        if not closing:  # the markdown encloses the whole line
            subject = subject.removesuffix(opening)
        if subject.count("`") == 2 and subject[0] == subject[-1] == "`":
            subject = subject.strip("`")
        return one_line(subject, MAX_SUBJECT) or None
    return None


def proposal(result: str | None, own_messages: Sequence[str] = ()) -> str | None:
    """Join the messages of the agent's own commits, oldest first, into one message.

    A `COMMIT:` line in its result replaces the first subject.
    """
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
    body = "\n\n".join(unique(paragraphs))[:MAX_MESSAGE]
    return _join([body], trailers)


def keep_trailers(message: str, replaced: str) -> str:
    """Return the message with the trailers of the message that it replaces added."""
    paragraphs, trailers = _split_trailers(message)
    _, old_trailers = _split_trailers(replaced)
    return _join(paragraphs, [*trailers, *old_trailers])


def for_task(task: Task, proposed: str | None, template: str | None) -> str:
    """Return the proposed message, or else the template's, with a trailer that names the task."""
    default = by_template(template, task.title, str(task.id), task.tags)
    paragraphs, trailers = _split_trailers(proposed or default)
    others = [line for line in trailers if not line.startswith(f"{TRAILER}:")]
    return _join(paragraphs, [*others, f"{TRAILER}: {task.id}"]) + "\n"


def by_template(
    template: str | None, title: str, task_id: str = "", tags: Sequence[str] = ()
) -> str:
    """Fill in the template's placeholders, and leave unknown ones as they are."""
    values = {"title": one_line(title, MAX_SUBJECT), "id": task_id, "tags": ", ".join(tags)}
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template or "{title}")


def _split_trailers(message: str) -> tuple[list[str], list[str]]:
    """Split a commit message into its paragraphs, and the trailers that make up the last one."""
    paragraphs = [each for each in re.split(r"\n\s*\n", printable(message).strip()) if each]
    if len(paragraphs) < 2:
        return paragraphs, []
    entries = re.split(r"\n(?![ \t])", paragraphs[-1])  # an indented line continues its trailer
    if all(re.match(r"([\w-]+|BREAKING CHANGE): ", entry) for entry in entries):
        return paragraphs[:-1], entries
    return paragraphs, []


def _join(paragraphs: Sequence[str], trailers: Sequence[str]) -> str:
    """Return a commit message of these paragraphs, followed by each trailer once."""
    parts = [*paragraphs, "\n".join(unique(trailers))]
    return "\n\n".join(part for part in parts if part)
