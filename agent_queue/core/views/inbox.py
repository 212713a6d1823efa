"""The inbox: everything that needs a person. The report, the board and `run` all show this list."""

import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agent_queue.core import breakers
from agent_queue.core.attempt_blame import in_short, what_failed
from agent_queue.core.landing import verdicts
from agent_queue.core.model.check import LeftOut
from agent_queue.core.model.status import FINISHED, HeldForRevert
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.runs import kept_flags, retry_policy
from agent_queue.core.scheduling import claims
from agent_queue.core.tasks import closing, failures, graph, needs, undoing
from agent_queue.core.text import both_ends, format_minute, last_lines, listing, one_line
from agent_queue.core.views import Json, stalls
from agent_queue.core.views import pulls as pull_views
from agent_queue.core.views.stalls import Runs

# These kinds come first. Each stops work, or lets work land that CI would refuse.
BLOCKERS = ("target_red", "stopped", "paused", "stuck", "left_out", "approved_failed")
NEEDS = ("answer", "help", "approval")
_LABELS = {
    "target_red": "red target",
    "target_moved": "not checked again",
    "stopped": "stopped",
    "paused": "paused",
    "stuck": "stuck",
    "left_out": "not checked",
    "approved_failed": "approved, but not landed",
    "answer": "question",
    "help": "blocked",
    "approval": "needs approval",
    "failed": "failed",
    "taken_over": "taken over by hand",
    "pull_request": "pull request",
}

_LISTED_IDS = 20
_MAX_OUTPUT = 1200
_MAX_CONTEXT = 1500


class Machine(NamedTuple):
    """This is what only this machine knows. The queue knows the rest."""

    runs: Runs | None = None
    troubles: Sequence[tuple[str, str]] = ()  # each with its remedy
    failing_steps: Sequence[LeftOut] = ()  # CI's steps that are left out because they fail here
    unrun_steps: Sequence[LeftOut] = ()  # and those that are never run here
    red_target_moved_to: str | None = None  # the commit, if it has left the one that failed


def items(queue: Queue, machine: Machine) -> list[Json]:
    """Return all that needs a person, with what stops other work first.

    Each item has a `kind`, a `title`, a `text` and the `hint` that settles it. `id` is its task,
    if it has one. `holds_up` counts the tasks that wait for it, and `dependants` names the first.
    """
    tasks = in_order(task for task in queue.tasks.values() if task.status not in FINISHED)
    found = [*_red_target(queue, machine, tasks), *_stops(queue, machine, tasks)]
    found += _stuck(queue, tasks)
    found += map(_left_out, machine.failing_steps)
    found += [_approved_failed(task) for task in tasks if _has_failed_since_approval(task)]
    found += [_need(queue, task) for task in tasks if task.needs]
    found += _branches(queue)
    found += [_failed(task) for task in tasks if task.status == "failed"]
    found += [_taken_over(task) for task in tasks if _is_in_a_persons_hands(queue, task)]
    found += map(_pull_request, pull_views.open_view(queue))
    found.sort(key=lambda item: not item["is_blocker"])
    return _with_dependants(queue, found)


def _item(kind: str, title: str, text: str, hint: str, task: Task | None = None) -> Json:
    item: Json = {"kind": kind, "id": None, "title": title, "text": text, "hint": hint}
    item |= {"label": _LABELS[kind], "is_blocker": kind in BLOCKERS}
    if task:
        item["id"] = task.id
        item["issue"] = task.issue and task.issue.url
        item["pull_request"] = task.proposal and task.proposal.url
    return item


def _with_dependants(queue: Queue, found: list[Json]) -> list[Json]:
    """Add to each item the tasks that wait for its own, directly or not."""
    waiting = graph.Waiting(queue) if any(item["id"] for item in found) else None
    for item in found:
        item["holds_up"], item["dependants"] = 0, []
        if waiting and item["id"]:
            item["holds_up"] = waiting.count(item["id"])
            item["dependants"] = waiting.first(item["id"], _LISTED_IDS)
        item["holding_up"] = holding_up(item)
    return found


def _red_target(queue: Queue, machine: Machine, tasks: Sequence[Task]) -> Iterator[Json]:
    """Yield the item for a target that failed its check, and has not passed it since.

    Once it has moved it may have been fixed, so all that is left to tell is that tasks wait.
    """
    found = verdicts.red_target(queue)
    if found is None:
        return
    route, red = found
    tip = machine.red_target_moved_to

    if tip is None or verdicts.has_failed(queue, tip):
        title = f"{route.target} fails its own check, so nothing can land"
        failure = in_short(what_failed(red.log), _MAX_OUTPUT)
        text = f"That was at {red.base[:10]}, and the next landing checks it again.\n{failure}"
        yield _item("target_red", title, text, f"{red.hint}; agent-queue run")
    elif any(task.status == "pending" and not task.goal for task in tasks):
        title = f"{route.target} has moved since it failed its own check"
        text = f"It failed at {red.base[:10]}. The next landing checks it again, at {tip[:10]}."
        yield _item("target_moved", title, text, "agent-queue run")


def _stops(queue: Queue, machine: Machine, tasks: Sequence[Task]) -> Iterator[Json]:
    """Yield what has stopped the agents: a run's end, an open breaker or an outside fault."""
    is_work_left = any(task.status == "pending" and not task.goal for task in tasks)
    stop = queue.ledger.stop
    if stop and is_work_left:
        title = f"The run stopped at {format_minute(stop.at)}"
        yield _item("stopped", title, stop.message, stop.hint)

    for name, breaker in queue.ledger.breakers.items():
        is_told = stop and is_work_left and (breaker.reason or "") in stop.message
        if breakers.state(queue, name) == "open" and not is_told:
            title = f"{name} is paused until {format_minute(breaker.open_until or 0)}"
            hint = f"wait, or: agent-queue breaker reset {shlex.quote(name)}"
            yield _item("paused", title, breaker.reason or "", hint) | {"agent": name}

    if stalled := stalls.stalled(queue, machine.runs):
        text = "\n".join(f"Task {task_id}: {why}." for task_id, why in stalled.items())
        title = f"Nobody is working on task {listing(stalled)} any more"
        yield _item("stopped", title, last_lines(text, _MAX_OUTPUT), "agent-queue run")

    is_running = bool(machine.runs and machine.runs.names)
    told = ["target_red"] if verdicts.red_target(queue) else []
    for (reason, hint), task_ids in retry_policy.stalled(queue, is_running, told).items():
        title = f"A fault that is not the work's own holds back task {listing(task_ids)}"
        yield _item("stopped", title, reason, hint)

    for problem, remedy in machine.troubles:
        yield _item("stopped", one_line(problem, 300), "", remedy)


def _stuck(queue: Queue, tasks: Sequence[Task]) -> Iterator[Json]:
    """Yield the tasks that wait for each other, or for a task that will never be done."""
    for task in tasks:
        if task.status != "pending" or not (task.depends_on or task.unknown_dependencies):
            continue
        missing = [f"{name}, which is no task" for name in task.unknown_dependencies]
        for task_id in task.depends_on:
            other = queue.find(task_id)
            if other is None or other.status == "cancelled":
                missing.append(f"task {task_id}, which was cancelled or deleted")
        if missing:
            text = f"It waits for {listing(missing)}."
            yield _item("stuck", task.title, text, _way_to_relink(task), task)

    yield from _stranded(queue, tasks)
    if any(task.depends_on for task in tasks):
        for cycle in graph.untangle(graph.edges(queue))[1]:
            task = queue.get(cycle[0])
            text = f"These tasks wait for each other: {' -> '.join(map(str, cycle))}."
            yield _item("stuck", task.title, text, _way_to_relink(task), task)


def _stranded(queue: Queue, tasks: Sequence[Task]) -> Iterator[Json]:
    """Yield the goals and the holds that nothing ends, after a cancellation or a kill."""
    needed = {other for task in tasks for other in task.depends_on}
    for task in tasks:
        if isinstance(task.hold, HeldForRevert):
            reverted = queue.get(task.hold.task)
            if reverted.status == "cancelled":
                text = f"It is held for task {reverted.id}, which was reverted and then cancelled."
                yield _item("stuck", task.title, text, f"agent-queue unhold {task.id}", task)
            elif _was_revert_cut_short(queue, reverted):
                text = f"It is held for a revert of task {reverted.id}, which was interrupted."
                hint = f"agent-queue revert {reverted.id}, or: agent-queue unhold {task.id}"
                yield _item("stuck", task.title, text, hint, task)
        elif task.goal and task.status == "pending" and task.id in needed:
            children = queue.children(task.id)
            if children and all(child.status == "cancelled" for child in children):
                text = "All tasks of this goal were cancelled, so it will never be done."
                hint = f"retry one, or: agent-queue complete {task.id}"
                yield _item("stuck", task.title, text, hint, task)


def _was_revert_cut_short(queue: Queue, task: Task) -> bool:
    """Return whether a task for whose revert others are held is landed, with no revert to come."""
    is_held_unreverted = task.hold == HeldForRevert(task.id) and not undoing.is_reverted(task)
    if task.status != "completed" and not is_held_unreverted:
        return False
    return task.id not in undoing.being_reverted(queue)


def _way_to_relink(task: Task) -> str:
    if task.issue:
        return "close or queue the issues that block it; agent-queue run"
    if task.source:
        return "fix its (after: …) in the list; agent-queue run"
    return f"agent-queue edit {task.id} --depends-on IDS"


def _left_out(step: LeftOut) -> Json:
    title = f"CI's step {step.name} is left out, so work that fails it may land"
    hint = f"fix that; agent-queue check --step {shlex.quote(step.name)}"
    return _item("left_out", title, step.why, hint)


def _has_failed_since_approval(task: Task) -> bool:
    return task.status == "pending" and bool(task.gate.approved and task.reason)


def _approved_failed(task: Task) -> Json:
    text = f"You approved it, but it did not land: {_with_output(task)}"
    return _item("approved_failed", task.title, text, kept_flags.run_command(task), task)


def _need(queue: Queue, task: Task) -> Json:
    """Return a task's question, with what its agent wrote before it, such as the options."""
    assert task.needs is not None
    item = _item(task.needs.kind, task.title, task.needs.text, needs.next_command(task), task)
    if task.needs.kind == "approval" and task.gate.offer:
        if reverted := graph.reverted_dependencies(queue, task):
            item["context"] = f"It was built on task {listing(reverted)}, which has been reverted."
            item["hint"] = f"once task {listing(reverted)} has landed again: {item['hint']}"
        return item | {"change": task.gate.offer.change}
    context = closing.leading_up_to(task.result, task.needs.text)
    return item | {"context": both_ends(context, _MAX_CONTEXT)}


def _branches(queue: Queue) -> Iterator[Json]:
    """Yield the branches that are no task's, and wait for approval."""
    for branch, record in queue.ledger.branch_gates.items():
        if record.offer and record.offer.change != record.approved:
            item = _item("approval", branch, record.offer.text, needs.approving_branch(branch))
            yield item | {"change": record.offer.change}


def _failed(task: Task) -> Json:
    hint = f"agent-queue logs {task.id}; agent-queue retry {task.id}"
    return _item("failed", task.title, _with_output(task), hint, task)


def _is_in_a_persons_hands(queue: Queue, task: Task) -> bool:
    is_claimed = task.status == "in-progress" and not claims.is_overdue(task, queue.now)
    return is_claimed and task.takeover is not None


def _taken_over(task: Task) -> Json:
    assert task.claim is not None
    when = format_minute(task.claim.started_at)
    text = f"A person has taken it over, so no agent will work on it. That was at {when}."
    hint = f"agent-queue done {task.id}, or: agent-queue release {task.id}"
    if task.work.worktree:
        text += f"\nIts work is in {task.work.worktree}, on {task.claim.host}."
    return _item("taken_over", task.title, text, hint, task)


def _with_output(task: Task) -> str:
    """Return why the task last failed, with the end of what was printed."""
    _, output = failures.last_failure(task) or ("", "")
    reason = task.reason or ""
    if one_line(output, _MAX_OUTPUT) in one_line(reason, _MAX_OUTPUT):
        return reason
    return f"{reason}\n{in_short(output, _MAX_OUTPUT)}"


def _pull_request(view: Json) -> Json:
    (title,) = pull_views.lines([view])
    text = f"It has task {listing(view['tasks'], _LISTED_IDS)}." if view["tasks"] else ""
    if view["red"]:
        hint = "see on the forge why CI fails, and fix that; agent-queue run"
    elif view["draft"]:
        hint = "agent-queue run"
    else:
        hint = "review and merge it; agent-queue run"
    return _item("pull_request", title, text, hint) | {"pull": view}


def needs_you(found: Sequence[Json]) -> list[Json]:
    """Return the questions and approvals, in the form in which a run and its report list them."""
    return [
        {
            "id": item["id"],
            "title": item["title"],
            "needs": {"kind": item["kind"], "text": item["text"]},
            "hint": item["hint"],
        }
        for item in found
        if item["kind"] in NEEDS
    ]


def heading(item: Json) -> str:
    """Return one line that says what the item is."""
    title = one_line(item["title"], 200)
    if item["kind"] in NEEDS:
        return f"{item['id'] or 'branch'} {title}: needs {item['kind']}"
    if item["kind"] == "pull_request":
        return f"To be merged: {title}"
    if item["id"]:
        return f"{item['id']} {title}: {item['label']}"
    return title


def holding_up(item: Json) -> str:
    """Return a sentence on the tasks that wait for the item, or nothing if none does."""
    count = item["holds_up"]
    if not count:
        return ""
    named = ", ".join(map(str, item["dependants"]))
    more = ", …" if count > len(item["dependants"]) else ""
    return f"It holds up {count} {'task' if count == 1 else 'tasks'}: {named}{more}."


def lines(found: Sequence[Json]) -> list[str]:
    """Return the items as lines for a terminal, each with its next command."""
    shown = []
    for item in found:
        shown.append(heading(item))
        text = "\n".join(filter(None, [item.get("context"), item["text"], holding_up(item)]))
        shown += [f"    {line}" for line in text.splitlines() if line.strip()]
        if item["id"] and item["kind"] == "approval":
            shown.append(f"    see it: agent-queue diff {item['id']}")
        shown.append(f"    next: {item['hint']}")
        if item["id"] and item["kind"] in ("help", "failed"):
            shown.append(f"    or do it yourself: agent-queue claim {item['id']} --worktree")
    return shown
