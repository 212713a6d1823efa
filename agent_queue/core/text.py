"""Text made short, and safe to show."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from zlib import crc32

from agent_queue.core.errors import readable

MAX_TEXT = 200_000
TAIL_BYTES = 2000
_SLUG_LENGTH = 40


def format_duration(seconds: float) -> str:
    """Return a duration in the unit that suits it, such as 45s, 12m or 1.5h."""
    if seconds < 90:
        return f"{max(seconds, 0):.0f}s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f}m"
    return f"{seconds / 3600:.1f}h"


def format_time(moment: float | None) -> str | None:
    """Return a Unix time in ISO 8601, in UTC."""
    if moment is None:
        return None
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")


def format_minute(moment: float) -> str:
    """Return a Unix time to the minute, in the user's zone. That is named, for other readers."""
    return f"{datetime.fromtimestamp(moment, UTC).astimezone():%Y-%m-%d %H:%M %Z}"


def format_cost(cost: float) -> str:
    """Return a cost in dollars. One that would round to nothing is not shown as free."""
    if cost < 0.005:
        return "under $0.01"
    return f"${cost:.2f}"


def format_usage(tokens: int, cost: float) -> str:
    """Return the tokens and the money that were spent, or nothing if none were."""
    if cost:
        return f"{tokens:,} tokens, {format_cost(cost)}"
    if tokens:  # Some CLIs count only tokens.
        return f"{tokens:,} tokens"
    return ""


def unique(items: Iterable[str]) -> tuple[str, ...]:
    """Return the items in their order, without repeats."""
    return tuple(dict.fromkeys(items))


def folded(name: str) -> str:
    """Return the form that is the same for all the names that macOS takes for one file."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


def digest(*parts: object) -> str:
    """Return a short checksum by which a change is noticed. It is empty if all the parts are."""
    if not any(parts):
        return ""
    return f"{crc32(repr(parts).encode()):08x}"


def slug(text: str) -> str:
    """Return the text's first words in a form that is safe in a branch or file name."""
    words = re.findall(r"[a-z0-9]+", text.lower())
    return "-".join(words)[:_SLUG_LENGTH].strip("-")


def printable(text: str) -> str:
    """Remove escape sequences and control characters, which could drive a terminal."""
    if text.replace("\n", "").isprintable():  # Most text is, and this is many times quicker.
        return text
    text = re.sub(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))", "", text)
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "", readable(text))


def as_lines(output: bytes) -> str:
    """Decode a program's output. What a carriage return would draw over gets a line of its own."""
    return printable(re.sub(r"\r+\n?", "\n", output.decode(errors="replace")))


def one_line(text: str, limit: int = 200) -> str:
    """Return the text as one printable line, cut at the end if it is over the limit."""
    line = _flattened(text)
    if len(line) <= limit:
        return line
    return line[: limit - 1] + "…"


def line_end(text: str, limit: int) -> str:
    """Return the text as one line, cut at the start, since tools give a failure's cause last."""
    return last_lines(_flattened(text), limit)


def last_lines(text: str, limit: int) -> str:
    """Return the end of a program's output with its lines kept, so that a traceback stays one."""
    text = printable(text).strip()
    if len(text) <= limit:
        return text
    return "…" + text[1 - limit :]


def abridged_lines(text: str, limit: int) -> str:
    """Return the text cut in the middle as by `abridged`, but with its lines kept."""
    text = printable(text).strip()
    if len(text) <= limit:
        return text
    start = limit // 5
    return text[:start] + last_lines(text, limit - start)


def abridged(text: str, limit: int) -> str:
    """Return the text as one line, cut in the middle.

    Our messages say what failed and then quote the tool that said why, so both ends matter.
    """
    return abridged_lines(_flattened(text), limit)


def _flattened(text: str) -> str:
    """Return the printable text with each run of whitespace as one space."""
    return " ".join(printable(text).split())


def tail_of(text: str, limit: int = TAIL_BYTES) -> str:
    """Return the end of the printable text, in at most `limit` bytes."""
    return printable(text).strip().encode()[-limit:].decode(errors="ignore")


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Join the first `limit` items with commas, and say how many more there are."""
    names = [str(item) for item in items]
    shown = ", ".join(names[:limit])
    if len(names) > limit:
        return f"{shown} and {len(names) - limit} more"
    return shown


def clipped(text: str, limit: int) -> str:
    """Return the first `limit` characters of the text, with a note if it had more."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[cut short]"


def both_ends(text: str, limit: int) -> str:
    """Return the text, or its start and its end in equal parts if it is over the limit."""
    text = text.strip()
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"


def within_limit(passages: Sequence[str], limit: int) -> list[str]:
    """Return the passages with the longest cut short, so that together they keep to the limit."""
    lengths = sorted(map(len, passages))
    for index, length in enumerate(lengths):
        share = limit // (len(lengths) - index)
        if length > share:
            return [clipped(passage, share) for passage in passages]
        limit -= length
    return list(passages)


def quoted(text: str) -> str:
    """Return the text as a markdown quotation, in which no line can pass for one of ours."""
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())
