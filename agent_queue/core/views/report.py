"""The inbox, and the page that tells of a night."""

import re
from collections.abc import Sequence

from agent_queue.core.model.ledger import Event
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import inbox, needs
from agent_queue.core.text import format_time, one_line
from agent_queue.core.views import Json, evidence
from agent_queue.core.views import pulls as pull_views
from agent_queue.core.views.landings import flaky_tests_view
from agent_queue.core.views.tasks import task_view

QUOTED_LINES = 8
_WORK = ("claimed", "completed", "merge_requested", "reverted", "reopened")
_STANDINGS = {"merging": "To be merged"}
_REPORTED = (
    "id",
    "title",
    "status",
    "reason",
    "needs",
    "result",
    "commit",
    "attempts",
    "pull_request",
    "issue",
    "evidence",
    "flaky",
)


def inbox_view(queue: Queue) -> list[Json]:
    return [task_view(task) | {"hint": needs.next_command(task)} for task in inbox.waiting(queue)]


def needs_you(queue: Queue) -> list[Json]:
    """The tasks, and then the branches that are no task's."""
    entries = [
        {key: view[key] for key in ("id", "title", "needs", "hint")} for view in inbox_view(queue)
    ]
    for branch, record in queue.ledger.branch_gates.items():
        if record.offer and record.offer.change != record.approved:
            need = {"kind": "approval", "text": record.offer.text}
            entries.append(
                {"id": None, "title": branch, "needs": need, "hint": needs.approving_branch(branch)}
            )
    return entries


def inbox_lines(entries: Sequence[Json]) -> list[str]:
    lines = []
    for entry in entries:
        lines.append(
            f"{entry['id'] or 'branch'} {one_line(entry['title'], 70)}: needs {entry['needs']['kind']}"
        )
        lines += [f"    {line}" for line in entry["needs"]["text"].splitlines()]
        if entry["id"] and entry["needs"]["kind"] == "approval":
            lines.append(f"    see it: agent-queue diff {entry['id']}")
        lines.append(f"    next: {entry['hint']}")
    return lines


def tasks_since(queue: Queue, since: float, events: Sequence[Event]) -> list[Task]:
    """Those that were worked on, and those that have failed whenever."""
    worked_on = {event.task for event in events if event.at >= since and event.kind in _WORK}
    tasks = (task for task in queue.everything() if not task.goal and not task.hidden)
    return [task for task in tasks if task.id in worked_on or task.status == "failed" or task.needs]


def entry(task: Task, size: Json | None) -> Json:
    view = {key: value for key, value in task_view(task).items() if key in _REPORTED}
    return view | {
        "size": size,
        "flags": task.gate.flags,
        "proof": evidence.line(task),
        "unproven": evidence.is_unproven(task),
        "tokens": task.usage.tokens,
        "cost": round(task.usage.cost, 4),
    }


def page(project: str, queue: Queue, since: float, entries: list[Json]) -> Json:
    return {
        "project": project,
        "since": format_time(since) if since else None,
        "needs_you": needs_you(queue),
        "pull_requests": pull_views.open_view(queue),
        "flaky_tests": flaky_tests_view(queue),
        "tasks": sorted(entries, key=lambda each: not each["unproven"]),
        "not_started": sum(
            task.status == "pending" and not task.goal for task in queue.tasks.values()
        )
        - sum(each["status"] == "pending" for each in entries),
        "tokens": sum(each["tokens"] for each in entries),
        "cost": round(sum(each["cost"] for each in entries), 4),
    }


def markdown(report: Json) -> str:
    tasks = report["tasks"]
    failed = [task for task in tasks if task["status"] == "failed"]
    done = sum(task["status"] == "completed" for task in tasks)
    counts = f"{done} done, {len(report['needs_you'])} waiting for you, {len(failed)} failed"
    if proposed := sum(task["status"] == "merging" for task in tasks):
        counts = f"{proposed} to be merged, {counts}"
    lines = [f"# {_plain(report['project'])}: {counts}", ""]
    lines.append(
        f"Since {report['since'] or 'the start'}. {report['not_started']} not started.{_spent(report)}"
    )
    if report["pull_requests"]:
        lines += [
            "",
            "## Pull requests",
            "",
            *(f"- {line}" for line in pull_views.lines(report["pull_requests"])),
        ]
    if report["needs_you"] or failed:
        lines += ["", "## Needs you"]
    for each in report["needs_you"]:
        lines += [
            "",
            f"### {each['id'] or 'Branch'} {_plain(each['title'])}: needs {each['needs']['kind']}",
        ]
        lines += [*_quoted(each["needs"]["text"]), "", f"    {each['hint']}"]
    for task in failed:
        lines += ["", f"### {task['id']} {_plain(task['title'])}: failed"]
        lines += [*_quoted(task["reason"]), "", f"    agent-queue retry {task['id']}"]
    if report.get("left_out"):
        lines += ["", "## What CI checks and we did not", ""]
        lines += [f"- {_plain(each['name'])}: {_plain(each['why'])}" for each in report["left_out"]]
    if report["flaky_tests"]:
        lines += ["", "## Flaky tests", ""]
        lines += [
            f"- {_plain(each['test'])}: {_times(each['count'])}" for each in report["flaky_tests"]
        ]
    for heading, is_unproven in (("Done, but not proven", True), ("Tasks", False)):
        if group := [task for task in tasks if task["unproven"] == is_unproven]:
            lines += ["", f"## {heading}", *(line for task in group for line in task_section(task))]
    return "\n".join(lines)


def _times(count: int) -> str:
    if count == 1:
        return "failed and then passed once"
    return f"failed and then passed {count} times"


def task_section(task: Json) -> list[str]:
    lines = ["", f"### {task['id']} {_plain(task['title'])}", "", _facts(task)]
    if task["proof"]:
        lines += ["", f"Evidence: {task['proof']}."]
    if task.get("flaky"):
        lines += [
            "",
            f"Flaky: {_plain(task['flaky'])} failed as it landed, and passed on a second try.",
        ]
    lines += _quoted(task["result"])
    if task["flags"]:
        lines += ["", *(f"- Flag: {_plain(flag)}" for flag in task["flags"])]
    return lines


def _facts(task: Json) -> str:
    facts = [
        f"Landed as {task['commit'][:10]}"
        if task["commit"]
        else _STANDINGS.get(task["status"], task["status"].capitalize())
    ]
    if size := task["size"]:
        facts.append(
            f"+{size['added']} -{size['removed']} in {size['files']} file{'' if size['files'] == 1 else 's'}"
        )
    if task["issue"]:
        facts.append(f"for {task['issue']}")
    if task["attempts"]:
        facts.append(f"failed attempts: {task['attempts']}")
    return f"{', '.join(facts)}.{_spent(task)}"


def _spent(item: Json) -> str:
    return (
        f" {item['tokens']:,} tokens, ${item['cost']:.2f}."
        if item["tokens"] or item["cost"]
        else ""
    )


def _quoted(text: str | None) -> list[str]:
    lines = [line for line in (text or "").splitlines() if line.strip()][-QUOTED_LINES:]
    return ["", *(f"> {_plain(line)}  " for line in lines)] if lines else []


def _plain(text: str) -> str:
    """An agent's words must not become a link, an image or a tag on a colleague's page."""
    return re.sub(r"([\\`*\[\]<&|]|^#|(?<!\w)_)", r"\\\1", one_line(text, 500))
