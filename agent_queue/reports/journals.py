"""Reads the journals of our hooks in Python and Node, with a line of JSON for each result."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from agent_queue.core.model.record import Record
from agent_queue.core.model.report import TestResults, TestStatus
from agent_queue.reports.results import add_attempt, id_of, relative, result_of

Line = TypeVar("Line")


class Entry(Record, frozen=True):
    interpreter: str
    path: str
    name: str
    status: TestStatus | Literal["started"]
    message: str = ""


def oldest_first(folder: Path, pattern: str) -> list[Path]:
    return sorted((folder / "results").glob(pattern), key=lambda path: path.stat().st_mtime_ns)


def decoded(text: str, kind: type[Line]) -> Iterator[Line]:
    """Yield the lines that are JSON of this kind.

    A runner that was killed may have left half a line.
    """
    decoder = msgspec.json.Decoder(kind)
    for line in text.split("\n"):
        try:
            yield decoder.decode(line)
        except msgspec.DecodeError:
            continue


def read(top: Path, folder: Path) -> list[TestResults]:
    """Return a report for each interpreter, since tox's run on a second Python is no retry."""
    journals = oldest_first(folder, "*.jsonl")
    if not journals:
        return []
    place_of = functools.cache(functools.partial(relative, top))
    reports: dict[str, TestResults] = {}
    for journal in journals:
        unfinished: dict[str, TestResults] = {}
        for entry in decoded(journal.read_text("utf-8", errors="replace"), Entry):
            report = reports.setdefault(entry.interpreter, {})
            test = id_of(place_of(entry.path), entry.name)
            if entry.status == "started":
                unfinished[test] = report
                continue
            unfinished.pop(test, None)
            add_attempt(report, test, result_of(entry.status, entry.message))
        for test, report in unfinished.items():
            report[test] = result_of(
                "failed", "The test did not finish: it hung, or its process ended."
            )
    return list(reports.values()) or [{}]
