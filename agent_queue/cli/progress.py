"""A run as the user sees it: a live view on a terminal, and a line for each event anywhere."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from agent_queue.cli.session import Session, hanging
from agent_queue.core.landing.progress import status_word
from agent_queue.core.model.ledger import Event
from agent_queue.core.queue import Queue
from agent_queue.core.runs.outcomes import MAX_REASON
from agent_queue.core.text import (
    abridged,
    format_cost,
    format_duration,
    format_usage,
    indent_of,
    listing,
    one_line,
)
from agent_queue.core.views import Json, checks, inbox
from agent_queue.core.views import pulls as pull_views
from agent_queue.runner.pool import Pool
from agent_queue.runner.run_report import Reporter

SHOWN = 15  # tasks under each heading of the closing account
_SHORT_COMMIT = 10
_HEADINGS = {
    "landed": "Landed",
    "no_change": "Needed no change",
    "failed": "Failed",
    "left": "Left",
}


@contextmanager
def shown(session: Session, pool: Pool, reporter: Reporter) -> Iterator[Callable[[Queue], None]]:
    """Yield the function that shows a run's progress, which the run calls at each step."""
    live = None
    if sys.stderr.isatty():
        live = Live(console=Console(stderr=True), transient=True, refresh_per_second=4)
    said: set[str | None] = {None}

    def observe(queue: Queue) -> None:
        for event in reporter.news(queue):
            if not live or event.kind not in ("claimed", "merge_requested"):
                session.notify(_event_line(queue, event))
        if pool.stopping not in said:
            said.add(pool.stopping)
            session.notify(
                f"No new work will start: {str(pool.stopping).rstrip('.')}. "
                "Ctrl-C ends what is running, and saves it."
            )
        if live:
            live.update(_view(queue, pool))

    with live or nullcontext():
        yield observe


def _event_line(queue: Queue, event: Event) -> str:
    """Return one line for an event: its time, its kind, its task or actor, and its detail."""
    task = queue.find(event.task) if event.task else None
    subject = event.actor or ""
    if task:
        subject = f"{task.id} {one_line(task.title, 60)}"

    detail = event.detail or ""
    if event.kind in ("added", "merge_requested"):
        detail = ""
    elif event.kind == "completed":
        detail = detail[:_SHORT_COMMIT]
    else:
        detail = abridged(detail, MAX_REASON)
    moment = time.strftime("%H:%M:%S", time.localtime(event.at))
    return f"{moment} {event.kind} {subject}: {detail}".rstrip(": ")


def _view(queue: Queue, pool: Pool) -> Group:
    """Return the live view: a progress bar, a row for each busy slot, and the merge queue."""
    counts = Counter(
        task.status for task in queue.tasks.values() if not task.goal and task.status != "cancelled"
    )
    done = counts["completed"] + queue.ledger.archived.get("completed", 0)
    total = done + counts.total() - counts["completed"]
    elapsed = format_duration(queue.now - pool.this_run.began)
    figures = f"{done}/{total} done, {counts['failed']} failed, {elapsed}"
    if pool.cost:
        figures += f", {format_cost(pool.cost)}"
    top = Table.grid(padding=(0, 1))
    top.add_row(ProgressBar(total, done, width=30), Text(figures))

    columns = (Column(no_wrap=True, ratio=ratio) for ratio in (None, 2, None, 3))
    slots = Table.grid(*columns, padding=(0, 2), expand=True)
    for attempt in sorted(pool.running.values(), key=lambda attempt: attempt.slot.number):
        slots.add_row(
            Text(f"slot {attempt.slot.number}", "dim"),
            Text(f"{attempt.task.id} {one_line(attempt.task.title)}"),
            Text(format_duration(time.monotonic() - attempt.began), "yellow"),
            Text(attempt.last_line, "dim"),
        )
    landings = listing(
        f"{each.request.task or each.request.branch} ({status_word(each)})"
        for each in queue.open_landings()
    )
    return Group(top, slots, Text(f"merge queue: {landings or 'empty'}", "magenta"))


def opening(summary: Json, jobs: int) -> str:
    """Return a run's first lines: who works, who pays, where it lands and what checks it."""
    if summary["land"] != "push":
        push = f"by pull request on {summary['push']}"
    elif summary["push"]:
        push = f"pushing to {summary['push']}"
    else:
        push = "not pushing"
    agent = summary["agent"]
    if summary["sandbox"]:
        agent += " in a sandbox"
    check = summary["check"] or "none"
    if len(summary["steps"]) > 1:
        check = ", ".join(step["name"] for step in summary["steps"])
    first = f"{jobs} x {agent} into {summary['target']}, {push}; check: {check}"
    payers = [payer["text"] for payer in summary["payers"]]
    return "\n".join(
        [first, *payers, *checks.left_out_lines(summary["left_out"]), *summary["notes"]]
    )


def preview_text(preview: Json) -> str:
    """Return the text of `run --dry-run`."""
    keys = ["target", "push", "land", "setup"]
    if not preview["push"]:  # "land: push" would read as a contradiction.
        keys.remove("land")
    lines = [f"{key}: {preview[key] or 'no'}" for key in keys]
    if len(preview["steps"]) > 1:
        lines.append("check:")
        for step in preview["steps"]:
            lines.append(f"  {step['name']}: {one_line(step['command'], 300)}")
    else:
        lines.append(f"check: {preview['check'] or 'no'}")
    lines += [*checks.left_out_lines(preview["left_out"]), *preview["notes"]]
    lines += [f"{key}: {preview[key] or 'no'}" for key in ("fix", "agent", "command")]
    lines.append(f"sandbox: {'yes' if preview['sandbox'] else 'no'}")
    lines += [payer["text"] for payer in preview["payers"]]
    lines.append("order:")
    lines += [f"  {task['id']} {one_line(task['title'], 100)}" for task in preview["order"]]
    if preview["stalled"]:
        lines.append(
            "will not run, behind a task that is held, failed, cancelled, missing or in a cycle:"
        )
    for task in preview["stalled"]:
        cause = one_line(str(task["waits_for"]), 100)
        lines.append(f"  {task['id']} {one_line(task['title'], 100)} (waits for task {cause})")
    return "\n".join([*lines, "", "The first brief:", "", preview["brief"] or "(nothing to do)"])


def report_text(report: Json) -> str:
    """Return the closing account of a run, with what needs a person first."""
    lines = []
    # The failed tasks and the pull requests have headings of their own, and a stop comes last.
    items = [each for each in report["inbox"] if each["kind"] not in ("failed", "pull_request")]
    items = [each for each in items if each["text"] != report["stopped"]]
    if items:
        lines.append(f"Needs you: {len(items)}")
        lines += [f"  {line}" for line in inbox.lines(items[:SHOWN])]
        if len(items) > SHOWN:
            lines.append("  The rest: agent-queue inbox")
    for key, heading in _HEADINGS.items():
        entries = report[key]
        limit = len(entries) if key == "failed" else SHOWN
        lines += _task_section(heading, entries, limit)
    if report["pull_requests"]:
        lines.append("To be merged:")
        lines += [f"  {line}" for line in pull_views.lines(report["pull_requests"])]

    lines += checks.left_out_lines(report["left_out"])
    lines += map(hanging, report["notes"])
    if report["stopped"]:
        lines.append(f"Stopped: {hanging(report['stopped'])}")
    if "hint" in report:
        lines.append(f"next: {report['hint']}")
    if not lines:
        lines.append("Nothing was left to do.")

    spent = [format_duration(report["seconds"]), format_usage(report["tokens"], report["cost"])]
    lines.append(f"Took {', '.join(filter(None, spent))}.")
    return "\n".join(lines)


def _task_section(heading: str, entries: list[Json], limit: int) -> list[str]:
    """Return a heading and up to `limit` tasks, each with its commit or its reason and hint."""
    if not entries:
        return []
    lines = [f"{heading}: {len(entries)}"]
    for entry in entries[:limit]:
        commit = (entry.get("commit") or "")[:_SHORT_COMMIT]
        lines.append(f"  {entry['id']} {one_line(entry['title'], 70)}  {commit}".rstrip())
        if "why" in entry:
            lines += _reason_lines(entry["why"] or "")
            lines.append(f"    next: {entry['hint']}")
    if len(entries) > limit:
        lines.append(f"  and {len(entries) - limit} more")
    return lines


def _reason_lines(reason: str) -> list[str]:
    """Return a task's reason, indented. Its lines keep their own depth, as a traceback needs."""
    lines = reason.strip().split("\n")
    return [" " * (4 + indent_of(line)) + abridged(line, MAX_REASON) for line in lines]
