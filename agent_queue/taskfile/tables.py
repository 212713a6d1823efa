"""Finds the markdown tables of a file, with the place of each cell."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_queue.taskfile.outline import DELIMITER_ROW, Outline

_CELL = re.compile(r"((?:\\.|[^|])*+)(?:\||$)")


class Cell(NamedTuple):
    text: str
    start: int  # in the file's text


class Table(NamedTuple):
    line: int
    columns: list[str]
    rows: dict[int, list[Cell]]  # by line

    def column(self, pattern: str) -> int | None:
        """Return the index of the first column whose name, in plain lower case, matches."""
        for index, name in enumerate(self.columns):
            words = re.findall(r"[^\W_]+|#", name.lower())
            if re.fullmatch(pattern, " ".join(words)):
                return index
        return None


def find(outline: Outline) -> Iterator[Table]:
    """Yield each table that is outside code and comments."""
    headings = {heading.line for heading in outline.headings}
    for delimiter in sorted(outline.in_paragraphs):
        if delimiter <= 1 or not DELIMITER_ROW.fullmatch(outline.lines[delimiter - 1]):
            continue
        rows = {}
        for number in range(delimiter + 1, len(outline.lines) + 1):
            line = outline.lines[number - 1]
            if "|" not in line or number in headings:
                break
            if not line.lstrip().startswith("<!--"):
                rows[number] = _cells(outline, number)
        header = delimiter - 1
        yield Table(header, [cell.text for cell in _cells(outline, header)], rows)


def _cells(outline: Outline, number: int) -> list[Cell]:
    """Return the cells of the row on this line. An empty one starts after its first space."""
    line = outline.lines[number - 1].rstrip()
    first = 0
    if line.lstrip().startswith("|"):
        first = line.index("|") + 1

    cells = []
    for found in _CELL.finditer(line, first):
        if not found[0]:
            continue
        padded = found[1]
        text = padded.strip()
        margin = padded.index(text) if text else min(1, len(padded))
        cells.append(Cell(text, outline.starts[number - 1] + found.start() + margin))
    return cells
