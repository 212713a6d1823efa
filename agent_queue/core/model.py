"""What is stored. Records are immutable, so that stores can cache them and see what changed."""

from typing import Literal, get_args

from msgspec import Struct

FORMAT = 1

Status = Literal["pending", "in-progress", "merging", "completed", "failed", "held", "cancelled"]
STATUSES: tuple[Status, ...] = get_args(Status)
ACTIVE: tuple[Status, ...] = ("in-progress", "merging")
FINISHED: tuple[Status, ...] = ("completed", "cancelled")

LandingStatus = Literal["queued", "checking", "publishing", "merged", "conflict", "check_failed", "cancelled", "error"]


class Version(Struct):
    """What every stored queue begins with."""

    format: int


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Claim(Record, frozen=True):
    token: str
    agent: str
    started_at: float
    lease: float
    expires_at: float
    host: str = ""
    clone: str = ""  # which of those that share the queue; empty where it is not shared, here and below
    request_id: str | None = None
    runner: str | None = None
    profile: str | None = None


class Anchor(Record, frozen=True):
    """How to recognise an item of a task file after the file has been edited."""

    title: str
    context: str = ""  # digest of the headers and boxes that enclose it
    detail: str = ""  # digest of its description
    key: str | None = None  # an id that its author gave it
    namesakes: int = 1  # items of the file with this title
    twins: int = 1  # those of them that share its context and detail too
    ordinal: int = 0  # its place among the twins
    checklist: tuple[str, ...] = ()  # digests of the boxes inside it, so that one added later is not ticked


class Source(Record, frozen=True):
    file: str
    line: int
    anchor: Anchor
    digest: str = ""  # of what the file said at the last sync, so that other edits of the task survive one
    depends_on: tuple[int, ...] = ()
    tick: Literal["due", "missed"] | None = None
    mark_held: bool = False
    gone: bool = False
    left_as: tuple[Status, str | None] | None = None  # its status and reason when its box was removed
    clone: str = ""  # whose copy of the file changed the box last
    earlier_digests: tuple[str, ...] = ()  # what other clones' copies may still say


class Advice(Record, frozen=True):
    """What the orchestrator changed, so that it can undo that and nothing else."""

    raised_from: int | None = None
    assigned: bool = False
    held_for: int | None = None
    moved: bool = False


class Setback(Record, frozen=True):
    """What went wrong last time."""

    kind: str
    detail: str = ""
    files: tuple[str, ...] = ()
    at: float = 0
    conflicts: int = 0
    blameless: int = 0  # how many times in a row the fault was not the task's
    finished_head: str | None = None  # work that needs no agent, only another try at landing
    hint: str | None = None  # what mends a fault that is not the task's
    clone: str = ""  # where the fault lies, if it says nothing about other machines


class Relay(Record, frozen=True):
    token_budget: int | None = None
    min_quality: float = 0


class Task(Record, frozen=True):
    id: int
    title: str
    position: float
    created_at: float
    updated_at: float
    description: str = ""
    tags: tuple[str, ...] = ()
    status: Status = "pending"
    priority_level: int = 5
    agent: str | None = None
    assigned_to: str | None = None
    depends_on: tuple[int, ...] = ()
    unknown_dependencies: tuple[str, ...] = ()
    branch: str | None = None
    worktree: str | None = None
    reason: str | None = None
    source: Source | None = None
    meta: dict[str, object] | None = None
    completed_at: float | None = None
    files: tuple[str, ...] = ()
    named_files: tuple[str, ...] = ()
    touched_files: tuple[str, ...] = ()
    parent: int | None = None
    goal: bool = False
    optional: bool = False
    needs_no_change: bool = False
    role: str | None = None
    attempts: int = 0
    result: str | None = None
    message: str | None = None  # for its commit, as its agent proposed it
    commit: str | None = None
    landed_from: str | None = None  # the head of its branch then, if that branch is to be deleted
    base: str | None = None  # the commit that its work stands on
    clone: str = ""  # where its branch and worktree are
    pushed: str | None = None  # the ref on the remote that has its latest work
    resumed_from: tuple[str, ...] = ()  # pushed commits that another clone went on from
    claim: Claim | None = None
    last_token: str | None = None
    setback: Setback | None = None
    advice: Advice = Advice()
    pinned: tuple[str, ...] = ()  # what a person decided, which the orchestrator leaves alone
    hidden: bool = False
    tokens: int = 0
    cost: float = 0
    relay: Relay | None = None


class Route(Record, frozen=True):
    """Where a branch goes and what it must pass. Requests with equal routes can share a check."""

    target: str
    remote: str | None = None
    check: str | None = None
    guessed: bool = False  # a check that nobody chose must show that it can fail


class Landing(Record, frozen=True):
    branch: str
    head: str
    route: Route
    id: int = 0
    host: str = ""
    clone: str = ""
    ref: str | None = None  # where other clones find `head`
    task: int | None = None
    token: str | None = None
    result: str | None = None
    since: str | None = None  # where the branch's own commits begin
    rebase: bool = True
    delete_branch: bool = False
    status: LandingStatus = "queued"
    requested_at: float = 0
    finished_at: float | None = None
    base: str | None = None
    commit: str | None = None
    earlier_tries: tuple[tuple[str, str], ...] = ()  # bases and commits whose pushes may yet arrive
    ticked: tuple[int, ...] = ()  # tasks whose boxes `commit` ticks
    restarts: int = 0
    passed_on: tuple[str, float] | None = None  # the clone that could not land it for its owner, and when
    files: tuple[str, ...] = ()
    log: str | None = None
    log_host: str | None = None
    tail: str | None = None
    target_red: bool = False
    flaky: bool = False
    notes: tuple[str, ...] = ()
    error: str | None = None
    message: str | None = None
    hint: str | None = None
    seconds: dict[str, float] | None = None
    delivered: bool = False

    @property
    def open(self) -> bool:
        return self.status in ("queued", "checking", "publishing")


class Verdict(Record, frozen=True):
    commit: str
    check: str
    passed: bool
    at: float
    clone: str = ""


class Breaker(Record, frozen=True):
    failure_threshold: int = 5
    window_seconds: float = 60
    cooldown_seconds: float = 300
    fallback_agent: str | None = None
    failures: tuple[tuple[float, int | None], ...] = ()  # when, and on which task
    open_until: float | None = None
    reason: str | None = None


class TaskFile(Record, frozen=True):
    digest: str = ""
    branch: str | None = None  # that the checkout was on
    commit: str | None = None  # in a shared queue: the newest published commit of that checkout
    read_at: float = 0
    unit: str | None = None
    order: str | None = None
    done_keys: tuple[str, ...] = ()  # the ids of its ticked boxes, which other files may depend on


class Event(Record, frozen=True):
    seq: int
    at: float
    kind: str
    task: int | None = None
    actor: str | None = None
    detail: str | None = None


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
    workdir: str | None = None
