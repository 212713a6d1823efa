"""GitHub Copilot CLI."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress

from agent_queue.runner import complaints
from agent_queue.runner.clis import places
from agent_queue.runner.clis.payers import Launch, Payer
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.runner.transcripts import KEPT_BYTES, Event, EventTranscript, tool_call

_WRITTEN = ("session-*", "logs", "pkg", "*.lock", "*.db*", "*.tmp*")
_RUN_OTHERS = ("tq", "sh", "bash", "zsh", "env", "sudo", "xargs", "timeout", "nice", "time")


def _shell_rule(command: str) -> str:
    """Return the permission that lets Copilot run a command.

    Copilot matches a command's name, or for a few also the subcommand, and never the whole line.
    """
    words = [word for word in command.split() if not re.match(r"\w+=", word)]
    if not words or words[0] in _RUN_OTHERS or not re.fullmatch(r"[\w./+-]+", words[0]):
        return f"shell({command})"
    if words[0] in ("git", "gh"):
        return f"shell({' '.join(words[:2])})"
    return f"shell({words[0]}:*)"


def _arguments(grant: Grant) -> list[str]:
    """Return Copilot's flags for an unattended run with the permissions of the grant."""
    arguments = ["-p", "{prompt}", "--no-ask-user", "--output-format", "json"]
    if grant.runs_anything:
        arguments.append("--allow-all")
    else:
        if grant.edit:
            arguments.append("--allow-tool=write")
        for rule in dict.fromkeys(map(_shell_rule, grant.commands)):
            arguments.append(f"--allow-tool={rule}")
    if grant.session:
        # Without -C, a resumed conversation works in the folder where it began.
        arguments += ["-C", ".", f"--resume={grant.session}"]
    return arguments


def _resume(session: str, env: Mapping[str, str]) -> list[str] | None:
    """Return the arguments that resume a conversation, if it is in the user's own folder.

    One that was held in the sandbox is in a folder that agents can write to. Outside the sandbox,
    Copilot would run whatever settings they had left there.
    """
    if not (_stand_in(env).original / "session-state" / session).exists():
        return None
    return ["-C", ".", f"--resume={session}"]


def _stand_in(env: Mapping[str, str]) -> StandIn:
    """Return the folder that a sandboxed Copilot uses in place of the user's own.

    Its login is never renewed, and shares a file with the list of trusted folders, so no change
    goes back.
    """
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
    """Return the files and credentials that Copilot needs in the sandbox."""
    stand_in = _stand_in(env)
    original, own = stand_in.original, stand_in.folder
    environment = {
        "COPILOT_HOME": str(own),
        "COPILOT_PKG_CACHE_HOME": str(own),
        "COPILOT_AUTO_UPDATE": "false",
    }
    settings = [original, places.users(env, ".agents"), places.users(env, ".claude/skills")]
    return State(
        [own],
        logins=[original / stand_in.login],
        variables=r"COPILOT_\w+",
        environment=environment,
        settings=settings,
    )


def _payer(launch: Launch) -> Payer:
    if not launch.env.get("COPILOT_PROVIDER_BASE_URL"):
        return Payer("subscription", "GitHub Copilot")
    if launch.env.get("COPILOT_PROVIDER_API_KEY"):
        return Payer("api_key", "COPILOT_PROVIDER_API_KEY")
    return Payer("provider", "the server in COPILOT_PROVIDER_BASE_URL")


def _environment(grant: Grant) -> dict[str, str]:
    """Make the stand-in folder ready for a sandboxed start. No variables are needed."""
    if grant.confined:
        _stand_in(os.environ).serve(grant.scratch.parent)
    return {}


def _tokens_of(session: str) -> int:
    """Return a conversation's tokens from the end of its record, since Copilot prints none."""
    stand_in = _stand_in(os.environ)
    for folder in (stand_in.original, stand_in.folder):
        record = folder / "session-state" / session / "events.jsonl"
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if not record.is_file():
                continue
            with record.open("rb") as file:
                file.seek(max(0, record.stat().st_size - KEPT_BYTES))
                lines = file.read(KEPT_BYTES).splitlines()
            endings = [line for line in lines if b'"session.shutdown"' in line]
            tokens = 0
            for model in json.loads(endings[-1])["data"]["modelMetrics"].values():
                usage = model["usage"]
                tokens += usage["inputTokens"] - usage["cacheReadTokens"] + usage["outputTokens"]
            return tokens
    return 0


class Copilot(EventTranscript):
    """Reads the events of `copilot --output-format json`."""

    reports_totals = True

    def read_stdout(self, chunk: bytes) -> None:
        super().read_stdout(chunk)
        if not chunk and self.session:
            self.tokens = _tokens_of(self.session)

    def read_event(self, event: Event) -> str:
        data = event.get("data", {})
        if event["type"] == "assistant.message":
            self.has_worked = True
            self.error = None
            if data["content"] and not data.get("parentToolCallId"):
                self._message = data["content"]
                self.model = data.get("model")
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
        """Return the CLI's complaint, or all recent output if there was no answer or error.

        A missing login is told before any event, and a page of advice follows it.
        """
        if self.error or self.has_worked:
            return super().complaint
        return self.recent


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
    resume=_resume,
    brief_on_stdin=False,
    state=_state,
    payer=_payer,
)
