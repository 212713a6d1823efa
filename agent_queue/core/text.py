"""Text made short, and safe to show."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from zlib import crc32

from agent_queue.core.errors import readable

MAX_TEXT = 200_000
TAIL_BYTES = 2000


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 0):.0f}s"
    return f"{seconds / 60:.0f}m" if seconds < 5400 else f"{seconds / 3600:.1f}h"


def format_time(moment: float | None) -> str | None:
    return (
        None
        if moment is None
        else datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    )


def unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))


def digest(*parts: object) -> str:
    return f"{crc32(repr(parts).encode()):08x}" if any(parts) else ""


def slug(text: str) -> str:
    """A few words that are safe in a branch or file name."""
    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))[:40].strip("-")


def printable(text: str) -> str:
    """The text without escape sequences and control characters, which could drive a terminal."""
    text = re.sub(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))", "", text)
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "", readable(text))


def as_lines(output: bytes) -> str:
    """A program's output. What a carriage return would have drawn over gets a line of its own."""
    return printable(re.sub(r"\r+\n?", "\n", output.decode(errors="replace")))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def line_end(text: str, limit: int) -> str:
    """One line, cut at the start: tools give the cause of a failure last."""
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else "…" + line[1 - limit :]


def abridged(text: str, limit: int) -> str:
    """One line, cut in the middle: ours say what failed, and then quote the tool that said why."""
    line = " ".join(printable(text).split())
    start = limit // 5
    return line if len(line) <= limit else line[:start] + line_end(line, limit - start)


def tail_of(text: str, limit: int = TAIL_BYTES) -> str:
    return printable(text).strip().encode()[-limit:].decode(errors="ignore")


def listing(items: Iterable[object], limit: int = 8) -> str:
    names = [str(item) for item in items]
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}\n[cut short]"


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
