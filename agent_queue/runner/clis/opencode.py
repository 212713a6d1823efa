"""opencode."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from agent_queue.runner import complaints
from agent_queue.runner.clis import documents, payers, places
from agent_queue.runner.clis.payers import Launch, Payer
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.transcripts import Event, EventTranscript, tool_call


def _arguments(grant: Grant) -> list[str]:
    """Return opencode's arguments. They hold no message, so it takes stdin as it is."""
    arguments = ["run", "--format", "json"]
    if grant.runs_anything:
        arguments.append("--auto")
    if grant.session:
        arguments += ["--session", grant.session]
    return arguments


def _data(env: Mapping[str, str]) -> Path:
    return places.users(env, ".local/share", "XDG_DATA_HOME") / "opencode"


def _state(env: Mapping[str, str]) -> State:
    """Return the files and credentials that opencode needs in the sandbox."""
    data = _data(env)
    own = places.ours("opencode")
    locks = places.users(env, ".local/state", "XDG_STATE_HOME") / "opencode/locks"
    # The user's database holds approved commands, and each snapshot is a git folder, whose
    # settings run programs.
    environment = {
        "OPENCODE_DB": str(own / "sessions.db"),
        "OPENCODE_CONFIG_CONTENT": env.get("OPENCODE_CONFIG_CONTENT") or '{"snapshot": false}',
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
    }

    settings = [
        data,
        locks.parent,
        places.users(env, ".config", "XDG_CONFIG_HOME") / "opencode",
        places.users(env, ".cache", "XDG_CACHE_HOME") / "opencode",
    ]
    for name in (".opencode", ".agents", ".claude/CLAUDE.md", ".claude/skills"):
        settings.append(places.users(env, name))
    for variable in ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR"):
        settings += places.named_by(env, variable)

    return State(
        folders=[own, data / "log", data / "tool-output", locks],
        files=[data / "auth.json"],
        logins=[data / "auth.json"],
        variables=rf"OPENCODE_\w+|{places.PROVIDER_KEYS}",
        environment=environment,
        settings=settings,
    )


def _payer(launch: Launch) -> Payer:
    """Return who pays for the chosen model. A stored login wins over a variable."""
    config = places.users(launch.env, ".config", "XDG_CONFIG_HOME") / "opencode"
    model = launch.model
    for folder in (launch.checkout, config):
        for name in ("opencode.jsonc", "opencode.json"):
            model = model or documents.read(folder / name).get("model")
    if not model:
        return payers.NO_MODEL

    provider = str(model).partition("/")[0]
    logins = _data(launch.env) / "auth.json"
    kind = documents.read(logins, provider).get("type")
    if kind == "oauth":
        return Payer("subscription", provider)
    if kind == "api":
        return Payer("api_key", str(logins))
    return payers.key_for(provider, launch.env) or Payer("provider", provider)


def _make_its_folders(env: Mapping[str, str]) -> None:
    """Make the folders without which opencode stops, though it need not write in them."""
    config = places.users(env, ".config", "XDG_CONFIG_HOME") / "opencode"
    programs = places.users(env, ".cache", "XDG_CACHE_HOME") / "opencode/bin"
    for folder in (config, programs, _data(env) / "repos"):
        folder.mkdir(parents=True, exist_ok=True)


def _environment(grant: Grant) -> dict[str, str]:
    """Return the variable that gives opencode the permissions of the grant."""
    if grant.confined:
        _make_its_folders(os.environ)

    permissions: dict[str, object]
    if grant.runs_anything:
        permissions = {"edit": "allow", "bash": "allow", "external_directory": "allow"}
    else:
        shell = {"*": "deny"} | {f"{command}*": "allow" for command in grant.commands}
        permissions = {"edit": "allow" if grant.edit else "deny", "bash": shell}
    return {"OPENCODE_PERMISSION": json.dumps(permissions)}


class Opencode(EventTranscript):
    """Reads the events of `opencode run --format json`."""

    reports_cost = True
    _may_be_retried = False

    @property
    def is_outage(self) -> bool:
        return super().is_outage or self._may_be_retried

    def read_event(self, event: Event) -> str:
        self.session = event.get("sessionID") or self.session
        part = event.get("part", {})
        if event["type"] == "step_start":
            # A tool is told of only when it has ended, so any step may be in one.
            self.open_tools.add("step")
        elif event["type"] == "step_finish":
            self.open_tools.clear()
            tokens = part["tokens"]
            self.tokens += (
                tokens["input"] + tokens["output"] + tokens["reasoning"] + tokens["cache"]["write"]
            )
            self.cost += part["cost"]
        elif event["type"] == "text":
            self._message = part["text"]
            self.has_worked = True
            return str(self._message)
        elif event["type"] == "tool_use":
            self.has_worked = True
            return tool_call(part["tool"], part["state"]["input"])
        elif event["type"] == "error":
            data = event["error"].get("data", {})
            self._may_be_retried = bool(data.get("isRetryable"))
            self.error = complaints.with_status(
                data.get("message") or event["error"]["name"], data.get("statusCode")
            )
            return self.error
        return ""


PRESET = Preset(
    "opencode",
    _arguments,
    "opencode auth login",
    Opencode,
    complaints.API_LIMIT,
    complaints.API_LOGIN,
    _environment,
    resumes=True,
    state=_state,
    payer=_payer,
)
