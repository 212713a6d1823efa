"""Reads a table that has a task in each row."""

import re
from functools import cached_property

from agent_queue.core.parse import PRIORITIES
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import dependencies, ordering, statuses, tables
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.dialects.headed import numbered_headings
from agent_queue.taskfile.outline import Box
from agent_queue.taskfile.tables import Cell, Table

_ID = r"(task |story )?(id|#)|no"
_TASK = r"task( name| title| description)?|work item|story"
_TITLE = r"title|summary|name|description|work|item|deliverable|feature"
_AFTER = r"depends( on)?|dependenc(y|ies)|deps|blocked by|after|prerequisites?"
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
        if headings and around.isdisjoint(headings):
            return f"it has both a table of tasks and numbered headings (line {headings[0].line})"
        return None

    @cached_property
    def _rows(self) -> list[tuple[Item, str | None]]:
        """Return each task, with the text of its dependencies."""
        rows = (self._row(table, line) for table in self._tables for line in table.rows)
        return list(filter(None, rows))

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
        return ordering.unless_stated(items, stated)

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
