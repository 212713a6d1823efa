"""What a forge tells us, in the same words for each."""

from typing import Literal, NamedTuple

MergeMethod = Literal["merge", "squash", "rebase"]


class Rules(NamedTuple):
    """Of a branch."""

    requires_pull_request: bool  # even if this user's push would be let through
    has_merge_queue: bool
    merge_methods: tuple[MergeMethod, ...]


class Handle(NamedTuple):
    """Names a pull request."""

    number: int
    node: str  # GitHub's own id; empty elsewhere
    url: str


class Look(NamedTuple):
    """A pull request as it stands."""

    state: Literal["open", "merged", "closed"]
    head: str  # to be trusted only while it is open
    is_draft: bool
    checks: Literal[
        "none", "pending", "red", "green"
    ]  # statuses and check runs together, on `head`
    objections: tuple[
        int, ...
    ]  # the reviews that ask for changes, each the latest word of someone with write access
    merge_commit: str | None = None  # once it is merged
    is_in_merge_queue: bool = False
    approvals: int = 0


class FailedJob(NamedTuple):
    name: str
    url: str
    log: str  # its end, or else what the job said of itself


class Remark(NamedTuple):
    path: str
    line: int | None
    text: str


class Review(NamedTuple):
    author: str
    text: str
    remarks: tuple[Remark, ...]


class MergeAnswer(NamedTuple):
    # "later": the forge has not made up its mind. "refused": a rule, a conflict, or a head that has moved.
    word: Literal["accepted", "later", "refused"]
    why: str = ""
