"""Keeping what the gate has decided, and a person's approval of it."""

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import GateRecord, LandingRequest, Offer
from agent_queue.core.model.record import replace
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import completion, graph, inbox, needs
from agent_queue.core.tasks.callers import OPERATOR, Caller, authorise

Subject = int | str  # a task, or else a branch


def of(queue: Queue, subject: Subject) -> GateRecord:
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
    """A run that is killed while `finished` is at the gate takes it up again there."""
    if isinstance(subject, int):
        authorise(queue.get(subject), caller)
        task = queue.change(subject, gate=record)
        if finished and task.is_runners:
            queue.change(
                subject,
                result=finished.result,
                work=replace(task.work, finished_head=finished.head),
            )
        return
    if record.offer and record.offer != of(queue, subject).offer:
        queue.log(inbox.NEEDS_YOU, detail=f"approval: {subject}")
    queue.ledger.branch_gates[subject] = record


def reviews_of(
    queue: Queue, subject: Subject, settings: tuple[str, ...], is_by_preset: bool
) -> set[str]:
    """A run can add to what the settings ask, and so can a list, on the task or on a goal above it."""
    # A branch that names no task may be the work of any claim that has named no branch.
    tasks = (
        [queue.get(subject)]
        if isinstance(subject, int)
        else [task for task in queue.active() if not task.work.branch]
    )
    asked = {
        member.review for task in tasks for member in graph.lineage(queue, task) if member.review
    }
    asked.update(review for task in tasks for review in task.asked_reviews)
    asked.update(settings)
    if "auto" in asked and is_by_preset:
        asked.add("agent")
    return asked - {"none", "auto"}


def note_set_aside(queue: Queue, task_id: int, note: str) -> None:
    queue.log("set_aside", task_id, detail=note)


def drop_offer(queue: Queue, branch: str) -> bool:
    """False if that branch does not wait for approval."""
    record = of(queue, branch)
    if record.offer is None or record.offer.change == record.approved:
        return False
    del queue.ledger.branch_gates[branch]
    return True


def require_shown(queue: Queue, subject: Subject, change: str) -> None:
    """A page may have been open since before the work changed."""
    offer = of(queue, subject).offer
    if offer and offer.change != change:
        raise QueueError(
            "illegal_state",
            "The work has changed since it was shown. Read it again.",
            "agent-queue inbox",
        )


def approve(queue: Queue, subject: Subject) -> Offer:
    """Work with a branch must then be handed in again, and passes if it is still the same change."""
    record = of(queue, subject)
    if isinstance(subject, str):
        if record.offer is None:
            raise QueueError(
                "nothing_to_approve", f"{subject} does not wait for approval.", "agent-queue inbox"
            )
    elif not (
        (task := queue.get(subject)).needs and task.needs.kind == "approval" and record.offer
    ):
        hint = needs.next_command(task) if task.needs else "agent-queue inbox"
        raise QueueError("nothing_to_approve", f"Task {subject} does not wait for approval.", hint)
    assert record.offer is not None
    keep(
        queue, subject, replace(record, approved=record.offer.change, judged_by="person"), Caller()
    )
    task_id = subject if isinstance(subject, int) else None
    queue.log("approved", task_id, OPERATOR, None if task_id else str(subject))
    if task_id and record.offer.request is None:
        completion.complete(queue, task_id, Caller())
    return record.offer
