"""The markdown tables of a file, with the place of each cell."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_queue.taskfile.outline import DELIMITER_ROW, Outline

_CELL = re.compile(r"((?:\\.|[^|])*+)(?:\||$)")


class SandboxedCommand(NamedTuple):
    text: str
    start: int  # in the file's text


class Table(NamedTuple):
    line: int
    columns: list[str]
    rows: dict[int, list[SandboxedCommand]]  # by line

    def column(self, pattern: str) -> int | None:
        names = (" ".join(re.findall(r"[^\W_]+|#", name.lower())) for name in self.columns)
        return next(
            (index for index, name in enumerate(names) if re.fullmatch(pattern, name)), None
        )


def find(outline: Outline) -> Iterator[Table]:
    headings = {heading.line for heading in outline.headings}
    for delimiter in sorted(outline.in_paragraphs):
        if delimiter > 1 and DELIMITER_ROW.fullmatch(outline.lines[delimiter - 1]):
            rows, number = {}, delimiter + 1
            while (
                number <= len(outline.lines)
                and "|" in outline.lines[number - 1]
                and number not in headings
            ):
                if not outline.lines[number - 1].lstrip().startswith("<!--"):
                    rows[number] = _cells(outline, number)
                number += 1
            yield Table(delimiter - 1, [cell.text for cell in _cells(outline, delimiter - 1)], rows)


def _cells(outline: Outline, number: int) -> list[SandboxedCommand]:
    line = outline.lines[number - 1].rstrip()
    first = line.index("|") + 1 if line.lstrip().startswith("|") else 0
    cells = []
    for found in _CELL.finditer(line, first):
        if found[0]:
            text = found[1].strip()
            margin = found[1].index(text) if text else min(1, len(found[1]))
            cells.append(
                SandboxedCommand(text, outline.starts[number - 1] + found.start() + margin)
            )
    return cells
