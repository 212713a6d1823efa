"""Takes a landing from queued to closed, and applies its outcome to its task."""

from collections.abc import Mapping, Sequence

from agent_queue.core import attempt_blame
from agent_queue.core.checks import flakes
from agent_queue.core.errors import QueueError
from agent_queue.core.forge import proposals, repairs
from agent_queue.core.gate import evidence
from agent_queue.core.model.check import ONLY_STEP
from agent_queue.core.model.landing import (
    Candidate,
    CheckFailed,
    Checking,
    Closed,
    Conflicted,
    Errored,
    GateRecord,
    Landing,
    LandingRequest,
    LandingResult,
    Merged,
    Publishing,
    Queued,
    Size,
    TargetRed,
    TestsLost,
    Withdrawn,
)
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import Excused, NeedsPerson, Standing
from agent_queue.core.model.task import Completion
from agent_queue.core.push_refusals import CONTENT_REFUSED
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling import claims
from agent_queue.core.tasklists import due_ticks
from agent_queue.core.tasks import completion, failures, inbox, undoing
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.tasks.transitions import restore, transition
from agent_queue.core.text import listing, one_line, unique

MAX_RESTARTS = 8
KEPT_OUTCOMES = 50
KEPT_FOR_LIVE_BRANCHES = 500
Seconds = dict[str, float]


def still_open(queue: Queue, landing_ids: Sequence[int]) -> list[Landing]:
    """Return those of the landings that have not been closed or withdrawn since they were read."""
    found = (queue.ledger.landings.get(landing_id) for landing_id in landing_ids)
    return [landing for landing in found if landing and landing.is_open]


def is_for_another(landing: Landing, clone: str) -> bool:
    """Return whether the landing was asked for by another clone of a shared queue."""
    return bool(clone) and landing.request.clone not in ("", clone)


def begin_checking(
    queue: Queue, landing_ids: Sequence[int], pushes_are_settled: bool = False
) -> None:
    """Mark these landings as being checked.

    One whose push a killed merge worker began stays as it is until `pushes_are_settled`. It cannot
    be withdrawn until we know whether that push arrived.
    """
    for landing in still_open(queue, landing_ids):
        if pushes_are_settled or not isinstance(landing.state, Publishing):
            queue.put_landing(replace(landing, state=Checking()))


def end_round(queue: Queue, landing_ids: Sequence[int]) -> None:
    """Queue again those of a train's landings that were still being checked as it ended."""
    for landing in still_open(queue, landing_ids):
        if isinstance(landing.state, Checking):
            queue.put_landing(replace(landing, state=Queued()))


def begin_publishing(
    queue: Queue, candidates: Mapping[int, Candidate], pull: str | None = None
) -> bool:
    """Record the candidates before a push, and return whether it may go ahead.

    It may not if their pull request has ended, or if one was withdrawn, since others are stacked on
    it.
    """
    landings = still_open(queue, list(candidates))
    if len(landings) < len(candidates) or (pull and not queue.ledger.pulls[pull].is_live):
        return False
    for landing in landings:
        queue.ledger.has_confined_work |= landing.request.route.confined
        queue.put_landing(
            replace(landing, state=Publishing(), pushes=(*landing.pushes, candidates[landing.id]))
        )
    return True


def restart(queue: Queue, landing_ids: Sequence[int]) -> None:
    """Queue these landings again because the target moved, unless that keeps happening."""
    for landing in still_open(queue, landing_ids):
        again = queue.put_landing(replace(landing, state=Queued(), restarts=landing.restarts + 1))
        if again.restarts >= MAX_RESTARTS:
            message = f"{landing.request.route.target} moved during each of {MAX_RESTARTS} tries."
            close(queue, again, Errored("target_busy", message, "run the same command again"))


def refuse(
    queue: Queue,
    landing_id: int,
    outcome: LandingResult,
    clone: str,
    max_attempts: int,
    seconds: Seconds,
) -> None:
    """Close a landing with an outcome other than a merge.

    Another clone's request is left to others instead, if the fault may be this machine's.
    """
    for landing in still_open(queue, [landing_id]):
        has_turns = is_for_another(landing, clone) and landing.restarts < MAX_RESTARTS
        if has_turns and attempt_blame.may_be_this_machines(outcome):
            queue.put_landing(
                replace(landing, state=Queued((clone, queue.now)), restarts=landing.restarts + 1)
            )
        else:
            close(queue, landing, outcome, max_attempts, seconds)


def record_merge(
    queue: Queue, landing_id: int, merged: Merged, ticked: Sequence[int], seconds: Seconds
) -> None:
    """Close a landing as merged, and record its flaky tests and the boxes that it ticked."""
    for landing in still_open(queue, [landing_id]):
        close(queue, landing, merged, seconds=seconds)
        flakes.record(queue, merged.flaky_tests)
        if merged.pull:
            proposals.record_ticks(queue, merged.pull, tuple(ticked))
            continue
        # A checkout gets these ticks with the commit. On disk they would be in its way.
        for task_id in ticked:
            due_ticks.record(queue, task_id)


def note_size(queue: Queue, task_id: int, size: Size) -> None:
    """Record how much a task's landing has changed. A repair of its pull request adds to that."""
    task = queue.get(task_id)
    earlier = task.gate.size
    if earlier and task.proposal and task.proposal.commit:
        paths = unique((*earlier.paths, *size.paths))
        files = max(len(paths), earlier.files, size.files)
        size = Size(files, earlier.added + size.added, earlier.removed + size.removed, paths)
    queue.change(task_id, gate=replace(task.gate, size=size))


def note_results(queue: Queue, landings: Sequence[Landing]) -> None:
    """Note for each landing's task that the check reported on single tests, and missed none."""
    for landing in landings:
        if task := queue.find(landing.request.task or 0):
            queue.change(task.id, gate=evidence.with_whole_run(task.gate))


def give_up(queue: Queue, clone: str, error: QueueError) -> bool:
    """Close this clone's requests with an error that blames nobody. Return whether it had any."""
    ours = [landing for landing in queue.open_landings() if not is_for_another(landing, clone)]
    for landing in ours:
        close(queue, landing, errored(error))
    return bool(ours)


def errored(error: QueueError) -> Errored:
    return Errored(error.code, error.message, error.hint)


def close(
    queue: Queue,
    landing: Landing,
    outcome: LandingResult,
    max_attempts: int = 0,
    seconds: Seconds | None = None,
) -> Landing:
    """Close a landing, apply its outcome to its pull request, task or branch, and return it."""
    request = landing.request
    closed = Closed(outcome, queue.now, seconds, delivered=not request.awaited)
    landing = queue.put_landing(replace(landing, state=closed))
    _forget_old(queue)

    task = queue.find(request.task) if request.task else None
    if isinstance(outcome, Merged) and outcome.pull:
        proposals.record_push(queue, request, outcome)
    elif request.is_update:
        repairs.for_failed_update(queue, request.pull, outcome)
    elif task is None:
        _close_without_task(queue, landing, outcome)
    elif isinstance(outcome, Merged):
        landed_from = request.head if request.delete_branch else None
        landed = Completion(
            queue.now, commit=outcome.commit, base=outcome.base, landed_from=landed_from
        )
        completion.finish(queue, task.id, task.agent or "merge", request.result, landed)
    else:
        _hand_back(queue, task.id, landing, outcome, max_attempts)

    if isinstance(outcome, Merged) and outcome.flaky:
        _note_flake(queue, request, outcome)
    return landing


def _close_without_task(queue: Queue, landing: Landing, outcome: LandingResult) -> None:
    """Log the outcome of a branch that is no task's, and update what the gate knows of it."""
    request = landing.request
    _owe_ticks_again(queue, request, outcome)
    queue.log(status_word(landing), detail=request.branch)

    if request.reverts and not isinstance(outcome, Merged):
        completion.release_held_for(queue, request.reverts)

    gates = queue.ledger.branch_gates
    if isinstance(outcome, TestsLost):
        record = gates.get(request.branch, GateRecord())
        gates[request.branch] = evidence.with_lost(record, outcome)
    elif isinstance(outcome, Merged):
        gates.pop(request.branch, None)
        if request.reverts:
            undoing.record_revert(queue, request.reverts, outcome.commit)


def _note_flake(queue: Queue, request: LandingRequest, merged: Merged) -> None:
    """Record in the history, and on the task, what failed and then passed."""
    what = listing(merged.flaky_tests, 3) or "the check"
    queue.log("flake", request.task, detail=f"{what} failed, then passed, on {request.branch}")
    if task := queue.find(request.task or 0):
        queue.change(task.id, gate=replace(task.gate, flaked=what))


def _owe_ticks_again(queue: Queue, request: LandingRequest, outcome: LandingResult) -> None:
    """If a pull request of ticks could not be made, close it and owe its ticks again."""
    pull = queue.ledger.pulls.get(request.pull or "")
    if pull and isinstance(outcome, Errored | TargetRed | Conflicted):
        queue.ledger.owed_ticks = (*queue.ledger.owed_ticks, *pull.ticked)
        queue.put_pull(replace(pull, state="closed", changed_at=queue.now))


def _hand_back(
    queue: Queue, task_id: int, landing: Landing, outcome: LandingResult, max_attempts: int
) -> None:
    """Return a task whose work did not land to its worker, or to the queue.

    A failure of its own counts against it. After any other, its finished work is kept.
    """
    if queue.get(task_id).claim:
        transition(queue, task_id, "in-progress")
        task = claims.heartbeat(queue, task_id, Caller())
    else:
        task = restore(queue, task_id, landing.task_was or Standing())

    if failure := attempt_blame.failure_of_landing(outcome):
        if attempt_blame.yields_to_others(queue, task, outcome, max_attempts):
            failures.give_way(queue, task_id, failure, summary(landing))
        else:
            failures.count_attempt(queue, task_id, failure, summary(landing), max_attempts)
        return

    if task.is_runners or (task.gate.approved and not task.claim):
        queue.change(
            task_id,
            result=landing.request.result,
            work=replace(task.work, finished_head=landing.request.head),
        )
    if isinstance(outcome, TestsLost):
        queue.change(task_id, gate=evidence.with_lost(task.gate, outcome))
        failures.return_to_gate(queue, task_id, summary(landing))
        return
    is_refused = isinstance(outcome, Errored) and outcome.code == CONTENT_REFUSED
    if is_refused and (task.is_runners or not task.claim):
        _ask_about_refusal(queue, task_id, landing)
        return

    excuse = _excuse_for(outcome, landing.request.clone, queue.now)
    failures.excuse(queue, task_id, excuse, summary(landing))


def _ask_about_refusal(queue: Queue, task_id: int, landing: Landing) -> None:
    """Put in the inbox a task whose commit the remote will not take. Its work stays finished."""
    way_on = f"If you allow that there, it lands as it is after: agent-queue unhold {task_id}"
    need = NeedsPerson("help", f"{summary(landing)}\n{way_on}")
    task = inbox.wait_for_person(queue, task_id, Caller(), need)
    queue.change(task_id, work=replace(task.work, finished_head=landing.request.head))


def _excuse_for(outcome: LandingResult, clone: str, now: float) -> Excused:
    """Return the record of a failure that is not the task's own, and so costs no attempt."""
    if isinstance(outcome, TargetRed):
        return Excused("target_red", now, detail=outcome.log.tail, hint=outcome.hint)
    if isinstance(outcome, Errored):
        return Excused(outcome.code, now, hint=outcome.hint, clone=clone)
    return Excused("merge_cancelled", now)


def add_note(queue: Queue, landing_ids: Sequence[int], clone: str, note: str) -> None:
    """Add to this clone's merged landings a note on why its local target stays behind."""
    for landing_id in landing_ids:
        landing = queue.ledger.landings.get(landing_id)
        if landing is None or is_for_another(landing, clone):
            continue
        state = landing.state
        if isinstance(state, Closed) and isinstance(state.outcome, Merged):
            noted = replace(state.outcome, note=note)
            queue.put_landing(replace(landing, state=replace(state, outcome=noted)))


def deliver(queue: Queue, landing: Landing) -> Landing:
    """Note that the landing's caller has come for the outcome, and return it as it now is."""
    stored = queue.ledger.landings.get(landing.id)
    if stored and isinstance(stored.state, Closed):
        return queue.put_landing(replace(stored, state=replace(stored.state, delivered=True)))
    return landing


_WORDS = {
    Queued: "queued",
    Checking: "checking",
    Publishing: "publishing",
    Merged: "merged",
    Conflicted: "conflict",
    CheckFailed: "check_failed",
    TargetRed: "check_failed",
    TestsLost: "tests_lost",
    Errored: "error",
    Withdrawn: "cancelled",
}


def status_word(landing: Landing) -> str:
    """Return the `status` that an answer gives for this landing."""
    if isinstance(landing.outcome, Merged) and landing.outcome.pull:
        return proposals.WAITS
    return _WORDS[type(landing.outcome or landing.state)]


def summary(landing: Landing) -> str:
    """Return in a few words how the landing went."""
    branch = landing.request.branch
    target = landing.request.route.target
    match landing.outcome:
        case Merged(pull=str(pull)):
            return f"{branch} is on {pull}, which waits to be merged into {target}"
        case Merged():
            return f"{branch} is on {target}"
        case Conflicted(clash=clash) if clash:
            return f"clashes with {target}: {one_line(clash, 400)}"
        case Conflicted(files=files):
            return f"conflicts with {target} in {listing(files)}"
        case CheckFailed(flaky_tests=flaky) if flaky:
            return f"it adds a flaky test, which failed and then passed: {listing(flaky, 3)}"
        case CheckFailed(is_clash=True):
            return f"it passes alone, but the check fails with newer work on {target}"
        case CheckFailed(log=log) if log.step not in (None, ONLY_STEP):
            return f"the check failed on top of {target}, at the step {log.step}"
        case CheckFailed():
            return f"the check failed on top of {target}"
        case TestsLost(tests=tests):
            return f"the check passes, but no longer runs {listing(tests, 3)}"
        case TargetRed():
            return f"the check fails on {target} itself, so {branch} is not to blame"
        case Errored(message=message):
            return message
        case Withdrawn():
            return "the request to merge was cancelled"
        case None:
            return f"{branch} is waiting to land"


def _forget_old(queue: Queue) -> None:
    """Delete old closed landings. Those that may still be asked for are kept longer."""
    closed = [landing for landing in queue.ledger.landings.values() if not landing.is_open]
    closed.sort(key=lambda landing: landing.closed_at, reverse=True)
    for age, landing in enumerate(closed[KEPT_OUTCOMES:]):
        # A rebased branch that lives on can be told from an unmerged one only by its record.
        branch_lives_on = isinstance(landing.outcome, Merged) and not landing.request.delete_branch
        is_unheard = isinstance(landing.state, Closed) and not landing.state.delivered
        if not (branch_lives_on or is_unheard) or age >= KEPT_FOR_LIVE_BRANCHES:
            del queue.ledger.landings[landing.id]
