"""A table with a task in each row."""

import re
from functools import cached_property

from agent_queue.core.parse import PRIORITIES
from agent_queue.core.tasklists.items import Item
from agent_queue.taskfile import dependencies, ordering, statuses, tables
from agent_queue.taskfile.annotations import item_from
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.dialects.headed import numbered_headings
from agent_queue.taskfile.outline import Box
from agent_queue.taskfile.tables import SandboxedCommand, Table

_ID = r"(task |story )?(id|#)|no"
_TASK = r"task( name| title| description)?|work item|story"
_TITLE = r"title|summary|name|description|work|item|deliverable|feature"
_AFTER = r"depends( on)?|dependenc(y|ies)|deps|blocked by|after|prerequisites?"
_STATUS = r"status|state|done"


def _roles(table: Table) -> tuple[int | None, int | None]:
    """The columns of the id and the title."""
    label, task, title = table.column(_ID), table.column(_TASK), table.column(_TITLE)
    if label is None and task is not None:
        texts = [cells[task].text for cells in table.rows.values() if len(cells) > task]
        if title is not None and all(re.fullmatch(r"\S*\d\S*", text) for text in texts):
            return task, title
    return label, title if task is None else task


def is_of_tasks(table: Table) -> bool:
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
        if boxes := self.work_boxes():
            return f"it has both a table of tasks (line {self._tables[0].line}) and boxes (line {boxes[0].line})"
        around = {
            heading for table in self._tables for heading in self.outline.enclosing(table.line)
        }
        if (headings := numbered_headings(self.outline)) and around.isdisjoint(headings):
            return f"it has both a table of tasks and numbered headings (line {next(iter(headings)).line})"
        return None

    @cached_property
    def _rows(self) -> list[tuple[Item, str | None]]:
        """Each task, with the text of its dependencies."""
        rows = (self._row(table, line) for table in self._tables for line in table.rows)
        return list(filter(None, rows))

    def items(self) -> list[Item]:
        labels = [item.label or "" for item, _ in self._rows]
        is_unique = len(set(filter(None, labels))) == len(list(filter(None, labels)))
        for index, (item, text) in enumerate(self._rows):
            named = dependencies.named(text or "", labels, index)
            if named is not None and (is_unique or not named):
                item.after += named
            elif item.state == "open":
                item.state, item.held_because = (
                    "held",
                    f"it depends on {text}, which names no one task",
                )
        return sorted(
            [item for item, _ in self._rows] + self.held_boxes(), key=lambda item: item.line
        )

    def arrange(self, items: list[Item]) -> str:
        stated = {item.line for item, text in self._rows if text is not None}
        return ordering.unless_stated(items, stated)

    def _row(self, table: Table, line: int) -> tuple[Item, str | None] | None:
        cells: dict[int | None, SandboxedCommand] = dict(enumerate(table.rows[line]))
        texts = {index: cell.text.replace("\\|", "|") for index, cell in cells.items()}
        (label_at, title_at), status_at = _roles(table), table.column(_STATUS)
        label, title = texts.get(label_at, "").strip("*`#~. "), texts.get(title_at, "")
        label = re.sub(r"^\[(.*)\]\(.*", r"\1", label)
        if not title or (not label and title.strip("*: ").lower() == "total"):
            return None
        body = [
            f"{name}: {texts[index]}"
            for index, name in enumerate(table.columns)
            if texts.get(index) and index not in (label_at, title_at, status_at)
        ]
        item = item_from(
            Box(line, "", title, False, 0, line, headings=self.outline.enclosing(line), body=body)
        )
        item.boxes, item.label, item.title = {}, label or None, f"{label} {item.title}".strip()
        item.priority = PRIORITIES.get(
            texts.get(table.column("priority"), "").lower(), item.priority
        )
        if len(cells) > len(table.columns):
            item.state, item.held_because = (
                "held",
                "its row has more cells than the header: write | as \\|",
            )
        elif status := cells.get(status_at):
            statuses.apply(item, status.text)
            item.slot = statuses.slot(status.start, status.text)
        elif "✅" in label + title:
            item.state = "done"
        after_at = table.column(_AFTER)
        return item, None if after_at is None else texts.get(after_at, "")
