"""This is the interface through which we work with pull requests on any forge.

Any call may raise a QueueError: `forge_auth`, `forge_unreachable`, `forge_refused`, or the
`RateLimited` below.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from agent_queue.core.errors import QueueError
from agent_queue.core.forge.facts import (
    FailedJob,
    Handle,
    Look,
    MergeAnswer,
    MergeMethod,
    Repository,
    Review,
    Right,
    Rules,
)
from agent_queue.forge.tracker import Tracker

DELETED = Look("closed", head="", is_draft=False, checks="none", objections=())


class Address(NamedTuple):
    """This tells where a repository's forge has its API."""

    kind: Literal["github", "gitea"]
    api: str  # without a closing slash
    owner: str
    name: str
    # The user wrote `api` down, and we did not derive it from the remote.
    is_from_setting: bool = False


class NoAnswer(QueueError):
    """The forge did not answer at all, so any other request would wait in vain too."""


class RateLimited(QueueError):
    """The forge takes no more requests before `until`, in seconds since the epoch."""

    def __init__(self, until: float) -> None:
        super().__init__(
            "forge_limited", "The forge's rate limit is reached.", "wait; the next run catches up"
        )
        self.until = until


class Said(NamedTuple):
    """This is a review that either approves or only comments."""

    id: int
    author: str
    approves: bool


def standing_comments(reviews: Iterable[Said]) -> tuple[int, ...]:
    """Return the ids of the commenting reviews whose authors have not approved since."""
    standing: list[Said] = []
    for review in sorted(reviews):
        if review.approves:
            standing = [each for each in standing if each.author != review.author]
        else:
            standing.append(review)
    return tuple(review.id for review in standing)


def repository_of(answer: Any) -> Repository:
    """Read a repository's JSON, which has the same shape on both forges."""
    # An app's token is shown no rights at all, not even that of reading.
    granted = answer.get("permissions") or {}
    can_push = bool(granted.get("push") or not granted.get("pull"))
    return Repository(can_push, (answer.get("parent") or {}).get("full_name"))


class Forge(Protocol):
    """This is a client for one repository on a forge."""

    issues: Tracker

    def repository(self) -> Repository: ...

    def missing_right(self, right: Right, branch: str) -> str | None:
        """Try a right without changing anything, and return its name there if it is refused."""

    def rules(self, branch: str) -> Rules: ...

    def open_pull(self, branch: str, base: str, title: str, body: str, is_draft: bool) -> Handle:
        """Open a pull request, or return the one that the branch has had, in any state."""

    def description(self, pull: Handle) -> str: ...

    def edit_pull(self, pull: Handle, title: str, body: str, is_draft: bool) -> None: ...

    def close_pull(self, pull: Handle) -> None: ...

    def look(self, pulls: Sequence[Handle]) -> dict[int, Look]:
        """Return how each pull request stands, by number. A deleted one reads as closed."""

    def failed_jobs(self, commit: str) -> list[FailedJob]:
        """Return the CI jobs that failed on the commit, or were cancelled there."""

    def review(self, pull: Handle, review_id: int) -> Review: ...

    def merge(self, pull: Handle, head: str, method: MergeMethod | None) -> MergeAnswer:
        """Ask the forge to merge exactly that head, and never past one of its rules.

        Without a method, the pull request joins the forge's merge queue.
        """
