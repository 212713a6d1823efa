"""Where a task stands, and the reasons that it may have to wait."""

from typing import Literal, get_args

from agent_queue.core.model.record import Record

Status = Literal["pending", "in-progress", "merging", "completed", "failed", "held", "cancelled"]
STATUSES: tuple[Status, ...] = get_args(Status)
ACTIVE: tuple[Status, ...] = ("in-progress", "merging")
FINISHED: tuple[Status, ...] = ("completed", "cancelled")
UNFINISHED: tuple[Status, ...] = ("pending", "held", "failed", *ACTIVE)


class HeldByPerson(Record, frozen=True, tag=True):
    """A person has held it, so only a person lifts the hold."""


class HeldByMark(Record, frozen=True, tag=True):
    """Its box says so, or says that it is optional."""


class HeldByGoal(Record, frozen=True, tag=True):
    """A goal above it is held."""


class HeldForRival(Record, frozen=True, tag=True):
    """The orchestrator keeps it back until the task that it conflicts with has landed."""

    rival: int


class HeldForRevert(Record, frozen=True, tag=True):
    """That task has been reverted. Another that is held for it goes on once it has landed again."""

    task: int


class HeldForBudget(Record, frozen=True, tag=True):
    """It is a relay whose tokens are spent."""


class NeedsPerson(Record, frozen=True, tag=True):
    """It is in the inbox."""

    kind: Literal["answer", "help", "approval"]
    text: str
    since: float = 0  # which tells the same question, asked again, from the first


Hold = (
    NeedsPerson
    | HeldByPerson
    | HeldByMark
    | HeldByGoal
    | HeldForRival
    | HeldForRevert
    | HeldForBudget
)


class Excused(Record, frozen=True, tag=True):
    """Something that is not the task's fault stopped it, so a run pauses before it tries again."""

    code: str  # of the error
    at: float
    times: int = 1  # in a row
    detail: str = ""
    hint: str | None = None
    clone: str = ""  # where the fault lies, if it says nothing about other machines


class SeemedLimited(Record, frozen=True, tag=True):
    """Its output read like a usage limit. Other tasks go first, which shows whether it was one."""


class MetOutage(Record, frozen=True, tag=True):
    """Its agent failed as in an outage. Other tasks go first, which shows whether it was one."""

    at: float


Delay = Excused | SeemedLimited | MetOutage

FailureKind = Literal[
    "conflict",
    "check_failed",
    "clash",
    "timed_out",
    "agent_failed",
    "git_misused",
    "no_change",
    "low_quality",
    "seemed_limited",
    "conflict_markers",
    "commit_refused",
    "gate_refused",
    "add_refused",
    "nested_work",
    "reported",  # by its agent
    "operator",
]


class Failure(Record, frozen=True):
    """This describes a task's last failure that counted as an attempt."""

    kind: FailureKind
    detail: str = ""
    files: tuple[str, ...] = ()  # in which it conflicted
    at: float = 0
    conflicts: int = 0  # how many of its failures were conflicts


class Standing(Record, frozen=True):
    """A status without an owner, as it is remembered for a task to come back to."""

    status: Status = "pending"
    reason: str | None = None
    hold: Hold | None = None
