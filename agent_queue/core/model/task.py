"""A task, and the records that belong to it."""

from typing import TypedDict

from agent_queue.core.model.issue import IssueLink
from agent_queue.core.model.landing import GateRecord
from agent_queue.core.model.pull_request import Proposal
from agent_queue.core.model.record import Record
from agent_queue.core.model.source import Source
from agent_queue.core.model.status import Delay, Failure, Hold, NeedsPerson, Standing, Status


class Takeover(Record, frozen=True):
    """This is how a task stood in the inbox when a person took it over."""

    standing: Standing
    agent: str | None = None  # with which it had failed


class Claim(Record, frozen=True):
    """A claim is an agent's ownership of a task, which ends unless its lease is renewed."""

    token: str
    agent: str
    started_at: float
    lease: float
    expires_at: float
    host: str = ""
    # Which of the clones that share the queue. Here and below, it is empty if none do.
    clone: str = ""
    request_id: str | None = None
    runner: str | None = None
    profile: str | None = None
    # The flags of a run that was under way when a worker claimed.
    terms: dict[str, object] | None = None

    @property
    def renewed_at(self) -> float:
        return self.expires_at - self.lease

    takeover: Takeover | None = None


class Usage(Record, frozen=True):
    tokens: int = 0
    cost: float = 0


class Conversation(Record, frozen=True):
    """This identifies an agent's conversation, which its CLI can resume."""

    id: str
    profile: str
    folder: str
    clone: str = ""
    wording: str = ""  # digest of the task as the agent was told it
    totals: Usage = Usage()  # as its CLI last reported them
    program: str = ""  # of the preset, unless the user's own command started it


class Account(Record, frozen=True):
    """This is what a task's agents have said of their work, over all of its attempts."""

    subject: str | None = None  # the first that was proposed, which names its pull request
    descriptions: tuple[str, ...] = ()  # that of the work itself, and then those of its repairs
    body: tuple[str, ...] = ()  # for the commit that is being made
    authors: tuple[str, ...] = ()  # of that commit, each with its model if we know it
    notes: tuple[str, ...] = ()  # for later tasks
    needs_subject: bool = False  # a hook has refused the last one


class Work(Record, frozen=True):
    """This says where the work that has been done on a task is."""

    branch: str | None = None
    worktree: str | None = None
    base: str | None = None  # the commit that it stands on
    clone: str = ""  # which one has that branch and worktree
    pushed: str | None = None  # the ref on the remote that has the latest of it
    resumed_from: tuple[str, ...] = ()  # pushed commits that another clone went on from
    files: tuple[str, ...] = ()  # that its present owner has changed
    message: str | None = None  # for its commit, as its agent proposed it
    account: Account = Account()
    finished_head: str | None = None  # it needs no agent, only another try at landing
    unread: bool = False  # the task has changed since its worker was given it
    confined: bool = False  # a preset's agent has had a hand in it
    conversation: Conversation | None = None
    takes_in_target: bool = False  # it starts from a merge of the target into its pull request
    first_base: str | None = None  # the commit on which it began, before any repair
    pushing: str | None = None  # the ref of a push that has begun, and may have arrived


class Completion(Record, frozen=True):
    """This records when a task was completed, and as which commit."""

    at: float
    token: str | None = None  # of the claim that completed it
    commit: str | None = None
    base: str | None = None  # the target before it landed
    landed_from: str | None = None  # the head of its branch then, if that branch is to be deleted


class Landed(Record, frozen=True):
    """One change of a task is on the target. It lies between `base` and `head`."""

    commit: str  # on the target, which after a squash is not `head`
    base: str | None
    head: str


class Orchestrated(Record, frozen=True):
    """What the orchestrator changed, so that it can undo that and nothing else."""

    raised_from: int | None = None
    assigned: bool = False
    moved: bool = False


class Relay(Record, frozen=True):
    """These are the limits of a relay: a goal whose steps run in a chain, each with a role."""

    token_budget: int | None = None
    min_quality: float = 0


class Task(Record, frozen=True):
    """A task is one piece of work for an agent, or a goal that groups other tasks."""

    id: int
    title: str
    position: float
    created_at: float
    updated_at: float

    description: str = ""
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    named_files: tuple[str, ...] = ()
    role: str | None = None
    meta: dict[str, object] | None = None
    source: Source | None = None
    issue: IssueLink | None = None
    needs_no_change: bool = False
    review: str | None = None  # who reviews it, whatever the settings say
    asked_reviews: tuple[str, ...] = ()  # by the `--review` of runs
    # The flag of a run that keeps its work from being pushed to the target.
    begun_with: str | None = None
    may_change: tuple[str, ...] = ()  # globs of the guarded files that a person has let it change
    # An agent put it under its goal, so that goal's `may_change` does not reach it.
    placed_by_agent: bool = False
    hidden: bool = False

    depends_on: tuple[int, ...] = ()
    unknown_dependencies: tuple[str, ...] = ()
    parent: int | None = None
    goal: bool = False
    optional: bool = False
    relay: Relay | None = None

    priority_level: int = 5
    assigned_to: str | None = None
    orchestrated: Orchestrated = Orchestrated()
    overrides: tuple[str, ...] = ()  # what a person decided, which the orchestrator leaves alone

    # Only `transitions.transition` changes these.
    status: Status = "pending"
    hold: Hold | None = None
    claim: Claim | None = None
    agent: str | None = None
    completion: Completion | None = None
    moved_at: float = 0  # when its status last changed

    reason: str | None = None
    attempts: int = 0
    failure: Failure | None = None
    delay: Delay | None = None
    work: Work = Work()
    usage: Usage = Usage()
    result: str | None = None
    gate: GateRecord = GateRecord()
    notes: tuple[str, ...] = ()  # its questions, replies and reviews, for its next agent

    proposal: Proposal | None = None
    landed_before: tuple[Landed, ...] = ()  # it was opened again, and these are still in place
    reverted_by: str | None = None  # the commit that last undid its work

    @property
    def awaits_merge(self) -> bool:
        """Return whether it only waits for its pull request. Then it holds no claim or file."""
        return self.proposal is not None and self.proposal.waits

    @property
    def is_on_list_branch(self) -> bool:
        """Return whether its dependants can build on it in its list's open pull request."""
        return (
            self.proposal is not None and self.proposal.waits and self.proposal.carries_dependants
        )

    @property
    def needs(self) -> NeedsPerson | None:
        """Return what it needs from a person, if it is in the inbox."""
        return self.hold if isinstance(self.hold, NeedsPerson) else None

    @property
    def standing(self) -> Standing:
        return Standing(self.status, self.reason, self.hold)

    @property
    def commit(self) -> str | None:
        return self.completion.commit if self.completion else None

    @property
    def takeover(self) -> Takeover | None:
        """Return how it stood in the inbox, if a person has taken it over from there."""
        return self.claim.takeover if self.claim else None

    @property
    def has_begun(self) -> bool:
        """Return whether a run or a worker has had the task, or a person has sent it back."""
        has_work = self.work.branch or self.proposal or self.landed_before
        return bool(has_work or self.failure or self.delay or self.notes)

    @property
    def is_runners(self) -> bool:
        """Return whether `run` holds its claim, and not a worker that claimed it by itself."""
        return self.claim is not None and self.claim.runner is not None

    def silent_since(self, now: float) -> float | None:
        """Return when its lease was last renewed, if it is in progress and that has run out."""
        if self.status == "in-progress" and self.claim and self.claim.expires_at <= now:
            return self.claim.renewed_at
        return None


class Wording(TypedDict, total=False):
    """These are the fields of a task that its author gives."""

    title: str
    description: str
    tags: tuple[str, ...]
    files: tuple[str, ...]
    role: str | None
    meta: dict[str, object] | None
    depends_on: tuple[int, ...]
    priority_level: int
    optional: bool
    needs_no_change: bool
    review: str | None
    may_change: tuple[str, ...]
    placed_by_agent: bool
    goal: bool
    relay: Relay | None
    source: Source | None


class TaskChanges(Wording, total=False):
    """The fields that any decision may change, for mypy to check."""

    position: float
    named_files: tuple[str, ...]
    asked_reviews: tuple[str, ...]
    begun_with: str | None
    hidden: bool
    unknown_dependencies: tuple[str, ...]
    assigned_to: str | None
    orchestrated: Orchestrated
    overrides: tuple[str, ...]
    reason: str | None
    attempts: int
    failure: Failure | None
    delay: Delay | None
    work: Work
    usage: Usage
    result: str | None
    notes: tuple[str, ...]
    gate: GateRecord
    proposal: Proposal | None
    issue: IssueLink | None
    landed_before: tuple[Landed, ...]
    reverted_by: str | None
