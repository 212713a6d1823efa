"""A pull request of ours, and a task's part in one."""

from typing import Literal

from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import Record

Kind = Literal["list", "single", "ticks"]


class Opened(Record, frozen=True):
    """This is how the forge identifies a pull request that has been opened."""

    number: int
    node: str
    url: str


class Try(Record, frozen=True):
    """Something that is not repeated while its circumstances stay the same."""

    circumstances: str
    at: float
    is_final: bool = False


class Proposal(Record, frozen=True):
    """This is a task's part in a pull request."""

    pull: str  # its branch
    url: str | None = None
    base: str | None = None
    commit: str | None = None  # None if it has changed nothing there
    landed_from: str | None = None
    # A digest of the task as it read then, or None for a repair that is yet to be made.
    wording: str | None = None
    waits: bool = False  # for nothing but the merge
    carries_dependants: bool = False  # they build on it there, before the merge


class Change(Record, frozen=True):
    """These are commits in a pull request, with the task that they are about."""

    task: int
    part: Proposal


class PullRequest(Record, frozen=True):
    """This is our record of a pull request, from when its branch is reserved until it ends."""

    branch: str
    kind: Kind
    route: Route
    changed_at: float  # when it was reserved, pushed to or ended
    subject: int | str = ""  # the task or branch of a single one, or the name of a list
    # It is on record before its first push, so that no kill leads to a second.
    state: Literal["reserved", "open", "merged", "closed"] = "reserved"
    opened: Opened | None = None
    head: str | None = None  # the last that passed our check
    ticked: tuple[int, ...] = ()
    has_branches: bool = False  # that are no task's
    repairs: tuple[int, ...] = ()  # tasks that we made for it, which end with it
    reverts: tuple[int, ...] = ()
    posted: str = ""  # digest of its title, description and draft flag
    posted_title: str = ""
    posted_draft: bool | None = True  # None once a person has changed that
    rounds: int = 0  # for which CI or a review has sent it back
    is_red: bool = False  # CI was, at the last look since our last push
    ready_at: float | None = None  # when we saw it opened, or saw it stop being a draft
    answered_head: str | None = None  # whose red CI has been seen to
    answered_reviews: tuple[int, ...] = ()
    last_update: Try | None = None
    last_merge: Try | None = None
    merge_commit: str | None = None
    renamed_from: str | None = None  # the target's first name, which a checkout may still have
    examined: str | None = None  # the last head in which we have looked for people's removals
    dropped: tuple[Change, ...] = ()  # work that people have taken out, and may put back
    revert_changes: tuple[Change, ...] = ()

    @property
    def is_live(self) -> bool:
        return self.state in ("reserved", "open")

    @property
    def url(self) -> str | None:
        return self.opened.url if self.opened else None
