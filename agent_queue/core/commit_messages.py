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
# Such a line is a heading, a row of a table, a quotation or a command, and is never wrapped.
_LAID_OUT = re.compile(r"\s*(?:#+ |[|>]|\$ )")
# A word in lower case is the type of a conventional subject, such as `fix:`, and names no trailer.
_TRAILER_KEY = re.compile(r"(?:[A-Z]\w*|\w+(?:-\w+)+|BREAKING CHANGE): ")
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
    paragraphs = _paragraphs("\n".join(lines))

    trailers: list[str] = []
    if paragraphs and re.fullmatch(r"(?:[\w-]+-[Bb]y: .+\n?)+", paragraphs[-1]):
        trailers = paragraphs.pop().splitlines()
    return list(map(_wrapped, paragraphs)), trailers


def _paragraphs(text: str) -> list[str]:
    """Split the text at its blank lines, except for those in a block of code."""
    paragraphs = [""]
    for index, piece in enumerate(re.split(r"(?ms)(^ *```[^`\n]*$.*?^ *```)", text.strip())):
        is_code = index % 2 == 1
        first, *others = [piece] if is_code else re.split(r"\n\s*\n", piece)
        paragraphs[-1] += first
        paragraphs += others
    return list(filter(None, paragraphs))


def _wrapped(paragraph: str) -> str:
    """Wrap a paragraph that is too wide. Each list item hangs, and what is laid out stays so."""
    lines = paragraph.splitlines()
    if max(map(len, lines)) <= WIDTH or "```" in paragraph:
        return paragraph

    items: list[str] = []
    for line in lines:
        if items and _continues(items[-1], line):
            items[-1] += f" {line.strip()}"
        else:
            items.append(line)

    wrapped = []
    for item in items:
        if _is_fixed(item):
            wrapped.append(item)
            continue
        bullet = _BULLET.match(item)
        hang = " " * bullet.end() if bullet else ""
        wrapped += textwrap.wrap(
            item, WIDTH, subsequent_indent=hang, break_long_words=False, break_on_hyphens=False
        )
    return "\n".join(wrapped)


def _continues(item: str, line: str) -> bool:
    """Return whether the line goes on with the prose or the list item above it."""
    if _is_fixed(item) or _BULLET.match(line) or _LAID_OUT.match(line):
        return False
    return bool(_BULLET.match(item)) or not _is_fixed(line)


def _is_fixed(line: str) -> bool:
    """Return whether the line is indented code or is laid out, so that it must stay whole."""
    is_code = line.startswith(("    ", "\t")) and not _BULLET.match(line)
    return is_code or bool(_LAID_OUT.match(line))


def by_template(
    template: str | None, title: str, task_id: str = "", tags: Sequence[str] = ()
) -> str:
    """Fill in the template's placeholders, and leave unknown ones as they are."""
    values = {"title": one_line(title, MAX_SUBJECT), "id": task_id, "tags": ", ".join(tags)}
    return re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), template or "{title}")


def _split_trailers(message: str) -> tuple[list[str], list[str]]:
    """Split a commit message into its paragraphs, and the trailers that make up the last one."""
    paragraphs = _paragraphs(printable(message))
    if len(paragraphs) < 2:
        return paragraphs, []
    entries = re.split(r"\n(?![ \t])", paragraphs[-1])  # an indented line continues its trailer
    if all(_TRAILER_KEY.match(entry) for entry in entries):
        return paragraphs[:-1], entries
    return paragraphs, []


def _join(paragraphs: Sequence[str], trailers: Sequence[str]) -> str:
    """Return a commit message of these paragraphs, followed by each trailer once."""
    parts = [*paragraphs, "\n".join(unique(trailers))]
    return "\n\n".join(part for part in parts if part)
