"""The message of a task's commit: the agent's own if it gave one, else the project's template."""

import re
import textwrap
from collections.abc import Sequence

from agent_queue.core.model.task import Task
from agent_queue.core.text import one_line, printable, unique

TRAILER = "Agent-Queue-Task"
AGENT_TRAILER = "Agent-Queue-Agent"
MESSAGE_REFUSED = "message_refused"
UNFINISHED = "Unfinished work on task"
PLACEHOLDERS = ("title", "id", "tags")
MAX_SUBJECT = 500
MAX_MESSAGE = 20_000
WIDTH = 72

_SKIPS_CI = re.compile(r"(?i)\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]")
_LINK_TO_A_FILE = re.compile(r"(?<![\w\])])\[([^\]\n]+)\]\((?!https?:)[^)\s]*[./][^)\s]*\)")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)]) +")
# Git would read these lines as the start of a patch, or as our trailers.
_NOT_TEXT = re.compile(rf"-{{3,}}\s*$|(?:{TRAILER}|{AGENT_TRAILER}):")


def proposal(subject: str | None, own_messages: Sequence[str] = ()) -> str | None:
    """Join the messages of the agent's own commits, oldest first, into one message.

    The subject from its `COMMIT:` line, if it gave one, replaces the first subject.
    """
    paragraphs: list[str] = []
    trailers: list[str] = []
    for message in own_messages:
        if not message.startswith(UNFINISHED):
            text, found = _split_trailers(message)
            paragraphs += text
            trailers += found
    if subject:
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


def is_ours(message: str) -> bool:
    """Return whether we wrote the message, from a task's account."""
    _, trailers = _split_trailers(message)
    return any(line.startswith(f"{TRAILER}:") for line in trailers)


def running_ci(message: str) -> str:
    """Return an agent's words without the marks by which a commit would skip CI."""
    return _SKIPS_CI.sub(r"(\1)", message)


def has_body(message: str) -> bool:
    paragraphs, _ = _split_trailers(message)
    return len(paragraphs) > 1


def for_task(task: Task, proposed: str | None, template: str | None, bare: bool = False) -> str:
    """Return the proposed message, or else the template's, with the task's body and trailers.

    A `bare` message has only the trailer that names the task, for a hook that refuses the rest.
    """
    default = by_template(template, task.title, str(task.id), task.tags)
    paragraphs, trailers = _split_trailers(proposed or default)
    trailers = [line for line in trailers if not line.startswith(f"{TRAILER}:")]
    if not bare:
        account = task.work.account
        for passage in account.body:
            body, own_trailers = _body_and_trailers(passage)
            paragraphs += body
            trailers += own_trailers
        trailers += [f"{AGENT_TRAILER}: {one_line(name, 100)}" for name in account.authors]
    return _join(unique(paragraphs), [*trailers, f"{TRAILER}: {task.id}"]) + "\n"


def _body_and_trailers(passage: str) -> tuple[list[str], list[str]]:
    """Return an agent's words as wrapped paragraphs, and the trailers that they end with."""
    text = _LINK_TO_A_FILE.sub(r"\1", running_ci(printable(passage)))
    lines = [line for line in text.splitlines() if not _NOT_TEXT.match(line)]
    paragraphs = [each for each in re.split(r"\n\s*\n", "\n".join(lines).strip()) if each]

    trailers: list[str] = []
    if paragraphs and re.fullmatch(r"(?:[\w-]+-[Bb]y: .+\n?)+", paragraphs[-1]):
        trailers = paragraphs.pop().splitlines()
    return list(map(_wrapped, paragraphs)), trailers


def _wrapped(paragraph: str) -> str:
    """Wrap a paragraph that is too wide. Each list item hangs, and indented code is left alone."""
    lines = paragraph.splitlines()
    if max(map(len, lines)) <= WIDTH or "```" in paragraph or paragraph.startswith("    "):
        return paragraph

    items: list[str] = []
    for line in lines:
        if items and not _BULLET.match(line):
            items[-1] += f" {line.strip()}"
        else:
            items.append(line)

    wrapped = []
    for item in items:
        bullet = _BULLET.match(item)
        hang = " " * bullet.end() if bullet else ""
        wrapped += textwrap.wrap(
            item, WIDTH, subsequent_indent=hang, break_long_words=False, break_on_hyphens=False
        )
    return "\n".join(wrapped)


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
