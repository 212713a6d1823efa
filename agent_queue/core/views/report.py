"""The inbox, and the page that reports on a run."""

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
    """Return each task that waits for a person, with the command that settles it."""
    return [task_view(task) | {"hint": needs.next_command(task)} for task in inbox.waiting(queue)]


def needs_you(queue: Queue) -> list[Json]:
    """Return what waits for a person: the tasks, and then the branches that are no task's."""
    entries = []
    for view in inbox_view(queue):
        entries.append({key: view[key] for key in ("id", "title", "needs", "hint")})
    for branch, record in queue.ledger.branch_gates.items():
        if record.offer and record.offer.change != record.approved:
            need = {"kind": "approval", "text": record.offer.text}
            entries.append(
                {"id": None, "title": branch, "needs": need, "hint": needs.approving_branch(branch)}
            )
    return entries


def inbox_lines(entries: Sequence[Json]) -> list[str]:
    """Return the inbox as lines for a terminal, with the next command for each entry."""
    lines = []
    for entry in entries:
        kind = entry["needs"]["kind"]
        lines.append(f"{entry['id'] or 'branch'} {one_line(entry['title'], 70)}: needs {kind}")
        lines += [f"    {line}" for line in entry["needs"]["text"].splitlines()]
        if entry["id"] and kind == "approval":
            lines.append(f"    see it: agent-queue diff {entry['id']}")
        lines.append(f"    next: {entry['hint']}")
    return lines


def tasks_since(queue: Queue, since: float, events: Sequence[Event]) -> list[Task]:
    """Return the tasks that were worked on since then, and all that failed or wait for a person."""
    worked_on = {event.task for event in events if event.at >= since and event.kind in _WORK}
    tasks = (task for task in queue.everything() if not task.goal and not task.hidden)
    return [task for task in tasks if task.id in worked_on or task.status == "failed" or task.needs]


def entry(task: Task, size: Json | None) -> Json:
    """Return what the report says of one task. `size` is that of its diff."""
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
    """Return the whole report as JSON, with the unproven tasks first."""
    pending = sum(task.status == "pending" and not task.goal for task in queue.tasks.values())
    begun = sum(each["status"] == "pending" for each in entries)
    return {
        "project": project,
        "since": format_time(since) if since else None,
        "needs_you": needs_you(queue),
        "pull_requests": pull_views.open_view(queue),
        "flaky_tests": flaky_tests_view(queue),
        "tasks": sorted(entries, key=lambda each: not each["unproven"]),
        "not_started": pending - begun,
        "tokens": sum(each["tokens"] for each in entries),
        "cost": round(sum(each["cost"] for each in entries), 4),
    }


def markdown(report: Json) -> str:
    """Return the report as a Markdown page, with what needs a person near the top."""
    tasks = report["tasks"]
    failed = [task for task in tasks if task["status"] == "failed"]
    lines = _heading(report, len(failed))
    if report["pull_requests"]:
        lines += ["", "## Pull requests", ""]
        lines += [f"- {line}" for line in pull_views.lines(report["pull_requests"])]
    lines += _needs_you_section(report["needs_you"], failed)
    if report.get("left_out"):
        lines += ["", "## What CI checks and we did not", ""]
        lines += [f"- {_plain(each['name'])}: {_plain(each['why'])}" for each in report["left_out"]]
    if report["flaky_tests"]:
        lines += ["", "## Flaky tests", ""]
        for each in report["flaky_tests"]:
            lines.append(f"- {_plain(each['test'])}: {_times(each['count'])}")

    for heading, is_unproven in (("Done, but not proven", True), ("Tasks", False)):
        group = [task for task in tasks if task["unproven"] == is_unproven]
        if group:
            lines += ["", f"## {heading}"]
        for task in group:
            lines += task_section(task)
    return "\n".join(lines)


def _heading(report: Json, failed: int) -> list[str]:
    """Return the report's title with its counts, and a line on the time that it covers."""
    done = sum(task["status"] == "completed" for task in report["tasks"])
    proposed = sum(task["status"] == "merging" for task in report["tasks"])
    counts = f"{done} done, {len(report['needs_you'])} waiting for you, {failed} failed"
    if proposed:
        counts = f"{proposed} to be merged, {counts}"
    since = report["since"] or "the start"
    return [
        f"# {_plain(report['project'])}: {counts}",
        "",
        f"Since {since}. {report['not_started']} not started.{_spent(report)}",
    ]


def _needs_you_section(waiting: Sequence[Json], failed: Sequence[Json]) -> list[str]:
    """Return the Markdown for what waits for a person or has failed, each with its command."""
    if not waiting and not failed:
        return []
    lines = ["", "## Needs you"]
    for each in waiting:
        need = each["needs"]
        lines += ["", f"### {each['id'] or 'Branch'} {_plain(each['title'])}: needs {need['kind']}"]
        lines += [*_quoted(need["text"]), "", f"    {each['hint']}"]
    for task in failed:
        lines += ["", f"### {task['id']} {_plain(task['title'])}: failed"]
        lines += [*_quoted(task["reason"]), "", f"    agent-queue retry {task['id']}"]
    return lines


def _times(count: int) -> str:
    """Return in words how often a flaky test has flaked."""
    if count == 1:
        return "failed and then passed once"
    return f"failed and then passed {count} times"


def task_section(task: Json) -> list[str]:
    """Return the Markdown lines on one task: its facts, evidence, result and flags."""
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
    """Return one line on where a task stands, the size of its change and what it cost."""
    if task["commit"]:
        facts = [f"Landed as {task['commit'][:10]}"]
    elif task["status"] == "merging":
        facts = ["To be merged"]
    else:
        facts = [task["status"].capitalize()]

    if size := task["size"]:
        noun = "file" if size["files"] == 1 else "files"
        facts.append(f"+{size['added']} -{size['removed']} in {size['files']} {noun}")
    if task["issue"]:
        facts.append(f"for {task['issue']}")
    if task["attempts"]:
        facts.append(f"failed attempts: {task['attempts']}")
    return f"{', '.join(facts)}.{_spent(task)}"


def _spent(item: Json) -> str:
    """Return a sentence on the tokens and money that were spent, or nothing if none were."""
    if not item["tokens"] and not item["cost"]:
        return ""
    return f" {item['tokens']:,} tokens, ${item['cost']:.2f}."


def _quoted(text: str | None) -> list[str]:
    """Return the last few lines of an agent's text as a Markdown quotation."""
    lines = [line for line in (text or "").splitlines() if line.strip()]
    if not lines:
        return []
    return ["", *(f"> {_plain(line)}  " for line in lines[-QUOTED_LINES:])]


def _plain(text: str) -> str:
    """Return the text as one line with its Markdown escaped.

    An agent's words must not become a link, an image or a tag on a colleague's page.
    """
    return re.sub(r"([\\`*\[\]<&|]|^#|(?<!\w)_)", r"\\\1", one_line(text, 500))
