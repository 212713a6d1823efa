"""Claude Code."""

import json
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from agent_queue.runner import complaints
from agent_queue.runner.clis import places
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.runner.transcripts import Event, EventTranscript, tool_call

_LOGIN = ".credentials.json"
_SMALLEST_BUDGET = 0.0001  # It refuses a cap of nothing.
# A fault of the network has many wordings, so it is the request's own faults that are listed.
_OTHER_API_ERROR = re.compile(
    r"(?is)API Error:(?! 4(?!08)\d\d\b)"
    r"(?!.*(output token maximum|context window|usage policy|safeguards|too (long|large)))"
)
_COUNTED = re.compile(r"(?i)(input|output|cache_?creation_?input)_?tokens")


def _arguments(grant: Grant) -> list[str]:
    """Return Claude Code's flags for an unattended run with the permissions of the grant."""
    arguments = ["-p", "--output-format", "stream-json", "--verbose"]
    arguments += ["--permission-prompts", "none"]
    if grant.session:
        arguments += ["--resume", grant.session]
    if grant.budget is not None:
        arguments += ["--max-budget-usd", f"{max(grant.budget, _SMALLEST_BUDGET):.4f}"]
    if not grant.edit:
        return [*arguments, "--tools", "Read,Grep,Glob"]
    if grant.confined:
        settings = json.dumps({"sandbox": {"enabled": False}})
        return [*arguments, "--permission-mode", "bypassPermissions", "--settings", settings]

    rules = []
    for command in grant.commands:
        rules += [f"Bash({command})", f"Bash({command} *)"]
    # As JSON, since --allowedTools would split a command at its commas.
    settings = json.dumps({"permissions": {"allow": rules}})
    return [*arguments, "--permission-mode", "acceptEdits", "--settings", settings]


def _folder(env: Mapping[str, str]) -> Path:
    return places.users(env, ".claude", "CLAUDE_CONFIG_DIR")


def _stand_in(env: Mapping[str, str]) -> StandIn:
    """Return the folder that holds a copy of the login, and nothing else, for the sandbox."""
    original = Path(env.get("CLAUDE_SECURESTORAGE_CONFIG_DIR") or _folder(env))
    return StandIn(original, places.ours("claude"), _LOGIN, unlinked=["*"])


def _state(env: Mapping[str, str]) -> State:
    """Return the files and credentials that Claude Code needs in the sandbox, for its provider."""
    stand_in = _stand_in(env)
    logins = [stand_in.original / _LOGIN]
    variables = [r"ANTHROPIC_\w+|CLAUDE_CODE_\w+"]
    if places.is_set(env, "CLAUDE_CODE_USE_BEDROCK"):
        logins += places.aws_logins(env)
        variables.append(places.AWS_VARIABLES)
    if places.is_set(env, "CLAUDE_CODE_USE_VERTEX"):
        logins += places.google_logins(env)
        variables.append(places.GOOGLE_VARIABLES)
    if places.is_set(env, "CLAUDE_CODE_USE_FOUNDRY"):
        logins.append(places.users(env, ".azure"))
        variables.append(r"AZURE_\w+")
    kept = {"AGENT_QUEUE_PATH": env.get("PATH", os.defpath)}
    state = State(
        [_folder(env) / "projects"], logins=logins, variables="|".join(variables), environment=kept
    )
    names = (".claude.json", ".local/share/claude", ".config/anthropic", ".mcp.json")
    state = state._replace(settings=[_folder(env), *(places.users(env, name) for name in names)])
    if sys.platform == "darwin":
        # The login is in the keychain, under a name that depends on the folder.
        return state._replace(lock_parents=[stand_in.original])
    moved = {"CLAUDE_SECURESTORAGE_CONFIG_DIR": str(stand_in.folder)}
    return state._replace(folders=[*state.folders, stand_in.folder], environment=kept | moved)


def _environment(grant: Grant) -> dict[str, str]:
    """Return the variables for a sandboxed start, and make the copy of the login ready."""
    if not grant.confined:
        return {}
    if sys.platform != "darwin":
        _stand_in(os.environ).serve(grant.scratch.parent)
    # Without IS_SANDBOX it refuses to skip permissions as root.
    return {
        "IS_SANDBOX": "1",
        "CLAUDE_CODE_TMPDIR": str(grant.scratch.parent),
        "CLAUDE_ENV_FILE": str(grant.scratch),
    }


def _before_each_command(_: Grant) -> str:
    """Return a script that restores PATH before each of the agent's commands.

    It may not save a shell snapshot, so each command gets a login shell, which may set PATH anew.
    """
    return 'export PATH="$AGENT_QUEUE_PATH"\n'


class Claude(EventTranscript):
    """Reads the events of `claude --output-format stream-json`."""

    reports_cost = True
    reports_totals = True

    def read_event(self, event: Event) -> str:
        self.session = event.get("session_id") or self.session
        if event["type"] == "system":
            self.model = event.get("model") or self.model
        if event["type"] == "assistant":
            return self._read_answer(event["message"])
        if event["type"] == "user":
            self.open_tools -= {block.get("tool_use_id") for block in event["message"]["content"]}
        if event["type"] == "rate_limit_event" and event["rate_limit_info"]["status"] == "rejected":
            self.resets_at = event["rate_limit_info"].get("resetsAt")
        if event["type"] == "result":
            return self._read_result(event)
        return ""

    @property
    def is_outage(self) -> bool:
        return super().is_outage or bool(_OTHER_API_ERROR.match(self.error or ""))

    def _read_answer(self, message: Event) -> str:
        """Note the tools that an answer starts, and return its text and calls for the log."""
        blocks = [block for block in message["content"] if block["type"] in ("text", "tool_use")]
        self.has_worked |= bool(blocks) and message.get("model") != "<synthetic>"
        self.open_tools |= {block["id"] for block in blocks if "id" in block}
        lines = []
        for block in blocks:
            if "text" in block:
                lines.append(block["text"])
            else:
                lines.append(tool_call(block["name"], block["input"]))
        return "\n".join(lines)

    def _read_result(self, event: Event) -> str:
        """Note the last message, error and usage, and return the refused calls and the error."""
        self._message = event.get("result") or ""
        said = self._message or "; ".join(event.get("errors", ())) or event["subtype"]
        self.error = said if event.get("is_error") else None
        self.has_worked |= not self.error
        self.is_over_budget = event.get("subtype") == "error_max_budget_usd"
        self.open_tools.clear()
        self.cost = event.get("total_cost_usd") or 0
        # Only modelUsage counts subagents. Cache reads are left out, as for the other CLIs.
        usages = list((event.get("modelUsage") or {}).values()) or [event.get("usage") or {}]
        self.tokens = sum(map(_tokens_in, usages))

        lines = []
        for denial in event.get("permission_denials", ()):
            lines.append(f"refused: {tool_call(denial['tool_name'], denial['tool_input'])}")
        if self.error:
            lines.append(self.error)
        return "\n".join(lines)


def _tokens_in(usage: Mapping[str, int]) -> int:
    """Return the tokens of input, of output and written to the cache, however they are spelt."""
    return sum(count for name, count in usage.items() if _COUNTED.fullmatch(name))


PRESET = Preset(
    "claude",
    _arguments,
    "claude /login",
    Claude,
    complaints.API_LIMIT,
    complaints.API_LOGIN,
    _environment,
    _before_each_command,
    resumes=True,
    resumes_elsewhere=True,
    state=_state,
)
