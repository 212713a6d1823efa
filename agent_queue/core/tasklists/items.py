"""What a task file says, whatever its dialect."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from agent_queue.core.model.source import Anchor, Numbering, WrittenIn
from agent_queue.core.model.task import Wording
from agent_queue.core.text import digest


class Slot(NamedTuple):
    """Where a status is written as a word, and how "done" and "open" are spelled there."""

    start: int
    end: int
    done: str
    undone: str
    only_if_done: tuple[int, int] | None = None  # other text, which goes when it is opened again


class Item(Struct, kw_only=True):
    """An item is one entry of a task file, which may become a task."""

    line: int
    title: str
    state: Literal["open", "done", "held"]
    # The lines that are ticked when it is done, with a digest of each checklist entry.
    boxes: dict[int, str]
    end: int = 0  # its last line
    slot: Slot | None = None
    span: tuple[int, int] | None = None  # in JSON, where lines mean nothing
    anchor: Anchor = Anchor("")
    description: str = ""
    headers: tuple[str, ...] = ()
    list_title: str = ""
    prose: str = ""  # what its sections say outside their boxes
    preamble: tuple[str, ...] = ()  # what its list says to every task
    tags: tuple[str, ...] = ()
    key: str | None = None  # an id that its author gave it
    # A number such as T014 or 2.1, which may change when items are inserted.
    label: str | None = None
    priority: int | None = None
    files: tuple[str, ...] = ()
    role: str | None = None
    review: str | None = None
    may_change: tuple[str, ...] = ()
    parent: int | None = None  # this and `follows` are indexes into the document's items
    follows: tuple[int, ...] = ()  # what the order of the file puts before it
    after: tuple[str, ...] = ()  # keys and labels
    after_ids: tuple[int, ...] = ()  # tasks of the queue
    parallel: bool = False
    optional: bool = False
    is_checkpoint: bool = False
    held_because: str | None = None

    def task_fields(self) -> Wording:
        """Return the fields that the item gives its task."""
        fields = Wording(
            title=self.title,
            description=self.description,
            tags=self.tags,
            files=self.files,
            role=self.role,
            optional=self.optional,
            needs_no_change=self.is_checkpoint,
        )
        if self.priority:
            fields["priority_level"] = self.priority
        if self.review:
            fields["review"] = self.review
        if self.may_change:
            fields["may_change"] = self.may_change
        return fields

    def digest(self) -> str:
        """Return a checksum of the item's task fields, by which an edit is noticed."""
        return digest(self.task_fields())

    def make_optional(self) -> None:
        """Mark the item as optional, which holds it unless it is done."""
        self.optional = True
        if self.state != "done":
            self.state = "held"
            self.held_because = "it is optional"


class Document(Struct, kw_only=True):
    """A document is a task file as it was read: its dialect, its items and what was skipped."""

    kind: str
    unit: str
    order: str
    items: list[Item]
    skipped: list[tuple[int, str]]  # boxes that are no task: the line, and why
    tolerates_cycles: bool = False
    doubt: str | None = None  # why this reading may not be what the author meant
    written_in: WrittenIn | None = None  # what later readings must be told, to find the same tasks
    numbering: Numbering | None = None  # likewise


def lines_of(items: Iterable[Item]) -> set[int]:
    """Return every line of the file that belongs to one of these items."""
    return {line for item in items for line in range(item.line, item.end + 1)}
