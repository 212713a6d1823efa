"""The report, as JSON: what needs a person, and what has become of each task."""

from collections.abc import Collection, Sequence

from agent_queue.core.model.status import FINISHED
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import closing, graph
from agent_queue.core.text import format_time, listing, one_line
from agent_queue.core.views import Json, checks, evidence, inbox, stalls, task_states
from agent_queue.core.views import pulls as pull_views
from agent_queue.core.views.landings import flaky_tests_view
from agent_queue.core.views.task_states import State
from agent_queue.core.views.tasks import evidence_view

MAX_SUMMARY = 600

# These are the report's sections of tasks, with those that need the eye first.
GROUPS = {
    "inbox": "Needs you",
    "open": "Not done",
    "unproven": "Done, but not proven",
    "done": "Done",
    "cancelled": "Cancelled",
}
_WITH_FINISHED_WORK = ("needs_approval", "landing", "to_be_merged", "landed", "no_change")


def page(project: str, queue: Queue, since: float, machine: inbox.Machine) -> Json:
    """Return the report on all that is unfinished, and on what has finished since that time."""
    tasks = [task for task in queue.everything() if _is_of_interest(task)]
    covered = [task for task in tasks if task.status not in FINISHED or _ended_at(task) >= since]
    earlier = sum(task.status == "completed" and _ended_at(task) < since for task in tasks)

    stalled = stalls.stalled(queue, machine.runs)
    report = of_tasks(project, queue, covered, inbox.items(queue, machine), stalled)
    return report | {
        "since": format_time(since) if since else None,
        "done_earlier": earlier,
        "pull_requests": pull_views.open_view(queue),
        "left_out": checks.left_out_view([*machine.unrun_steps, *machine.failing_steps]),
    }


def of_tasks(
    project: str,
    queue: Queue,
    tasks: Sequence[Task],
    items: list[Json],
    stalled: Collection[int] = (),
) -> Json:
    """Return a report on these tasks and items of the inbox."""
    in_inbox = {item["id"] for item in items}
    states = [task_states.of(task, stalled) for task in tasks]
    entries = [
        entry(queue, task, state, task.id in in_inbox)
        for task, state in zip(tasks, states, strict=True)
        if task.id in in_inbox or _is_worth_a_section(task, state)
    ]
    order = list(GROUPS)
    counts = task_states.counts(states)
    return {
        "project": project,
        "counts": counts,
        "inbox": items,
        "needs_you": inbox.needs_you(items),
        "flaky_tests": flaky_tests_view(queue),
        "tasks": sorted(entries, key=lambda each: order.index(each["group"])),
        "not_started": counts.get("not started", 0),
        "tokens": sum(task.usage.tokens for task in tasks),
        "cost": round(sum(task.usage.cost for task in tasks), 4),
    }


def _is_of_interest(task: Task) -> bool:
    """Return whether a report counts the task. A deleted one counts while its work is landed."""
    return not task.goal and (not task.hidden or bool(task.commit or task.landed_before))


def _ended_at(task: Task) -> float:
    return task.completion.at if task.completion else task.moved_at


def _is_worth_a_section(task: Task, state: State) -> bool:
    """Return whether there is more to say of the task than its count does."""
    if state == "cancelled":
        return task.has_begun
    return state != "not_started"


def entry(queue: Queue, task: Task, state: State, is_in_inbox: bool = False) -> Json:
    """Return what the report says of one task. It says nothing that only an earlier try earned."""
    has_work = state in _WITH_FINISHED_WORK
    is_unproven = has_work and evidence.is_unproven(task)
    size = task.gate.size if has_work else None
    summary = _summary(task) if has_work or state == "marked_done" else ""
    return {
        "id": task.id,
        "title": task.title,
        "status": task.status,
        "state": state,
        "label": task_states.STATES[state][0],
        "group": _group(task, is_unproven, is_in_inbox),
        "reason": None if task.completion else task.reason,
        "remarks": _remarks(queue, task, state),
        "summary": summary,
        "commit": task.commit,
        "size": size and {"files": size.files, "added": size.added, "removed": size.removed},
        "files": size.paths if size else (),
        "evidence": evidence_view(task) if has_work else None,
        "proof": evidence.line(task) if has_work else None,
        "unproven": is_unproven,
        "flags": task.gate.flags if has_work else (),
        "flaky": task.gate.flaked if has_work else None,
        "attempts": task.attempts,
        "pull_request": task.proposal.url if task.proposal else None,
        "issue": task.issue.url if task.issue else None,
        "tokens": task.usage.tokens,
        "cost": round(task.usage.cost, 4),
    }


def _summary(task: Task) -> str:
    """Return what the change does, as its commit says, and on a second line what else was said.

    Agents put the commit's message last, after how they went about the work or a repair.
    """
    rest = closing.read(task.result).description
    body = [passage for passage in task.work.account.body if passage in rest]
    for passage in body:
        rest = rest.replace(passage, "")
    parts = (one_line(part, MAX_SUMMARY) for part in (" ".join(body), rest) if part.strip())
    return "\n".join(parts)


def _group(task: Task, is_unproven: bool, is_in_inbox: bool) -> str:
    if is_in_inbox:
        return "inbox"
    if task.status == "cancelled":
        return "cancelled"
    if task.status != "completed":
        return "open"
    return "unproven" if is_unproven else "done"


def _remarks(queue: Queue, task: Task, state: State) -> list[str]:
    """Return what a person has done to the task, or to those that it stands on."""
    remarks = []
    if task.landed_before:
        commits = listing(each.commit[:10] for each in task.landed_before)
        remarks.append(f"It was reopened, and what it landed before is still there: {commits}.")
    if task.reverted_by and state != "reverted":
        remarks.append(f"An earlier try was reverted by {task.reverted_by[:10]}.")
    if task.hidden:
        remarks.append("It has been deleted from the queue, but its work is still there.")
    if state in _WITH_FINISHED_WORK and (reverted := graph.reverted_dependencies(queue, task)):
        remarks.append(f"It was built on task {listing(reverted)}, which has been reverted.")
    return remarks
