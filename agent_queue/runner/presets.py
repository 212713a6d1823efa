"""How each agent CLI is started, with the least privilege that lets it edit and run the check."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from agent_queue.runner import transcripts

LIMIT_TEXT = (
    r"hit your [\w ]{0,20}limit|usage limit (reached|exceeded)|(?<!disk )quota exceeded|credit balance is too low"
)
LOGIN_TEXT = r"not logged in|invalid api key|login expired|please run /login"
# Where the text is known to be the CLI's own error, and not the task's output, more can be trusted.
_API_LIMIT_TEXT = rf"{LIMIT_TEXT}|\b(429|529)\b|rate.limit|overloaded|exceeded retry limit|exhausted"
_API_LOGIN_TEXT = rf"{LOGIN_TEXT}|\b401\b|authenticat|api key not valid|set an auth method"


class Grant(NamedTuple):
    """What an agent may do."""

    edit: bool
    commands: Sequence[str]
    scratch: Path  # a file for the preset's own use
    lanes: Path | None = None  # a folder that it must be able to write to


class Preset(NamedTuple):
    program: str
    arguments: Callable[[Grant], list[str]]
    login: str
    transcript: type[transcripts.Transcript] = transcripts.Transcript
    limit_text: str = LIMIT_TEXT
    login_text: str = LOGIN_TEXT
    environment: Callable[[Grant], dict[str, str]] = lambda _: {}
    scratch_text: Callable[[Grant], str] = lambda _: ""
    litter: str | None = None  # what it leaves in a worktree that is not work


def simple_commands(command: str) -> list[str]:
    """The CLIs judge each part of a compound command alone."""
    return list(dict.fromkeys([command, *re.split(r"\s*(?:&&|\|\||[;|\n])\s*", command.strip())]))


def _claude(grant: Grant) -> list[str]:
    arguments = ["-p", "--output-format", "stream-json", "--verbose", "--permission-prompts", "none"]
    if not grant.edit:
        return [*arguments, "--tools", "Read,Grep,Glob"]
    rules = [f"Bash({command}{more})" for command in grant.commands for more in ("", " *")]
    # As JSON, since --allowedTools would split a command at its commas.
    return [*arguments, "--permission-mode", "acceptEdits", "--settings", json.dumps({"permissions": {"allow": rules}})]


def _codex(grant: Grant) -> list[str]:
    lanes = ["--add-dir", str(grant.lanes)] if grant.lanes else []
    return ["exec", "--json", "--sandbox", "workspace-write" if grant.edit else "read-only", *lanes, "-"]


def _gemini(grant: Grant) -> list[str]:
    mode = ["--approval-mode", "auto_edit" if grant.edit else "default", "--policy", str(grant.scratch)]
    return ["-p", "Follow the brief above.", "-o", "stream-json", "--skip-trust", *mode]


def _gemini_policy(grant: Grant) -> str:
    rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = {}\ndecision = "allow"\npriority = 100\n'
    return "\n".join(rule.format(json.dumps(command, ensure_ascii=False)) for command in grant.commands)


def _opencode_permissions(grant: Grant) -> dict[str, str]:
    shell = {"*": "deny"} | {f"{command}*": "allow" for command in grant.commands}
    return {"OPENCODE_PERMISSION": json.dumps({"edit": "allow" if grant.edit else "deny", "bash": shell})}


def _copilot(grant: Grant) -> list[str]:
    tools = ["write"] if grant.edit else []
    tools += [f"shell({command})" for command in grant.commands]
    return ["-p", "{prompt}", "--no-ask-user", *(f"--allow-tool={tool}" for tool in tools)]


def _aider(grant: Grant) -> list[str]:
    flags = ["--yes-always", "--no-gitignore", "--no-auto-commits", "--no-dirty-commits"]
    return ["--message-file", "{prompt_file}", *flags, *([] if grant.edit else ["--dry-run"])]


_API = (_API_LIMIT_TEXT, _API_LOGIN_TEXT)
PRESETS = {
    "claude": Preset("claude", _claude, "claude /login", transcripts.Claude, *_API),
    "codex": Preset("codex", _codex, "codex login", transcripts.Codex, *_API),
    "gemini": Preset("gemini", _gemini, "gemini", transcripts.Gemini, *_API, scratch_text=_gemini_policy),
    "opencode": Preset(
        "opencode", lambda _: ["run", "{prompt}"], "opencode auth login", environment=_opencode_permissions
    ),
    "cursor": Preset("cursor-agent", lambda _: ["-p", "--trust", "{prompt}"], "cursor-agent login"),
    "copilot": Preset("copilot", _copilot, "copilot login"),
    "aider": Preset("aider", _aider, "set your model's API key", litter=".aider*"),
}
PLAIN = Preset("", lambda _: [], "log the agent in")
