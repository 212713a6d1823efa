"""Everything that a queue stores beside its tasks."""

from msgspec import Struct

from agent_queue.core.model.check import Result
from agent_queue.core.model.issue import IssueSources
from agent_queue.core.model.landing import GateRecord, Landing, Route
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import Record
from agent_queue.core.model.source import TaskFile

FORMAT = 3


class Version(Struct):
    """What every stored queue begins with."""

    format: int


class Verdict(Record, frozen=True):
    """This records whether a commit passed a check."""

    commit: str
    check: str
    passed: bool
    at: float
    clone: str = ""
    target: str = ""  # An earlier release did not record it.


class CheckOffer(Record, frozen=True):
    """A check that another machine is asked to run."""

    route: Route
    base: str
    commit: str
    ref: str
    result: Result | None = None
    retired: tuple[str, ...] = ()  # the tests that `commit` may lack


class Outage(Record, frozen=True):
    """This records a series of failures of a model's service."""

    since: float
    at: float  # of its last failure
    times: int  # in a row
    cut_work_short: bool = False
    clone: str = ""


class Breaker(Record, frozen=True):
    """A circuit breaker pauses one agent or profile that keeps failing."""

    failure_threshold: int = 5
    window_seconds: float = 60
    cooldown_seconds: float = 300
    fallback_agent: str | None = None
    failures: tuple[tuple[float, int | None], ...] = ()  # when, and on which task
    open_until: float | None = None
    reason: str | None = None
    outage: Outage | None = None  # if that is why it is open
    answered_at: float = 0  # when its model last answered


class Stop(Record, frozen=True):
    """This is why the last run ended before its work did."""

    message: str
    hint: str
    at: float


class Event(Record, frozen=True):
    """An event is one entry in the queue's history."""

    seq: int
    at: float
    kind: str
    task: int | None = None
    actor: str | None = None
    detail: str | None = None
    alive_at: float | None = None  # its owner's last sign of life, if it ends a dead claim
    run: str | None = None  # that has claimed the task, or was killed


class Ledger(Struct, omit_defaults=True):
    """Everything about a queue but its tasks and events."""

    id: str = ""  # names its refs on the remote
    revision: int = 0
    last_task: int = 0
    last_event: int = 0
    last_landing: int = 0
    landings: dict[int, Landing] = {}
    verdicts: list[Verdict] = []
    breakers: dict[str, Breaker] = {}
    task_files: dict[str, TaskFile] = {}
    archived: dict[str, int] = {}  # how many tasks of each status have left for the archive
    branch_gates: dict[str, GateRecord] = {}  # of branches that are no task's
    pulls: dict[str, PullRequest] = {}  # by branch
    issues: IssueSources | None = None  # None until one is queued
    owed_ticks: tuple[int, ...] = ()  # tasks that were merged without their ticks
    volunteers: dict[str, float] = {}  # clones that will run a check, and until when
    check_offers: dict[str, CheckOffer] = {}  # by the clone that is to run it
    flaky_tests: dict[str, int] = {}  # how often each has failed and then passed
    has_confined_work: bool = False  # whether any has been published
    last_run_at: float = 0  # when a run last started afresh, which is where the report begins
    stop: Stop | None = None
    workdir: str | None = None
