"""Reports for people. Users' text is never read as markup."""

import sys
from collections.abc import Iterable, Sequence

from agent_queue.core.text import format_cost, format_duration, listing, one_line
from agent_queue.core.views import Json
from agent_queue.core.views.tasks import is_goal, standing

_LONGEST_CELL = 160
_WIDEST_PADDING = 40
_MOST_ROWS_IN_COLOUR = 500
_MOST_IN_A_SECTION = 30
_NORMAL_PRIORITY = 5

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
    """Print a table without its empty columns, in colour if it is short and on a terminal."""
    cells = [list(map(_cell_text, row)) for row in rows]
    if not cells:
        return
    used = [index for index in range(len(headers)) if any(row[index] for row in cells)]
    lines = [[row[index] for index in used] for row in (headers, *cells)]
    if not sys.stdout.isatty() or len(cells) > _MOST_ROWS_IN_COLOUR:
        widths = [
            min(_WIDEST_PADDING, max(map(len, column))) for column in zip(*lines, strict=True)
        ]
        print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))
        return
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    drawn = Table(*lines[0], box=None, pad_edge=False)
    for line in lines[1:]:
        drawn.add_row(*(Text(cell, COLOURS.get(cell, "")) for cell in line))
    Console().print(drawn)


def _cell_text(value: object) -> str:
    return "" if value is None else one_line(str(value), _LONGEST_CELL)


def progress(goal: Json) -> str:
    """Return how many of a goal's tasks are done, and what they have cost."""
    text = f"{goal['completed']}/{goal['total']} done"
    if goal["cost"]:
        text += f", {format_cost(goal['cost'])}"
    return text


def task_table(tasks: list[Json]) -> str | None:
    """Print a table of tasks, or return the sentence to show if there are none."""
    table(("ID", "STATUS", "TITLE", "PRI", "TAGS", "AGENT", "NOTE"), map(_task_row, tasks))
    return None if tasks else "No tasks."


def _task_row(task: Json) -> Sequence[object]:
    """Return a task's cells for `list`. The normal priority is left blank."""
    note = task.get("blocked") or task["reason"]
    if not note and is_goal(task):
        note = progress(task["progress"])
    level = task["priority_level"]
    if level == _NORMAL_PRIORITY:
        level = None
    who = task["agent"]
    if not who and task["assigned_to"]:
        who = f"for {task['assigned_to']}"
    return task["id"], standing(task), task["title"], level, " ".join(task["tags"]), who, note


def status_table(status: Json) -> None:
    """Print the counts, a row for each task in flight, and what holds the queue up."""
    counts = {"ready": status["ready"], "blocked": status["blocked"]} | status["counts"]
    counts["pending"] = 0  # They are shown as ready or blocked.
    summary = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
    heading = f"{status['project']}: {status['total']} tasks"
    if summary:
        heading += f" ({summary})"
    print(one_line(heading))

    rows = []
    for agent, works in status["agents"].items():
        for work in works:
            elapsed = format_duration(work["seconds"])
            rows.append((agent, work["host"], work["id"], work["status"], elapsed, work["title"]))
    table(("AGENT", "HOST", "ID", "STATUS", "FOR", "TITLE"), rows)

    lines = [
        f"task {wait['id']} waits for {wait['file']}, which task {wait['task']} has"
        for wait in status["waiting_for_files"]
    ]
    lines += status["problems"]
    if status["idle"]:
        lines.append(status["idle"])
    for line in dict.fromkeys(lines):
        print(one_line(line))


def plan_text(plan: Json) -> str:
    """Return the text of `plan`: what is ready, in flight and blocked, and the critical path."""
    ready = [f"{each['id']} {each['title']}" for each in plan["ready"]]
    in_flight = [f"{each['id']} {each['title']} ({each['agent']})" for each in plan["in_flight"]]
    blocked = [
        f"{each['id']} {one_line(each['title'], 70)}: {each['why']}" for each in plan["blocked"]
    ]
    goals = [f"{each['id']} {each['title']}: {progress(each)}" for each in plan["goals"]]
    cycles = [" -> ".join(map(str, cycle)) for cycle in plan["cycles"]]
    clusters = [f"{tag}: {listing(ids, 12)}" for tag, ids in plan["clusters"].items()]
    lines = [
        *_section("Ready, in claim order", ready),
        *_section("In flight", in_flight),
        *_section("Blocked", blocked),
        *_section("Goals", goals),
        *_section("Cycles", cycles),
        *_section("Tag clusters", clusters),
    ]
    if path := plan["critical_path"]:
        chain = listing(path, _MOST_IN_A_SECTION).replace(", ", " -> ")
        lines.append(f"Critical path ({len(path)} long): {chain}; width {plan['width']}")
    return "\n".join(lines) or "Nothing is left to do."


def _section(heading: str, entries: list[str]) -> list[str]:
    """Return a heading with its first entries indented below it, or nothing if there are none."""
    if not entries:
        return []
    lines = [f"{heading}:"]
    lines += [f"  {one_line(entry)}" for entry in entries[:_MOST_IN_A_SECTION]]
    if len(entries) > _MOST_IN_A_SECTION:
        lines.append(f"  and {len(entries) - _MOST_IN_A_SECTION} more")
    return lines


def event_table(events: list[Json]) -> None:
    """Print a table of events, with their times to the second."""
    rows = (
        (each["at"][:19].replace("T", " "), each["id"], each["event"], each["by"], each["detail"])
        for each in events
    )
    table(("UTC", "ID", "EVENT", "BY", "DETAIL"), rows)


def train_table(status: Json) -> str | None:
    """Print the merge queue and its recent results, or return a sentence if it has none."""

    def row(entry: Json) -> Sequence[object]:
        steps = ", ".join(
            f"{step} {seconds:.1f}s" for step, seconds in entry.get("seconds", {}).items()
        )
        commit = (entry.get("commit") or "")[:10]
        return entry["status"], entry["branch"], entry["id"], commit, steps

    entries = [*status["batch"], *status["waiting"], *status["recent_merges"]]
    table(("STATUS", "BRANCH", "TASK", "COMMIT", "STEPS"), map(row, entries))
    return None if entries else "Nothing has been merged yet."


def breaker_table(breakers: list[Json]) -> str | None:
    """Print a table of breakers, or return the sentence to show if there are none."""
    keys = ("agent_id", "state", "failures", "open_until", "fallback_agent", "reason")
    table(
        ("PROFILE", "STATE", "FAILURES", "UNTIL", "FALLBACK", "WHY"),
        ([each[key] for key in keys] for each in breakers),
    )
    return None if breakers else "Every breaker is closed."


def relays_table(relays: list[Json]) -> str | None:
    """Print a table of relays, or return the sentence to show if there are none."""
    keys = ("id", "status", "name", "completed", "total", "tokens_left", "reason")
    headers = ("RELAY", "STATUS", "GOAL", "DONE", "OF", "TOKENS LEFT", "NOTE")
    table(headers, ([each[key] for key in keys] for each in relays))
    return None if relays else "No relays."


def relay_table(relay: Json) -> None:
    """Print one relay, and a table of its steps."""
    relays_table([relay])
    table(
        ("STEP", "TASK", "ROLE", "STATUS", "FAILED", "QUALITY", "TOKENS"),
        (list(step.values()) for step in relay["steps"]),
    )
