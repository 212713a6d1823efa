"""Cursor's CLI. It cannot be aimed at a scripted model, so this follows its documentation."""

import re
from collections.abc import Mapping

from agent_queue.runner import complaints
from agent_queue.runner.clis import payers, places
from agent_queue.runner.clis.payers import Launch, Payer
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.transcripts import Event, EventTranscript, tool_call
from agent_queue.system import platform

_LOST_CONNECTION = re.compile(
    r"(Error: )?(RetriableError: |Connection (lost|stalled|failed)"
    r"|(\w+: )?\[(unavailable|aborted|internal|deadline_exceeded)\])"
)


def _arguments(grant: Grant) -> list[str]:
    """Return Cursor's flags for an unattended run with the permissions of the grant."""
    arguments = ["-p", "--trust", "--output-format", "stream-json"]
    if grant.runs_anything:
        arguments += ["--force", "--sandbox", "disabled"]
    elif not grant.edit:
        arguments += ["--mode", "ask"]
    if grant.session:
        arguments += ["--resume", grant.session]
    return [*arguments, "{prompt}"]


def _state(env: Mapping[str, str]) -> State:
    """Return the files and credentials that Cursor needs in the sandbox."""
    folder = places.users(env, ".cursor", "CURSOR_CONFIG_DIR")
    logins = [
        places.users(env, ".config", "XDG_CONFIG_HOME") / "cursor/auth.json",
        folder / "auth.json",
    ]
    settings = [folder, places.users(env, ".local/share/cursor-agent")]
    written = [folder / "chats", folder / "projects", *platform.keychain_places(env)]
    return State(written, files=logins, logins=logins, variables=r"CURSOR_\w+", settings=settings)


def _payer(launch: Launch) -> Payer:
    return payers.key_for("cursor", launch.env) or Payer("subscription", "Cursor")


class Cursor(EventTranscript):
    """Reads the events of `cursor-agent --output-format stream-json`."""

    @property
    def is_outage(self) -> bool:
        """Return whether it lost its service, which it tells on stderr and not in an event."""
        return super().is_outage or bool(_LOST_CONNECTION.match(self.last_line))

    def read_event(self, event: Event) -> str:
        self.session = event.get("session_id") or self.session
        if event["type"] == "system":
            self.model = event.get("model") or self.model
        if event["type"] == "assistant":
            self.has_worked = True
            self._message = "".join(block.get("text", "") for block in event["message"]["content"])
            return self._message
        if event["type"] == "tool_call" and event["subtype"] == "started":
            self.has_worked = True
            self.open_tools.add(event["call_id"])
            name, call = next(iter(event["tool_call"].items()))
            return tool_call(name, call.get("args", {}))
        if event["type"] == "tool_call":
            self.open_tools.discard(event["call_id"])
        elif event["type"] == "result" and event.get("is_error"):
            self.error = event.get("result") or event["subtype"]
            return str(self.error)
        elif event["type"] == "result":  # its text is all of the messages run together
            self._message = self._message or event.get("result", "")
        return ""


PRESET = Preset(
    "cursor-agent",
    _arguments,
    "cursor-agent login",
    Cursor,
    login_text=rf"{complaints.LOGIN}|authentication required",
    resumes=True,
    brief_on_stdin=False,
    state=_state,
    payer=_payer,
)
