"""These types hold what a forge tells us, in the same words for each forge."""

from typing import Literal, NamedTuple

MergeMethod = Literal["merge", "squash", "rebase"]
Right = Literal["pulls", "statuses", "logs", "merge", "issues"]


class Repository(NamedTuple):
    """This is the repository, as the token's account sees it."""

    can_push: bool
    fork_of: str | None  # as `owner/name`


class Rules(NamedTuple):
    """These are the rules that the forge enforces on a branch."""

    requires_pull_request: bool  # even if this user's push would be let through
    has_merge_queue: bool
    merge_methods: tuple[MergeMethod, ...]


class Handle(NamedTuple):
    """This names a pull request in calls to the forge."""

    number: int
    node: str  # GitHub's own id; empty elsewhere
    url: str


class Look(NamedTuple):
    """This is a pull request as it stands on the forge."""

    state: Literal["open", "merged", "closed"]
    head: str  # to be trusted only while it is open
    is_draft: bool
    # Statuses and check runs together, on `head`.
    checks: Literal["none", "pending", "red", "green"]
    # The reviews that ask for changes, each the latest word of someone with write access.
    objections: tuple[int, ...]
    merge_commit: str | None = None  # once it is merged
    is_in_merge_queue: bool = False
    approvals: int = 0
    base: str = ""  # the branch that it goes to, which a person may change
    title: str = ""
    # The reviews that only comment, by people with write access who have not approved since.
    comments: tuple[int, ...] = ()


class FailedJob(NamedTuple):
    name: str
    url: str
    log: str  # up to its failure, or else what the job said of itself
    is_cancelled: bool = False  # by a person, by another job's failure, or for running out of time


class Remark(NamedTuple):
    """This is a review's comment on one place in the change."""

    path: str
    line: int | None
    text: str


class Review(NamedTuple):
    author: str
    text: str
    remarks: tuple[Remark, ...]
    is_comment: bool = False  # It gives no verdict, as the pull request's author never can.


class MergeAnswer(NamedTuple):
    """The forge answers this when it is asked to merge."""

    # "later": the forge has not made up its mind.
    # "refused": a rule, a conflict, or a head that has moved.
    word: Literal["accepted", "later", "refused"]
    why: str = ""
