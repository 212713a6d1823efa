"""What we ask of a forge.

Any call may raise a QueueError: `forge_auth`, `forge_unreachable`, `forge_refused`, or the `RateLimited` below.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from agent_queue.core.errors import QueueError
from agent_queue.core.forge.facts import (
    FailedJob,
    Handle,
    Look,
    MergeAnswer,
    MergeMethod,
    Review,
    Rules,
)
from agent_queue.forge.tracker import Tracker

DELETED = Look("closed", head="", is_draft=False, checks="none", objections=())


class Address(NamedTuple):
    kind: Literal["github", "gitea"]
    api: str  # without a closing slash
    owner: str
    name: str
    is_from_setting: bool = (
        False  # the user wrote `api` down, and we did not derive it from the remote
    )


class RateLimited(QueueError):
    def __init__(self, until: float) -> None:
        super().__init__(
            "forge_limited", "The forge's rate limit is reached.", "wait; the next run catches up"
        )
        self.until = until


class Forge(Protocol):
    issues: Tracker

    def rules(self, branch: str) -> Rules: ...

    def open_pull(self, branch: str, base: str, title: str, body: str, is_draft: bool) -> Handle:
        """If that branch has ever had one, in any state, it is returned and none is opened."""

    def edit_pull(self, pull: Handle, title: str, body: str, is_draft: bool) -> None: ...

    def close_pull(self, pull: Handle) -> None: ...

    def look(self, pulls: Sequence[Handle]) -> dict[int, Look]:
        """By number. One that has been deleted reads as closed."""

    def failed_jobs(self, commit: str) -> list[FailedJob]:
        """Not those that were cancelled."""

    def review(self, pull: Handle, review_id: int) -> Review: ...

    def merge(self, pull: Handle, head: str, method: MergeMethod | None) -> MergeAnswer:
        """Only that head, and never past a rule. Without a method, it joins the merge queue."""
