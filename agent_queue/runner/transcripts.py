"""Reading what an agent prints: its last message, its tokens and cost, and its complaints."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import msgspec

from agent_queue.core.text import one_line

MAX_EVENT_BYTES = 4_000_000
KEPT_BYTES = 500_000


class Transcript:
    """For a plain command, whose message is the end of its stdout."""

    reports_cost = False

    def __init__(self, log: Callable[[bytes], object]) -> None:
        self._log = log
        self._stdout = b""
        self._recent = b""
        self.error: str | None = None  # what the agent's CLI said went wrong
        self.resets_at: float | None = None
        self.tokens = 0
        self.cost = 0.0

    def write(self, chunk: bytes) -> None:
        self._recent = (self._recent + chunk)[-4000:]
        self._log(chunk)

    def read_stdout(self, chunk: bytes) -> None:
        self._stdout = (self._stdout + chunk)[-KEPT_BYTES:]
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
        """Only the end counts: an agent that works on rate limits talks of them all along."""
        return self.error or "\n".join(self.recent.splitlines()[-3:])

    def limit_ends(self) -> float | None:
        if self.resets_at:
            return self.resets_at
        if wait := re.search(
            r"(?i)(?:again|resets?|retry) (?:in|after) ((?:[\d.]+ ?[dhms][a-z]*,? ?)+)", self.complaint
        ):
            units = {"d": 86400, "h": 3600, "m": 60, "s": 1}
            parts = re.findall(r"(\d+(?:\.\d+)?) ?([dhms])", wait[1].lower())
            return time.time() + sum(float(number) * units[unit] for number, unit in parts)
        if clock := re.search(r"(?i)(?:again|resets?)(?: at)? (1[0-2]|\d)(?::([0-5]\d))? ?([ap])m", self.complaint):
            now = datetime.now()
            hour = int(clock[1]) % 12 + 12 * (clock[3].lower() == "p")
            moment = now.replace(hour=hour, minute=int(clock[2] or 0), second=59)
            return (moment if moment > now else moment + timedelta(days=1)).timestamp()
        return None


class EventTranscript(Transcript):
    """For a CLI that prints a JSON event on each line. The log gets them in words."""

    _message = ""

    def read_stdout(self, chunk: bytes) -> None:
        *lines, rest = (self._stdout + (chunk or b"\n")).split(b"\n")
        self._stdout = rest[-MAX_EVENT_BYTES:]
        for line in filter(None, lines):
            with suppress(msgspec.DecodeError, KeyError, TypeError, AttributeError):
                line = self.read_event(msgspec.json.decode(line)).encode()
            if line:
                self.write(line + b"\n")

    def read_event(self, event: dict[str, Any]) -> str:
        raise NotImplementedError

    @property
    def message(self) -> str:
        return self._message.strip()


def _tool_call(name: str, arguments: dict[str, Any]) -> str:
    return f"> {name} {one_line(str(next(iter(arguments.values()), '')))}"


class Claude(EventTranscript):
    reports_cost = True

    def read_event(self, event: dict[str, Any]) -> str:
        if event["type"] == "assistant":
            blocks = [block for block in event["message"]["content"] if block["type"] in ("text", "tool_use")]
            return "\n".join(
                each["text"] if "text" in each else _tool_call(each["name"], each["input"]) for each in blocks
            )
        if event["type"] == "rate_limit_event" and event["rate_limit_info"]["status"] == "rejected":
            self.resets_at = event["rate_limit_info"].get("resetsAt")
        if event["type"] != "result":
            return ""
        self._message = event.get("result") or ""
        self.error = (self._message or event["subtype"]) if event.get("is_error") else None
        self.cost = event.get("total_cost_usd") or 0
        # Only modelUsage counts subagents. Reads from the cache are left out, as they are for the other CLIs.
        usages = list((event.get("modelUsage") or {}).values()) or [event.get("usage") or {}]
        counted = re.compile(r"(?i)(input|output|cache_?creation_?input)_?tokens")
        self.tokens = sum(count for usage in usages for name, count in usage.items() if counted.fullmatch(name))
        refused = [_tool_call(each["tool_name"], each["tool_input"]) for each in event.get("permission_denials", ())]
        return "\n".join([*(f"refused: {call}" for call in refused), *filter(None, [self.error])])


class Codex(EventTranscript):
    def read_event(self, event: dict[str, Any]) -> str:
        if event["type"] == "turn.completed":
            usage = event["usage"]
            self.tokens += usage["input_tokens"] - usage.get("cached_input_tokens", 0) + usage["output_tokens"]
            self.error = None  # earlier ones were retries
        elif event["type"] in ("turn.failed", "error"):
            self.error = str(event.get("error", event)["message"])
            return self.error
        elif event["type"] == "item.completed":
            item = event["item"]
            if item["type"] == "agent_message":
                self._message = str(item["text"])
                return self._message
            return f"> {item['type']} {one_line(item.get('command') or item.get('message') or '')}"
        return ""


class Gemini(EventTranscript):
    def read_event(self, event: dict[str, Any]) -> str:
        if event["type"] == "message" and event["role"] == "assistant":
            self._message = (self._message + event["content"])[-KEPT_BYTES:]
            return str(event["content"])
        if event["type"] == "tool_use":
            self._message = ""
            return _tool_call(event["tool_name"], event.get("parameters", {}))
        if event["type"] == "result":
            stats = event.get("stats", {})
            self.tokens = stats.get("total_tokens", 0) - stats.get("cached", 0)
            self.error = None if event["status"] == "success" else event["error"]["message"]
            return self.error or ""
        return ""
