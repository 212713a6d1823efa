"""A request to land a branch, and the states that it goes through."""

from typing import Literal

from agent_queue.core.model.check import Check
from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.record import Record
from agent_queue.core.model.report import TestId
from agent_queue.core.model.status import Standing

Land = Literal["push", "pr", "pr-per-task"]


class Route(Record, frozen=True):
    """Where a branch goes and what it must pass. Requests with equal routes can share a check."""

    target: str
    remote: str | None = None
    check: Check | None = None  # None lands work untested
    prove: bool = False  # the branch changes the check, which must show that it can still fail
    confined: bool = False  # a preset's agent wrote it, so its code runs in the sandbox
    land: Land = "push"

    @property
    def command(self) -> str:
        """Return the check as one line, which is empty if there is nothing to run."""
        return self.check.command if self.check else ""


class LandingRequest(Record, frozen=True):
    """This asks for the commits of a branch, up to `head`, to land by a route."""

    branch: str
    head: str
    route: Route
    since: str | None = None  # where the branch's own commits begin
    rebase: bool = True
    delete_branch: bool = False
    task: int | None = None
    result: str | None = None
    host: str = ""
    clone: str = ""
    ref: str | None = None  # where other clones find `head`
    awaited: bool = True  # whether a caller will come for the outcome
    reverts: int | None = None  # the task that it undoes
    pull: str | None = None  # the branch of the one pull request that it is for
    takes_in_target: bool = False  # it merges the target into a pull request
    retired: tuple[str, ...] = ()  # the tests that the gate has seen go, as in its evidence
    new_tests: tuple[TestId, ...] = ()  # likewise, those that it has seen come
    failing_tests: tuple[TestId, ...] = ()  # and those that it has seen fail

    @property
    def concerns(self) -> int | None:
        """Return the task whose work it lands or undoes, if any."""
        return self.task or self.reverts

    @property
    def is_update(self) -> bool:
        """Return whether it only brings a pull request up to date, with no agent's work in it."""
        return self.takes_in_target and self.task is None


class Size(Record, frozen=True):
    """This is how much a change touches, apart from the ticks in task lists."""

    files: int
    added: int
    removed: int
    paths: tuple[str, ...] = ()  # the first few


class Offer(Record, frozen=True):
    """Work that waits for a person's approval."""

    change: str  # its id, which a clean rebase keeps
    text: str
    request: LandingRequest | None = None  # None if its agent says that nothing needs to change
    flagged: tuple[str, ...] = ()  # the files in which the gate found something


class GateRecord(Record, frozen=True):
    """What the gate remembers of a task, or of a branch that is no task's."""

    refused: tuple[str, ...] = ()  # as kind:path
    offer: Offer | None = None
    approved: str | None = None  # the change that a person let through
    cleared: str | None = None  # the change that a person let through before its tests had run
    reviewed: str | None = None  # the change that the reviewer let through
    # Who let through the work that was last admitted.
    judged_by: Literal["agent", "person"] | None = None
    evidence: Evidence | None = None
    rounds: int = 0  # of the reviewer's remarks
    flags: tuple[str, ...] = ()  # for the report
    flaked: str | None = None  # what failed as it landed, and then passed
    size: Size | None = None  # of the work that waits for approval, or else of what has landed


class Candidate(Record, frozen=True):
    """What a request becomes on top of `base`."""

    base: str
    commit: str
    ticked: tuple[int, ...] = ()  # tasks whose boxes `commit` ticks


class Merged(Record, frozen=True, tag=True):
    """The branch has landed."""

    commit: str
    base: str | None = None  # unknown if someone else pushed it
    flaky: bool = False
    flaky_tests: tuple[TestId, ...] = ()  # that failed in its batch, and then passed
    note: str | None = None  # why the local target stays behind
    # The branch of the pull request that it is on, and so not yet on the target.
    pull: str | None = None


class Conflicted(Record, frozen=True, tag=True):
    """The branch conflicts with `base` in these files."""

    base: str
    files: tuple[str, ...]
    clash: str = ""  # what the two define twice, if they merge cleanly


class CheckLog(Record, frozen=True):
    """This says where the output of a failed check is, and what failed."""

    path: str
    tail: str
    host: str | None = None  # if it is on another machine than the one that asked
    step: str | None = None  # the one that failed
    # Each test with its message. Only the first few have one.
    failed_tests: tuple[tuple[TestId, str], ...] = ()


class CheckFailed(Record, frozen=True, tag=True):
    """The check failed with the branch on top of `base`."""

    base: str
    log: CheckLog
    is_clash: bool = False  # it passes without the newer work
    was_focused: bool = False  # the failed tests, or the failed step, were enough to find it
    flaky_tests: tuple[TestId, ...] = ()  # which it brought in, if that is why it is refused


class TestsLost(Record, frozen=True, tag=True):
    """The check passed, but without tests that the gate had not seen go.

    The work therefore goes back to the gate.
    """

    tests: tuple[TestId, ...]
    retired: tuple[str, ...]


class TargetRed(Record, frozen=True, tag=True):
    """The check fails on the target itself, so the branch is not to blame."""

    base: str
    log: CheckLog
    hint: str


class Errored(Record, frozen=True, tag=True):
    """The landing stopped on an error, which says nothing about the check."""

    code: str
    message: str
    hint: str


class Withdrawn(Record, frozen=True, tag=True):
    """The request was taken back before it landed."""


LandingResult = Merged | Conflicted | CheckFailed | TestsLost | TargetRed | Errored | Withdrawn


class Queued(Record, frozen=True, tag=True):
    """It waits for the merge worker."""

    # The clone that could not land it for its owner, and when.
    passed_on: tuple[str, float] | None = None


class Checking(Record, frozen=True, tag=True):
    """The merge worker has taken it up."""


class Publishing(Record, frozen=True, tag=True):
    """Its last push is under way, so it can no longer be withdrawn."""


class Closed(Record, frozen=True, tag=True):
    """It has ended. It is `delivered` once no caller waits to hear the outcome."""

    outcome: LandingResult
    at: float
    seconds: dict[str, float] | None = None  # that each step took
    delivered: bool = False


class Landing(Record, frozen=True):
    """A landing is a request in the merge queue, with how far it has come."""

    id: int
    request: LandingRequest
    requested_at: float
    state: Queued | Checking | Publishing | Closed = Queued()
    token: str | None = None  # of the claim that asked
    task_was: Standing | None = None  # where a task without a claim goes back to
    pushes: tuple[Candidate, ...] = ()  # every one that was begun, since any of them may yet arrive
    restarts: int = 0

    @property
    def is_open(self) -> bool:
        return not isinstance(self.state, Closed)

    @property
    def outcome(self) -> LandingResult | None:
        return self.state.outcome if isinstance(self.state, Closed) else None

    @property
    def closed_at(self) -> float:
        return self.state.at if isinstance(self.state, Closed) else 0

    @property
    def commit(self) -> str | None:
        """Return the commit that it landed as, or would if its last push arrived."""
        if isinstance(self.outcome, Merged):
            return self.outcome.commit
        return self.pushes[-1].commit if self.pushes else None
