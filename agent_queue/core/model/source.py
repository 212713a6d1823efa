"""Where a task comes from: its list, and its box there."""

from typing import Literal

from agent_queue.core.model.record import Record
from agent_queue.core.model.status import Standing


class Anchor(Record, frozen=True):
    """How to recognise an item of a task file after the file has been edited."""

    title: str
    context: str = ""  # digest of the headers and boxes that enclose it
    detail: str = ""  # digest of its description
    key: str | None = None  # an id that its author gave it
    namesakes: int = 1  # items of the file with this title
    twins: int = 1  # those of them that share its context and detail too
    ordinal: int = 0  # its place among the twins
    # Digests of the boxes inside it, so that one which is added later is not ticked.
    checklist: tuple[str, ...] = ()


class Source(Record, frozen=True):
    """This says where a task's box is, and what the list said of it at the last sync."""

    file: str
    line: int
    anchor: Anchor
    # Of what the file said at the last sync, so that other edits of the task survive a sync.
    digest: str = ""
    depends_on: tuple[int, ...] = ()
    tick: Literal["due", "missed"] | None = None
    mark_held: bool = False
    unticked: bool = False  # it was reopened, and git may bring its old tick back
    gone: bool = False
    left_as: Standing | None = None  # when its box was removed
    clone: str = ""  # whose copy of the file changed the box last
    earlier_digests: tuple[str, ...] = ()  # what other clones' copies may still say
    # Digests of the box's values, for the fields that were edited elsewhere.
    before_edits: dict[str, str] | None = None


WrittenIn = Literal["boxes", "bullets", "topics", "headings", "sections"]


class Numbering(Record, frozen=True):
    """This says which of a plan's numbered headings were found to be its tasks."""

    of: Literal["sections", "steps", "list"]  # steps are inside sections, and a list has no word
    word: str | None = None  # what the sections count, if we do not know that word


class TaskFile(Record, frozen=True):
    """This says how a task list is read, and which version of it was synced last."""

    digest: str = ""
    branch: str | None = None  # that the checkout was on
    commit: str | None = None  # in a shared queue: the newest published commit of that checkout
    read_at: float = 0
    unit: str | None = None
    order: str | None = None
    # What its tasks were found to be, so that an edit does not turn its other text into tasks.
    written_in: WrittenIn | None = None
    numbering: Numbering | None = None
    queued_by_agent: bool = False  # so its `may-change` marks are not a person's word
    done_keys: tuple[str, ...] = ()  # the ids of its ticked boxes, which other files may depend on

    def how_to_read(self) -> "TaskFile":
        """Return only what decides which tasks are found in the list's text."""
        return TaskFile(
            unit=self.unit, order=self.order, written_in=self.written_in, numbering=self.numbering
        )
