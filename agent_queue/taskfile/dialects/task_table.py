"""Reads a table that has a task in each row."""

import re
from collections.abc import Iterator
from functools import cached_property

from agent_queue.core.parse import PRIORITIES
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import dependencies, ordering, statuses, tables, units
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.headings import numbered_headings
from agent_queue.taskfile.outline import Box, Outline
from agent_queue.taskfile.tables import Cell, Table

_ID = r"(task |story )?(id|#)|no"
_TASK = r"task( name| title| description)?|work item|story"
_TITLE = r"title|summary|name|description|work|item|deliverable|feature"
_AFTER = r"depends( on)?|dependenc(y|ies)|deps|blocked by|after|prerequisites?"
_NAME = r"\w(?:[\w.-]*\w)?"
_STATUS = r"status|state|done"


def _roles(table: Table) -> tuple[int | None, int | None]:
    """Return the columns of the id and the title. A column named "Task" may hold either."""
    label = table.column(_ID)
    task = table.column(_TASK)
    title = table.column(_TITLE)
    if task is None:
        return label, title
    if label is None and title is not None:
        texts = [cells[task].text for cells in table.rows.values() if len(cells) > task]
        if all(re.fullmatch(r"\S*\d\S*", text) for text in texts):
            return task, title
    return label, task


def is_of_tasks(table: Table) -> bool:
    """Return whether the names of the table's columns show that its rows are tasks."""
    label, title = _roles(table)
    has_order = label is not None and table.column(_AFTER) is not None
    is_tracked = label is not None or table.column(_STATUS) is not None
    return title is not None and (has_order or (is_tracked and table.column(_TASK) is not None))


def open_rows(outline: Outline) -> Iterator[int]:
    """Yield each row whose status is open. In a table of tasks, so is one that has no status."""
    for table in tables.find(outline):
        status_at = table.column(_STATUS)
        for line, cells in table.rows.items():
            status = "".join(cell.text for index, cell in enumerate(cells) if index == status_at)
            if statuses.is_open(status) and (status or is_of_tasks(table)):
                yield line


def _listed(lines: list[str], labels: list[str]) -> list[str]:
    """Return the ids that a phase lists, or nothing if one of its entries begins with none."""
    found: list[str] = []
    for line in lines:
        bullet = re.match(r"(?:[-*+]|\d+[.)])\s+", line)
        text = line[bullet.end() :] if bullet else line
        # "T1, T2" and "Tasks: T1-T4" are only ids, and "T1: Storage" begins with one.
        named = dependencies.named(text.rpartition(":")[2], [*labels, ""], len(labels)) or ()
        first = re.findall(_NAME, text)[:1]
        if first and first[0] in labels and (not named or ":" in text):
            named = (first[0],)
        if named and set(named) <= set(labels):
            found += named
        elif bullet and not re.match(r"\W*(?i:goal|outcome|exit|why|note)s?\b[^:]{0,12}:", text):
            return []
    return list(dict.fromkeys(found))


class TaskTable(Dialect):
    kind = "table"
    unit = "row"
    why_no_task = "it is outside the table of tasks"

    @cached_property
    def _tables(self) -> list[Table]:
        return list(filter(is_of_tasks, tables.find(self.outline)))

    def is_recognised(self) -> bool:
        has_order = any(table.column(_AFTER) is not None for table in self._tables)
        return bool(self._tables) and (has_order or not self.work_boxes())

    def doubt(self) -> str | None:
        """Return why the work may be in the file's boxes or headings instead."""
        if boxes := self.work_boxes():
            return (
                f"it has both a table of tasks (line {self._tables[0].line}) "
                f"and boxes (line {boxes[0].line})"
            )

        around = {
            heading for table in self._tables for heading in self.outline.enclosing(table.line)
        }
        headings = list(numbered_headings(self.outline))
        if headings and around.isdisjoint(headings) and not self._phases:
            return f"it has both a table of tasks and numbered headings (line {headings[0].line})"
        return None

    @cached_property
    def _rows(self) -> list[tuple[Item, str | None]]:
        """Return each task, with the text of its dependencies."""
        rows = (self._row(table, line) for table in self._tables for line in table.rows)
        return list(filter(None, rows))

    @cached_property
    def _phases(self) -> list[list[str]]:
        """Return the ids that each phase lists, or nothing if the phases hold other work."""
        labels = [item.label for item, _ in self._rows if item.label]
        if not labels or len(set(labels)) < len(labels):
            return []
        tabled = {line for table in self._tables for line in table.rows}
        phases = []
        for section in units.by_heading(self.outline, list(numbered_headings(self.outline))):
            if not tabled.isdisjoint(range(section.line, section.end + 1)):
                return []
            listed = _listed(self.outline.lines[section.line : section.end], labels)
            is_about_one_row = not set(labels).isdisjoint(re.findall(_NAME, section.title)[:1])
            if not listed or is_about_one_row:
                return []
            phases.append(listed)
        return phases

    def items(self) -> list[Item]:
        """Return the rows as tasks. One whose dependencies are unclear is held."""
        labels = [item.label or "" for item, _ in self._rows]
        given = [label for label in labels if label]
        is_unique = len(set(given)) == len(given)
        for index, (item, text) in enumerate(self._rows):
            named = dependencies.named(text or "", labels, index)
            if named is not None and (is_unique or not named):
                item.after += named
            elif item.state == "open":
                item.state = "held"
                item.held_because = f"it depends on {text}, which names no one task"

        items = [item for item, _ in self._rows] + self.held_boxes()
        return sorted(items, key=lambda item: item.line)

    def arrange(self, items: list[Item]) -> str:
        stated = {item.line for item, text in self._rows if text is not None}
        if not self._phases:
            return ordering.unless_stated(items, stated)

        # A row belongs to the first phase that lists it. Those in no phase come last.
        left = {item.label or index: index for index, item in enumerate(items)}
        phases = [[left.pop(name) for name in phase if name in left] for phase in self._phases]
        stages = []
        for phase in (*phases, list(left.values())):
            if stated:
                stages.append(phase)
            else:
                stages += [[index] for index in phase]
        ordering.in_stages(items, stages)
        return "phase by phase"

    def _row(self, table: Table, line: int) -> tuple[Item, str | None] | None:
        """Return a row's task with the text of its dependencies, or None if it is no task.

        That text is None if the table has no such column.
        """
        cells: dict[int | None, Cell] = dict(enumerate(table.rows[line]))
        texts = {index: cell.text.replace("\\|", "|") for index, cell in cells.items()}
        label_at, title_at = _roles(table)
        status_at = table.column(_STATUS)
        title = texts.get(title_at, "")
        label = texts.get(label_at, "").strip("*`#~. ")
        label = re.sub(r"^\[(.*)\]\(.*", r"\1", label)
        if not title or (not label and title.strip("*: ").lower() == "total"):
            return None

        body = [
            f"{name}: {texts[index]}"
            for index, name in enumerate(table.columns)
            if texts.get(index) and index not in (label_at, title_at, status_at)
        ]
        headings = self.outline.enclosing(line)
        box = Box(line, "", title, starred=False, indent=0, end=line, headings=headings, body=body)
        item = item_from(box)
        item.boxes = {}
        item.label = label or None
        item.title = f"{label} {item.title}".strip()
        priority = texts.get(table.column("priority"), "")
        item.priority = PRIORITIES.get(priority.lower(), item.priority)

        if len(cells) > len(table.columns):
            item.state = "held"
            item.held_because = "its row has more cells than the header: write | as \\|"
        elif status := cells.get(status_at):
            statuses.apply(item, status.text)
            item.slot = statuses.slot(status.start, status.text)
        elif "✅" in label + title:
            item.state = "done"

        after_at = table.column(_AFTER)
        if after_at is None:
            return item, None
        return item, texts.get(after_at, "")
