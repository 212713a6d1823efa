"""Reports for people. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from agent_queue.core.text import format_duration, listing, one_line
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import is_goal, standing

COLOURS = {
    "ready": "cyan",
    "in-progress": "yellow",
    "merging": "magenta",
    "completed": "green",
    "merged": "green",
    "failed": "red",
    "check_failed": "red",
    "conflict": "red",
    "open": "red",
    "held": "blue",
    "cancelled": "dim",
    "blocked": "dim",
}


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[one_line("" if cell is None else str(cell), 160) for cell in row] for row in rows]
    if not cells:
        return
    used = [index for index in range(len(headers)) if any(row[index] for row in cells)]
    lines = [[row[index] for index in used] for row in (headers, *cells)]
    if not sys.stdout.isatty() or len(cells) > 500:
        widths = [min(40, max(map(len, column))) for column in zip(*lines, strict=True)]
        print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(*lines[0], box=None, pad_edge=False)
    for line in lines[1:]:
        drawn.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in line))
    Console().print(drawn)


def progress(goal: Json) -> str:
    return f"{goal['completed']}/{goal['total']} done" + (
        f", ${goal['cost']:.2f}" if goal["cost"] else ""
    )


def task_table(tasks: list[Json]) -> str | None:
    def row(task: Json) -> Sequence[object]:
        note = (
            task.get("blocked")
            or task["reason"]
            or (is_goal(task) and progress(task["progress"]))
            or None
        )
        level = None if task["priority_level"] == 5 else task["priority_level"]
        who = task["agent"] or (task["assigned_to"] and f"for {task['assigned_to']}")
        return task["id"], standing(task), task["title"], level, " ".join(task["tags"]), who, note

    table(("ID", "STATUS", "TITLE", "PRI", "TAGS", "AGENT", "NOTE"), map(row, tasks))
    return None if tasks else "No tasks."


def status_table(status: Json) -> None:
    counts = (
        {"ready": status["ready"], "blocked": status["blocked"]} | status["counts"] | {"pending": 0}
    )
    summary = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    print(
        one_line(
            f"{status['project']}: {status['total']} tasks" + (f" ({summary})" if summary else "")
        )
    )
    table(
        ("AGENT", "HOST", "ID", "STATUS", "FOR", "TITLE"),
        (
            (
                agent,
                work["host"],
                work["id"],
                work["status"],
                format_duration(work["seconds"]),
                work["title"],
            )
            for agent, works in status["agents"].items()
            for work in works
        ),
    )
    lines = [
        f"task {w['id']} waits for {w['file']}, which task {w['task']} has"
        for w in status["waiting_for_files"]
    ]
    for line in dict.fromkeys([*lines, *status["problems"], *filter(None, [status["idle"]])]):
        print(one_line(line))


def plan_text(plan: Json) -> str:
    def section(name: str, lines: list[str]) -> list[str]:
        more = [f"  and {len(lines) - 30} more"] if len(lines) > 30 else []
        return [f"{name}:", *(f"  {one_line(line)}" for line in lines[:30]), *more] if lines else []

    path = plan["critical_path"]
    lines = [
        *section(
            "Ready, in claim order", [f"{each['id']} {each['title']}" for each in plan["ready"]]
        ),
        *section(
            "In flight",
            [f"{each['id']} {each['title']} ({each['agent']})" for each in plan["in_flight"]],
        ),
        *section(
            "Blocked",
            [
                f"{each['id']} {one_line(each['title'], 70)}: {each['why']}"
                for each in plan["blocked"]
            ],
        ),
        *section(
            "Goals", [f"{each['id']} {each['title']}: {progress(each)}" for each in plan["goals"]]
        ),
        *section("Cycles", [" -> ".join(map(str, cycle)) for cycle in plan["cycles"]]),
        *section(
            "Tag clusters", [f"{tag}: {listing(ids, 12)}" for tag, ids in plan["clusters"].items()]
        ),
    ]
    if path:
        lines.append(
            f"Critical path ({len(path)} long): {listing(path, 30).replace(', ', ' -> ')}; width {plan['width']}"
        )
    return "\n".join(lines) or "Nothing is left to do."


def event_table(events: list[Json]) -> None:
    rows = (
        (each["at"][:19].replace("T", " "), each["id"], each["event"], each["by"], each["detail"])
        for each in events
    )
    table(("UTC", "ID", "EVENT", "BY", "DETAIL"), rows)


def train_table(status: Json) -> str | None:
    def row(entry: Json) -> Sequence[object]:
        steps = ", ".join(
            f"{step} {seconds:.1f}s" for step, seconds in entry.get("seconds", {}).items()
        )
        return (
            entry["status"],
            entry["branch"],
            entry["id"],
            (entry.get("commit") or "")[:10],
            steps,
        )

    entries = [*status["batch"], *status["waiting"], *status["recent_merges"]]
    table(("STATUS", "BRANCH", "TASK", "COMMIT", "STEPS"), map(row, entries))
    return None if entries else "Nothing has been merged yet."


def breaker_table(breakers: list[Json]) -> str | None:
    keys = ("agent_id", "state", "failures", "open_until", "fallback_agent", "reason")
    table(
        ("PROFILE", "STATE", "FAILURES", "UNTIL", "FALLBACK", "WHY"),
        ([each[key] for key in keys] for each in breakers),
    )
    return None if breakers else "Every breaker is closed."


def relays_table(relays: list[Json]) -> str | None:
    keys = ("id", "status", "name", "completed", "total", "tokens_left", "reason")
    headers = ("RELAY", "STATUS", "GOAL", "DONE", "OF", "TOKENS LEFT", "NOTE")
    table(headers, ([each[key] for key in keys] for each in relays))
    return None if relays else "No relays."


def relay_table(relay: Json) -> None:
    relays_table([relay])
    table(
        ("STEP", "TASK", "ROLE", "STATUS", "FAILED", "QUALITY", "TOKENS"),
        (list(s.values()) for s in relay["steps"]),
    )
