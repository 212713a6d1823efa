"""Reading what an agent prints: its last message, its tokens and cost, and its complaints."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from agent_queue.core.tasks import agent_verdicts
from agent_queue.core.text import one_line
from agent_queue.runner import complaints, reset_times

MAX_LINE_BYTES = 4_000_000
KEPT_BYTES = 500_000
KEPT_REFUSALS = 50
_RECENT_BYTES = 4000
_COMPLAINT_LINES = 3

Event = dict[str, Any]


class Transcript:
    """What we learn from an agent's output. For a plain command, the message is its stdout."""

    reports_cost = False
    reports_events = False
    reports_totals = False  # after a resume, tokens and cost are those of the whole conversation

    def __init__(self, log: Callable[[bytes], object]) -> None:
        self._log = log
        self._stdout = b""
        self._recent = b""
        self.error: str | None = None  # what the agent's CLI said went wrong
        self.resets_at: float | None = None
        self.tokens = 0
        self.cost = 0.0
        self.session: str | None = None
        self.model: str | None = None
        self.has_worked = False  # the model has answered in this run
        self.is_over_budget = False
        self.asks_permission = False  # the CLI says that it runs in a mode that asks
        self.open_tools: set[str | None] = set()

    def write(self, chunk: bytes) -> None:
        """Add to the log, and to the recent output that explains a failure."""
        self._recent = (self._recent + chunk)[-_RECENT_BYTES:]
        self._log(chunk)

    def read_stdout(self, chunk: bytes) -> None:
        """Take in a piece of stdout. Of a very long one, the middle is dropped."""
        self._stdout += chunk
        if len(self._stdout) > 4 * KEPT_BYTES:
            self._stdout = _without_middle(self._stdout)
        self.write(chunk)

    @property
    def message(self) -> str:
        return self._stdout.decode(errors="replace").strip()

    @property
    def recent(self) -> str:
        return self._recent.decode(errors="replace").strip()

    @property
    def last_line(self) -> str:
        return one_line(self.recent.rpartition("\n")[2])

    @property
    def complaint(self) -> str:
        """Return the CLI's error, or else its last lines.

        Only the end counts, since an agent that works on rate limits talks of them all along.
        """
        return self.error or "\n".join(self.recent.splitlines()[-_COMPLAINT_LINES:])

    @property
    def is_in_tool(self) -> bool:
        return bool(self.open_tools)

    @property
    def is_outage(self) -> bool:
        """Return whether the CLI's own error tells of a fault of the service or the network."""
        return bool(self.error and re.search(complaints.OUTAGE, self.error, re.IGNORECASE))

    @property
    def was_refused_its_mode(self) -> bool:
        """Return whether the CLI, before any work, said that it may not skip its permissions."""
        return not self.has_worked and bool(re.search(complaints.MODE_FORBIDDEN, self.recent))

    def limit_ends(self) -> float | None:
        """Return the time at which the usage limit ends, if the CLI has told it."""
        return self.resets_at or reset_times.read(self.complaint, time.time())


def _without_middle(output: bytes) -> bytes:
    """Return both ends of a long output, and the lines between that could stop a landing."""
    start = _line_start_near(output, KEPT_BYTES)
    end = _line_start_near(output, len(output) - KEPT_BYTES)
    lines = output[start:end].decode(errors="replace").splitlines()
    refusals = [line for line in lines if agent_verdicts.may_refuse(line)]

    kept = [output[:start].rstrip(b"\n")]
    for line in refusals[:KEPT_REFUSALS]:
        # A line is kept whole or not at all, since half a secret would not be recognised.
        if len(line) <= agent_verdicts.MAX_TEXT:
            kept.append(line.encode())
        else:
            kept.append(b"BLOCKED: see the log")
    return b"\n".join([*kept, b"[cut short]", output[end:]])


def _line_start_near(output: bytes, position: int) -> int:
    """Return where the line at `position` starts, or `position` if that is far back."""
    newline = output.rfind(b"\n", position - KEPT_BYTES // 2, position)
    return position if newline < 0 else newline + 1


class LineTranscript(Transcript):
    """The transcript of a CLI whose output is understood line by line."""

    _message = ""

    def read_stdout(self, chunk: bytes) -> None:
        """Pass each whole line to `read_line`. An empty chunk is the end of the output."""
        *lines, rest = (self._stdout + (chunk or b"\n")).split(b"\n")
        self._stdout = rest[-MAX_LINE_BYTES:]
        for line in lines:
            self.read_line(line)

    def read_line(self, line: bytes) -> None:
        raise NotImplementedError

    @property
    def message(self) -> str:
        return self._message.strip()


class EventTranscript(LineTranscript):
    """The transcript of a CLI that prints a JSON event on each line."""

    reports_events = True

    def read_line(self, line: bytes) -> None:
        """Log the line's event in words. A line that is no known event is logged as it is."""
        with suppress(msgspec.DecodeError, KeyError, TypeError, AttributeError):
            line = self.read_event(msgspec.json.decode(line)).encode()
        if line:
            self.write(line + b"\n")

    def read_event(self, event: Event) -> str:
        """Note what the event tells, and return its text for the log, which may be empty."""
        raise NotImplementedError


def tool_call(name: str, arguments: object) -> str:
    """Return a line for the log, with a tool's name and its first argument."""
    first = arguments
    if isinstance(arguments, dict):
        first = next(iter(arguments.values()), "")
    return f"> {name} {one_line(str(first))}"
