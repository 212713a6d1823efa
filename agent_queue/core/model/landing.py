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
        """Its check as one line, which is empty if there is nothing to run."""
        return self.check.command if self.check else ""


class LandingRequest(Record, frozen=True):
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
    def is_update(self) -> bool:
        """Of a pull request, with no agent's work in it."""
        return self.takes_in_target and self.task is None


class Offer(Record, frozen=True):
    """Work that waits for a person's approval."""

    change: str  # its id, which a clean rebase keeps
    text: str
    request: LandingRequest | None = None  # None if its agent says that nothing needs to change


class GateRecord(Record, frozen=True):
    """What the gate remembers of a task, or of a branch that is no task's."""

    refused: tuple[str, ...] = ()  # as kind:path
    offer: Offer | None = None
    approved: str | None = None  # the change that a person let through
    cleared: str | None = None  # the change that a person let through before its tests had run
    reviewed: str | None = None  # the change that the reviewer let through
    judged_by: Literal["agent", "person"] | None = (
        None  # who let through the work that was last admitted
    )
    evidence: Evidence | None = None
    rounds: int = 0  # of the reviewer's remarks
    flags: tuple[str, ...] = ()  # for the report
    flaked: str | None = None  # what failed as it landed, and then passed


class Candidate(Record, frozen=True):
    """What a request becomes on top of `base`."""

    base: str
    commit: str
    ticked: tuple[int, ...] = ()  # tasks whose boxes `commit` ticks


class Merged(Record, frozen=True, tag=True):
    commit: str
    base: str | None = None  # unknown if someone else pushed it
    flaky: bool = False
    flaky_tests: tuple[TestId, ...] = ()  # that failed in its batch, and then passed
    note: str | None = None  # why the local target stays behind
    pull: str | None = (
        None  # the branch of the pull request that it is on, and so not yet on the target
    )


class Conflicted(Record, frozen=True, tag=True):
    base: str
    files: tuple[str, ...]


class CheckLog(Record, frozen=True):
    path: str
    tail: str
    host: str | None = None  # if it is on another machine than the one that asked
    step: str | None = None  # the one that failed
    failed_tests: tuple[
        tuple[TestId, str], ...
    ] = ()  # each with its message; the first few have one


class CheckFailed(Record, frozen=True, tag=True):
    base: str
    log: CheckLog
    is_clash: bool = False  # it passes without the newer work
    was_focused: bool = False  # the failed tests, or the failed step, were enough to find it
    flaky_tests: tuple[TestId, ...] = ()  # which it brought in, if that is why it is refused


class TestsLost(Record, frozen=True, tag=True):
    """The check passed without tests that the gate had not seen go. So the work goes back to the gate."""

    tests: tuple[TestId, ...]
    retired: tuple[str, ...]


class TargetRed(Record, frozen=True, tag=True):
    base: str
    log: CheckLog
    hint: str


class Errored(Record, frozen=True, tag=True):
    code: str
    message: str
    hint: str


class Withdrawn(Record, frozen=True, tag=True):
    pass


LandingResult = Merged | Conflicted | CheckFailed | TestsLost | TargetRed | Errored | Withdrawn


class Queued(Record, frozen=True, tag=True):
    passed_on: tuple[str, float] | None = (
        None  # the clone that could not land it for its owner, and when
    )


class Checking(Record, frozen=True, tag=True):
    pass


class Publishing(Record, frozen=True, tag=True):
    """Its last push is under way, so it can no longer be withdrawn."""


class Closed(Record, frozen=True, tag=True):
    outcome: LandingResult
    at: float
    seconds: dict[str, float] | None = None  # that each step took
    delivered: bool = False


class Landing(Record, frozen=True):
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
        """What it landed as, or would if its last push arrived."""
        if isinstance(self.outcome, Merged):
            return self.outcome.commit
        return self.pushes[-1].commit if self.pushes else None
