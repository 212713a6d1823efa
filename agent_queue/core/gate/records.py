"""This module stores what the gate has decided, and a person's approval of it."""

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import GateRecord, LandingRequest, Offer
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, graph, inbox, needs
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise

Subject = int | str  # a task, or else a branch


def of(queue: Queue, subject: Subject) -> GateRecord:
    """Return the gate's record for a task or a branch."""
    if isinstance(subject, int):
        return queue.get(subject).gate
    return queue.ledger.branch_gates.get(subject, GateRecord())


def keep(
    queue: Queue,
    subject: Subject,
    record: GateRecord,
    caller: Caller,
    finished: LandingRequest | None = None,
) -> None:
    """Store the gate's record, and tell the inbox if a branch now waits for approval.

    A run that is killed while `finished` is at the gate takes it up again there.
    """
    if isinstance(subject, int):
        authorise(queue.get(subject), caller)
        task = queue.change(subject, gate=record)
        if finished and task.is_runners:
            work = replace(task.work, finished_head=finished.head)
            queue.change(subject, result=finished.result, work=work)
        return

    if record.offer and record.offer != of(queue, subject).offer:
        queue.log(inbox.NEEDS_YOU, detail=f"approval: {subject}")
    queue.ledger.branch_gates[subject] = record


def reviews_of(
    queue: Queue, subject: Subject, settings: tuple[str, ...], is_by_preset: bool
) -> set[str]:
    """Return who must review the work: "agent", "person", both or neither.

    A run can add to what the settings ask, and so can a list, on the task or on a goal above it.
    """
    if isinstance(subject, int):
        tasks = [queue.get(subject)]
    else:
        # A branch that names no task may be the work of any claim that has named no branch.
        tasks = [task for task in queue.active() if not task.work.branch]

    asked = set(settings)
    for task in tasks:
        asked.update(member.review for member in graph.lineage(queue, task) if member.review)
        asked.update(task.asked_reviews)
    if "auto" in asked and is_by_preset:
        asked.add("agent")
    return asked - {"none", "auto"}


def note_set_aside(queue: Queue, task_id: int, note: str) -> None:
    """Record in the task's history that temporary files were left out of its commit."""
    queue.log("set_aside", task_id, detail=note)


def drop_offer(queue: Queue, branch: str) -> bool:
    """Forget a branch's pending approval, and return whether it had one."""
    record = of(queue, branch)
    if record.offer is None or record.offer.change == record.approved:
        return False
    del queue.ledger.branch_gates[branch]
    return True


def require_shown(queue: Queue, subject: Subject, change: str) -> None:
    """Raise if the work that waits for approval is not the change that the person was shown.

    A page may have been open since before the work changed.
    """
    offer = of(queue, subject).offer
    if offer and offer.change != change:
        raise QueueError(
            "illegal_state",
            "The work has changed since it was shown. Read it again.",
            "agent-queue inbox",
        )


def approve(queue: Queue, subject: Subject) -> Offer:
    """Record a person's approval of the work that waits for it, and return what was approved.

    Work with a branch must then be submitted again, and passes if it is still the same change.
    A task with nothing to land completes at once.
    """
    offer = _require_offer(queue, subject)
    record = replace(of(queue, subject), approved=offer.change, judged_by="person")
    keep(queue, subject, record, Caller())

    if isinstance(subject, str):
        queue.log("approved", None, OPERATOR, subject)
        return offer
    queue.log("approved", subject, OPERATOR, None)
    if offer.request is None:
        completion.complete(queue, subject, Caller(), queue.get(subject).result)
    return offer


def _require_offer(queue: Queue, subject: Subject) -> Offer:
    """Return the pending approval of a task or a branch, or raise if it has none."""
    offer = of(queue, subject).offer
    if isinstance(subject, str):
        if offer is None:
            message = f"{subject} does not wait for approval."
            raise QueueError("nothing_to_approve", message, "agent-queue inbox")
        return offer

    task = queue.get(subject)
    if task.needs and task.needs.kind == "approval" and offer:
        return offer
    hint = needs.next_command(task) if task.needs else "agent-queue inbox"
    raise QueueError("nothing_to_approve", f"Task {subject} does not wait for approval.", hint)
