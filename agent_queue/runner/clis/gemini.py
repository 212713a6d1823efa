"""Gemini CLI."""

import json
import os
from collections.abc import Mapping

from agent_queue.runner import complaints
from agent_queue.runner.clis import documents, payers, places
from agent_queue.runner.clis.payers import Launch, Payer
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.runner.transcripts import KEPT_BYTES, Event, EventTranscript, tool_call
from agent_queue.system import platform

_WAYS_IN = {
    "GOOGLE_GENAI_USE_GCA": "oauth-personal",
    "GOOGLE_GENAI_USE_VERTEXAI": "vertex-ai",
    "GEMINI_API_KEY": "gemini-api-key",
}
_WRITTEN = (
    "tmp",
    "history",
    "projects.json*",
    "installation_id",
    "google_accounts.json",
    "state.json",
    "*.tmp",
)


def _arguments(grant: Grant) -> list[str]:
    """Return Gemini's flags for an unattended run with the permissions of the grant."""
    arguments = ["-p", "Follow the brief above.", "-o", "stream-json", "--skip-trust"]
    if grant.runs_anything:
        arguments += ["--approval-mode", "yolo"]
    else:
        mode = "auto_edit" if grant.edit else "default"
        arguments += ["--approval-mode", mode, "--policy", str(grant.scratch)]
    if grant.session:
        arguments += ["--resume", grant.session]
    return arguments


def _policy(grant: Grant) -> str:
    """Return the text of a policy file that lets Gemini run the granted commands."""
    rule = (
        "[[rule]]\n"
        'toolName = "run_shell_command"\n'
        "commandPrefix = {}\n"
        'decision = "allow"\n'
        "priority = 100\n"
    )
    return "\n".join(
        rule.format(json.dumps(command, ensure_ascii=False)) for command in grant.commands
    )


def _stand_in(env: Mapping[str, str]) -> StandIn:
    """Return the folder that a sandboxed Gemini uses in place of the user's own."""
    original = places.users(env, "", "GEMINI_CLI_HOME") / ".gemini"
    return StandIn(
        original, places.ours("gemini") / ".gemini", "oauth_creds.json", _WRITTEN, ["settings.json"]
    )


def _way_in(env: Mapping[str, str]) -> str | None:
    """Return Gemini's name for how it logs in. Its settings win over the variables."""
    auth = documents.read(_stand_in(env).original / "settings.json", "security", "auth")
    if auth.get("selectedType"):
        return str(auth["selectedType"])
    for variable, way in _WAYS_IN.items():
        if places.is_set(env, variable):
            return way
    return None


def _payer(launch: Launch) -> Payer:
    way = _way_in(launch.env)
    if way == "oauth-personal":
        return Payer("subscription", "Google")
    if way == "vertex-ai":
        return Payer("provider", "Google Vertex AI")
    if way == "gemini-api-key":
        return payers.key_for("gemini", launch.env) or Payer("api_key", "Gemini's own store")
    return Payer("unknown", "its settings name no Google login, API key or Vertex AI")


def _state(env: Mapping[str, str]) -> State:
    """Return the files and credentials that Gemini needs in the sandbox."""
    stand_in = _stand_in(env)
    original, own = stand_in.original, stand_in.folder
    logins = [original / name for name in (stand_in.login, "gemini-credentials.json", ".env")]
    variables = r"GEMINI_\w+|GOOGLE_API_KEY"
    if _way_in(env) == "vertex-ai":
        logins += places.google_logins(env)
        variables += f"|{places.GOOGLE_VARIABLES}"
    environment = {"GEMINI_CLI_HOME": str(own.parent), "GEMINI_SANDBOX": "false"}
    settings = [original, places.users(env, ".agents")]
    folders = [own]
    if places.is_set(env, "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE"):  # which prefers the keychain
        folders += platform.keychain_places(env)
    return State(
        folders, logins=logins, variables=variables, environment=environment, settings=settings
    )


def _environment(grant: Grant) -> dict[str, str]:
    """Make the stand-in folder ready for a sandboxed start. No variables are needed."""
    if grant.confined:
        _stand_in(os.environ).serve(grant.scratch.parent)
    return {}


class Gemini(EventTranscript):
    """Reads the events of `gemini -o stream-json`. Its message is what follows the last tool."""

    def read_event(self, event: Event) -> str:
        if event["type"] == "init":
            self.session = event["session_id"]
            self.model = event.get("model")
        elif event["type"] == "message" and event["role"] == "assistant":
            self.has_worked = True
            self._message = (self._message + event["content"])[-KEPT_BYTES:]
            return str(event["content"])
        elif event["type"] == "tool_use":
            self.has_worked = True
            self._message = ""
            self.open_tools.add(event.get("tool_id"))
            return tool_call(event["tool_name"], event.get("parameters", {}))
        elif event["type"] == "tool_result":
            self.open_tools.discard(event.get("tool_id"))
        elif event["type"] == "error":
            return str(event["message"])
        elif event["type"] == "result":
            stats = event.get("stats", {})
            self.tokens = stats.get("total_tokens", 0) - stats.get("cached", 0)
            if event["status"] != "success":
                said = event.get("error", {}).get("message")
                self.error = said or self.last_line or "it ended with an error"
            return self.error or ""
        return ""


PRESET = Preset(
    "gemini",
    _arguments,
    "gemini",
    Gemini,
    complaints.API_LIMIT,
    complaints.API_LOGIN,
    _environment,
    _policy,
    resumes=True,
    state=_state,
    payer=_payer,
)
