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

from agent_queue.cli.session import Session
from agent_queue.core.landing.progress import status_word
from agent_queue.core.model.ledger import Event
from agent_queue.core.queue import Queue
from agent_queue.core.runs.outcomes import MAX_REASON
from agent_queue.core.text import abridged, format_duration, listing, one_line
from agent_queue.core.views import Json, checks
from agent_queue.core.views import pulls as pull_views
from agent_queue.core.views.report import inbox_lines
from agent_queue.runner.pool import Pool
from agent_queue.runner.run_report import Reporter

SHOWN = 15


@contextmanager
def shown(session: Session, pool: Pool, reporter: Reporter) -> Iterator[Callable[[Queue], None]]:
    live = (
        Live(console=Console(stderr=True), transient=True, refresh_per_second=4)
        if sys.stderr.isatty()
        else None
    )
    said: set[str | None] = {None}

    def observe(queue: Queue) -> None:
        for event in reporter.news(queue):
            if not live or event.kind not in ("claimed", "merge_requested"):
                session.notify(_event_line(queue, event))
        if pool.stopping not in said:
            said.add(pool.stopping)
            session.notify(
                f"No new work will start: {pool.stopping}. Ctrl-C ends what is running, and saves it."
            )
        if live:
            live.update(_view(queue, pool))

    with live or nullcontext():
        yield observe


def _event_line(queue: Queue, event: Event) -> str:
    task = queue.find(event.task) if event.task else None
    subject = f"{task.id} {one_line(task.title, 60)}" if task else event.actor or ""
    detail = "" if event.kind in ("added", "merge_requested") else event.detail or ""
    detail = detail[:10] if event.kind == "completed" else abridged(detail, MAX_REASON)
    return f"{time.strftime('%H:%M:%S', time.localtime(event.at))} {event.kind} {subject}: {detail}".rstrip(
        ": "
    )


def _view(queue: Queue, pool: Pool) -> Group:
    counts = Counter(
        task.status for task in queue.tasks.values() if not task.goal and task.status != "cancelled"
    )
    done = counts["completed"] + queue.ledger.archived.get("completed", 0)
    total = done + counts.total() - counts["completed"]
    figures = f"{done}/{total} done, {counts['failed']} failed, {format_duration(queue.now - pool.this_run.began)}"
    top = Table.grid(padding=(0, 1))
    top.add_row(
        ProgressBar(total, done, width=30),
        Text(figures + (f", ${pool.cost:.2f}" if pool.cost else "")),
    )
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
    push = f"pushing to {summary['push']}" if summary["push"] else "not pushing"
    if summary["land"] != "push":
        push = f"by pull request on {summary['push']}"
    agent = f"{summary['agent']} in a sandbox" if summary["sandbox"] else summary["agent"]
    check = summary["check"] or "none"
    if len(summary["steps"]) > 1:
        check = ", ".join(step["name"] for step in summary["steps"])
    first = f"{jobs} x {agent} into {summary['target']}, {push}; check: {check}"
    return "\n".join([first, *checks.left_out_lines(summary["left_out"]), *summary["notes"]])


def preview_text(preview: Json) -> str:
    lines = [f"{key}: {preview[key] or 'no'}" for key in ("target", "push", "land", "setup")]
    if len(preview["steps"]) > 1:
        lines += [
            "check:",
            *(f"  {each['name']}: {one_line(each['command'], 300)}" for each in preview["steps"]),
        ]
    else:
        lines.append(f"check: {preview['check'] or 'no'}")
    lines += [*checks.left_out_lines(preview["left_out"]), *preview["notes"]]
    lines += [f"{key}: {preview[key] or 'no'}" for key in ("fix", "agent", "command")]
    lines.append(f"sandbox: {'yes' if preview['sandbox'] else 'no'}")
    lines += [
        "order:",
        *(f"  {each['id']} {one_line(each['title'], 100)}" for each in preview["order"]),
    ]
    return "\n".join([*lines, "", "The first brief:", "", preview["brief"] or "(nothing to do)"])


def report_text(report: Json) -> str:
    lines = [f"Needs you: {len(report['needs_you'])}"] if report["needs_you"] else []
    lines += [f"  {line}" for line in inbox_lines(report["needs_you"][:SHOWN])]
    for key, name in (
        ("landed", "Landed"),
        ("no_change", "Needed no change"),
        ("failed", "Failed"),
        ("left", "Left"),
    ):
        entries = report[key]
        lines += [f"{name}: {len(entries)}"] if entries else []
        for each in entries if key == "failed" else entries[:SHOWN]:
            lines.append(
                f"  {each['id']} {one_line(each['title'], 70)}  {(each.get('commit') or '')[:10]}".rstrip()
            )
            lines += (
                [f"    {abridged(each['why'] or '', MAX_REASON)}", f"    next: {each['hint']}"]
                if "why" in each
                else []
            )
        lines += (
            [f"  and {len(entries) - SHOWN} more"]
            if len(entries) > SHOWN and key != "failed"
            else []
        )
    if report["pull_requests"]:
        lines += [
            "To be merged:",
            *(f"  {line}" for line in pull_views.lines(report["pull_requests"])),
        ]
    lines += [*checks.left_out_lines(report["left_out"]), *report["notes"]]
    lines += [f"Stopped: {report['stopped']}"] if report["stopped"] else []
    lines += [f"next: {report['hint']}"] if "hint" in report else []
    spent = (
        f", {report['tokens']:,} tokens, ${report['cost']:.2f}"
        if report["tokens"] or report["cost"]
        else ""
    )
    return "\n".join(
        [
            *(lines or ["Nothing was left to do."]),
            f"Took {format_duration(report['seconds'])}{spent}.",
        ]
    )
