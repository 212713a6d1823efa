"""GitHub Copilot CLI."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress

from agent_queue.runner import complaints
from agent_queue.runner.clis import places
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.runner.transcripts import KEPT_BYTES, Event, EventTranscript, tool_call

_WRITTEN = ("session-*", "logs", "pkg", "*.lock", "*.db*", "*.tmp*")
_RUN_OTHERS = ("tq", "sh", "bash", "zsh", "env", "sudo", "xargs", "timeout", "nice", "time")


def _shell_rule(command: str) -> str:
    """It matches a command's name, or for a few also the subcommand, and never the whole line."""
    words = [word for word in command.split() if not re.match(r"\w+=", word)]
    if not words or words[0] in _RUN_OTHERS or not re.fullmatch(r"[\w./+-]+", words[0]):
        return f"shell({command})"
    return f"shell({' '.join(words[:2])})" if words[0] in ("git", "gh") else f"shell({words[0]}:*)"


def _arguments(grant: Grant) -> list[str]:
    tools = [*(["write"] if grant.edit else []), *dict.fromkeys(map(_shell_rule, grant.commands))]
    access = ["--allow-all"] if grant.runs_anything else [f"--allow-tool={tool}" for tool in tools]
    # Without -C, a resumed conversation works in the folder where it began.
    resume = ["-C", ".", f"--resume={grant.session}"] if grant.session else []
    return ["-p", "{prompt}", "--no-ask-user", "--output-format", "json", *access, *resume]


def _stand_in(env: Mapping[str, str]) -> StandIn:
    """Its login is never renewed, and shares a file with the list of trusted folders, so no change goes back."""
    original = places.users(env, ".copilot", "COPILOT_HOME")
    return StandIn(
        original,
        places.ours("copilot"),
        "config.json",
        _WRITTEN,
        ["mcp-config.json"],
        returns_login=False,
    )


def _state(env: Mapping[str, str]) -> State:
    original, own, login = _stand_in(env)[:3]
    environment = {
        "COPILOT_HOME": str(own),
        "COPILOT_PKG_CACHE_HOME": str(own),
        "COPILOT_AUTO_UPDATE": "false",
    }
    settings = [original, places.users(env, ".agents"), places.users(env, ".claude/skills")]
    return State(
        [own],
        logins=[original / login],
        variables=r"COPILOT_\w+",
        environment=environment,
        settings=settings,
    )


def _environment(grant: Grant) -> dict[str, str]:
    if grant.confined:
        _stand_in(os.environ).serve(grant.scratch.parent)
    return {}


def _tokens_of(session: str) -> int:
    """It prints none. They are in the last event of the conversation's own record."""
    for folder in _stand_in(os.environ)[:2]:
        record = folder / "session-state" / session / "events.jsonl"
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if not record.is_file():
                continue
            with record.open("rb") as file:
                file.seek(max(0, record.stat().st_size - KEPT_BYTES))
                endings = [
                    line
                    for line in file.read(KEPT_BYTES).splitlines()
                    if b'"session.shutdown"' in line
                ]
            usages = [
                model["usage"] for model in json.loads(endings[-1])["data"]["modelMetrics"].values()
            ]
            return sum(
                each["inputTokens"] - each["cacheReadTokens"] + each["outputTokens"]
                for each in usages
            )
    return 0


class Copilot(EventTranscript):
    reports_totals = True

    def read_stdout(self, chunk: bytes) -> None:
        super().read_stdout(chunk)
        if not chunk and self.session:
            self.tokens = _tokens_of(self.session)

    def read_event(self, event: Event) -> str:
        data = event.get("data", {})
        if event["type"] == "assistant.message":
            self.has_worked, self.error = True, None
            if data["content"] and not data.get("parentToolCallId"):
                self._message = data["content"]
            return str(data["content"])
        if event["type"] == "tool.execution_start":
            self.open_tools.add(data["toolCallId"])
            return tool_call(data["toolName"], data["arguments"])
        if event["type"] == "tool.execution_complete":
            self.open_tools.discard(data["toolCallId"])
        elif event["type"] == "session.error":
            self.error = complaints.with_status(data["message"], data.get("statusCode"))
            return self.error
        elif event["type"] == "result":
            self.session = event["sessionId"]
        return ""

    @property
    def complaint(self) -> str:
        """A missing login is told before any event, and a page of advice follows it."""
        return super().complaint if self.error or self.has_worked else self.recent


PRESET = Preset(
    "copilot",
    _arguments,
    "copilot login",
    Copilot,
    complaints.API_LIMIT,
    complaints.API_LOGIN,
    _environment,
    resumes=True,
    resumes_elsewhere=True,
    brief_on_stdin=False,
    state=_state,
)
