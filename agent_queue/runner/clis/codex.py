"""Codex."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.text import one_line
from agent_queue.runner import complaints
from agent_queue.runner.clis import codex_login, documents, payers, places
from agent_queue.runner.clis.payers import Launch, Payer
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.runner.transcripts import Event, EventTranscript
from agent_queue.system import platform
from agent_queue.system.environment import FORGE_TOKENS

_WRITTEN = (
    "auth*",
    "*.sqlite*",
    "*lock*",
    "*tmp*",
    "*cache*",
    "log",
    "shell_snapshots",
    "installation_id",
    ".*_*",
)
_TOOLS = ("command_execution", "mcp_tool_call", "collab_tool_call", "file_change", "web_search")


def _arguments(grant: Grant) -> list[str]:
    """Return Codex's arguments for an unattended run, which reads its brief from stdin."""
    arguments = ["exec", "--json"]
    if grant.confined:
        # Its own sandbox cannot start inside ours, which keeps a reader from writing.
        arguments.append("--dangerously-bypass-approvals-and-sandbox")
        # A login shell may set PATH anew, without the worktree's own programs.
        arguments += ["--config", "allow_login_shell=false"]
    else:
        arguments += ["--sandbox", "workspace-write" if grant.edit else "read-only"]
        if grant.lanes:
            arguments += ["--add-dir", str(grant.lanes)]
    if grant.session:
        arguments += ["resume", grant.session]
    return [*arguments, "-"]


def _stand_in(env: Mapping[str, str]) -> StandIn:
    """Return the folder that a sandboxed Codex uses in place of the user's own."""
    original = places.users(env, ".codex", "CODEX_HOME")
    return StandIn(
        original,
        places.ours("codex"),
        "auth.json",
        _WRITTEN,
        ["config.toml", "hooks.json", "AGENTS.md"],
    )


def _settings(folder: Path) -> dict[str, Any]:
    """Return Codex's settings, or none if they cannot be read."""
    return documents.read(folder / "config.toml", parse=tomllib.loads)


def _uses_keyring(folder: Path) -> bool:
    """Return whether the login is in the keyring, whose entry is tied to the folder's path."""
    store = _settings(folder).get("cli_auth_credentials_store")
    return store in ("keyring", "auto") and not (folder / "auth.json").exists()


def _providers_variables(settings: Mapping[str, Any]) -> list[str]:
    """Return a pattern for each variable that a configured provider reads, but for forge tokens."""
    names = []
    with suppress(AttributeError, TypeError):  # Codex itself says what is wrong with its settings
        for provider in settings.get("model_providers", {}).values():
            names += [provider.get("env_key"), *provider.get("env_http_headers", {}).values()]
    return [re.escape(name) for name in names if isinstance(name, str) and name not in FORGE_TOKENS]


def _state(env: Mapping[str, str]) -> State:
    """Return the files and credentials that Codex needs in the sandbox.

    It gets a home of its own, unless its login is in the keyring and so cannot move.
    """
    stand_in = _stand_in(env)
    original, own = stand_in.original, stand_in.folder
    settings = _settings(original)
    logins = [original / "auth.json"]
    variables = [r"OPENAI_API_KEY|CODEX_\w+", *_providers_variables(settings)]
    if settings.get("model_provider") == "amazon-bedrock":
        logins += places.aws_logins(env)
        variables.append(places.AWS_VARIABLES)
    state = State([own, original / "sessions"], logins=logins, variables="|".join(variables))
    state = state._replace(settings=[original, places.users(env, ".agents")])
    if not _uses_keyring(original):
        return state._replace(environment={"CODEX_HOME": str(own), "CODEX_SQLITE_HOME": str(own)})
    return state._replace(
        folders=[*state.folders, original / "thread-writer-locks", *platform.keychain_places(env)],
        files=[original / "installation_id", original / "auth.lock"],
        environment={"CODEX_SQLITE_HOME": str(own)},
    )


def _payer(launch: Launch) -> Payer:
    """Return who pays. `codex exec` prefers CODEX_API_KEY to its login, but not OPENAI_API_KEY."""
    folder = _stand_in(launch.env).original
    name = str(_settings(folder).get("model_provider", "openai"))
    provider = documents.read(folder / "config.toml", "model_providers", name, parse=tomllib.loads)
    login = documents.read(folder / "auth.json")
    subscription = None
    if login.get("tokens") and login.get("auth_mode") != "apikey":
        subscription = Payer("subscription", "ChatGPT")

    if name != "openai" and not provider.get("requires_openai_auth"):
        payer = Payer("provider", name)
        if provider.get("env_key") in list(launch.env):  # or else it may be a key, pasted there
            payer = Payer("api_key", provider["env_key"])
        return payer.overriding(subscription, f"remove model_provider from {folder}/config.toml")
    if launch.env.get("CODEX_API_KEY"):
        return Payer("api_key", "CODEX_API_KEY").overriding(subscription, "unset CODEX_API_KEY")
    if subscription:
        return subscription
    if login.get("OPENAI_API_KEY"):
        return Payer("api_key", str(folder / "auth.json"))
    if _uses_keyring(folder):
        return Payer("unknown", "its login is in the keyring, and `codex login status` tells")
    return payers.NO_LOGIN


def _renew_login(launch: Launch, seconds: float, should_stop: IsCancelled) -> None:
    if _payer(launch).kind == "subscription":
        codex_login.make_last(_stand_in(launch.env), launch.env, seconds, should_stop)


def _environment(grant: Grant) -> dict[str, str]:
    """Make the stand-in folder ready for a sandboxed start. No variables are needed."""
    if grant.confined:
        stand_in = _stand_in(os.environ)
        (stand_in.original / "sessions").mkdir(parents=True, exist_ok=True)
        stand_in.serve(grant.scratch.parent)
    return {}


class Codex(EventTranscript):
    """Reads the events of `codex exec --json`."""

    reports_totals = True

    def read_event(self, event: Event) -> str:
        if event["type"] == "thread.started":
            self.session = event["thread_id"]
        elif event["type"] == "turn.completed":
            usage = event["usage"]
            self.tokens = (
                usage["input_tokens"] - usage.get("cached_input_tokens", 0) + usage["output_tokens"]
            )
            self.error = None  # earlier ones were retries
            self.open_tools.clear()
        elif event["type"] in ("turn.failed", "error"):
            self.error = str(event.get("error", event)["message"])
            return self.error
        elif event["type"] == "item.started" and event["item"]["type"] in _TOOLS:
            self.has_worked = True
            self.open_tools.add(event["item"]["id"])
        elif event["type"] == "item.completed":
            return self._read_item(event["item"])
        return ""

    def _read_item(self, item: Event) -> str:
        """Note a completed message or tool call, and return its line for the log."""
        self.open_tools.discard(item.get("id"))
        if item["type"] in ("agent_message", *_TOOLS):
            self.has_worked = True
            self.error = None
        if item["type"] == "agent_message":
            self._message = str(item["text"])
            return self._message
        return f"> {item['type']} {one_line(item.get('command') or item.get('message') or '')}"


PRESET = Preset(
    "codex",
    _arguments,
    "codex login",
    Codex,
    complaints.API_LIMIT,
    complaints.API_LOGIN,
    _environment,
    resumes=True,
    resumes_elsewhere=True,
    resume=lambda session, _: ["-C", ".", "resume", session],
    state=_state,
    payer=_payer,
    renew_login=_renew_login,
)
