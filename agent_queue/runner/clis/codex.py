"""Codex."""

import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_queue.core.text import one_line
from agent_queue.runner import complaints
from agent_queue.runner.clis import places
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.runner.transcripts import Event, EventTranscript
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
    access = ["--sandbox", "workspace-write" if grant.edit else "read-only"]
    if (
        grant.confined
    ):  # its own sandbox cannot start inside ours, which keeps a reader from writing
        # A login shell may set PATH anew, without the worktree's own programs.
        access = [
            "--dangerously-bypass-approvals-and-sandbox",
            "--config",
            "allow_login_shell=false",
        ]
    elif grant.lanes:
        access += ["--add-dir", str(grant.lanes)]
    return ["exec", "--json", *access, *(["resume", grant.session] if grant.session else []), "-"]


def _stand_in(env: Mapping[str, str]) -> StandIn:
    original = places.users(env, ".codex", "CODEX_HOME")
    return StandIn(
        original,
        places.ours("codex"),
        "auth.json",
        _WRITTEN,
        ["config.toml", "hooks.json", "AGENTS.md"],
    )


def _settings(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return tomllib.loads((folder / "config.toml").read_text())
    return {}


def _uses_keyring(folder: Path) -> bool:
    """There the login's name depends on the folder, which therefore cannot be moved."""
    store = _settings(folder).get("cli_auth_credentials_store")
    return store in ("keyring", "auto") and not (folder / "auth.json").exists()


def _providers_variables(settings: Mapping[str, Any]) -> list[str]:
    names = []
    with suppress(AttributeError, TypeError):  # Codex itself says what is wrong with its settings
        for provider in settings.get("model_providers", {}).values():
            names += [provider.get("env_key"), *provider.get("env_http_headers", {}).values()]
    return [re.escape(name) for name in names if isinstance(name, str) and name not in FORGE_TOKENS]


def _state(env: Mapping[str, str]) -> State:
    original, own = _stand_in(env)[:2]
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
        folders=[*state.folders, original / "thread-writer-locks"],
        files=[original / "installation_id", original / "auth.lock"],
        environment={"CODEX_SQLITE_HOME": str(own)},
    )


def _environment(grant: Grant) -> dict[str, str]:
    if grant.confined:
        stand_in = _stand_in(os.environ)
        (stand_in.original / "sessions").mkdir(parents=True, exist_ok=True)
        stand_in.serve(grant.scratch.parent)
    return {}


class Codex(EventTranscript):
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
        self.open_tools.discard(item.get("id"))
        if item["type"] in ("agent_message", *_TOOLS):
            self.has_worked, self.error = True, None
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
    state=_state,
)
