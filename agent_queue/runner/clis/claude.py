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
_COUNTED = re.compile(r"(?i)(input|output|cache_?creation_?input)_?tokens")


def _arguments(grant: Grant) -> list[str]:
    arguments = [
        "-p",
        "--output-format",
        "stream-json",
        "--verbose",
        "--permission-prompts",
        "none",
    ]
    if grant.session:
        arguments += ["--resume", grant.session]
    if grant.budget is not None:
        arguments += [
            "--max-budget-usd",
            f"{max(grant.budget, 0.0001):.4f}",
        ]  # it refuses a cap of nothing
    if not grant.edit:
        return [*arguments, "--tools", "Read,Grep,Glob"]
    if grant.confined:
        return [
            *arguments,
            "--permission-mode",
            "bypassPermissions",
            "--settings",
            '{"sandbox": {"enabled": false}}',
        ]
    rules = [f"Bash({command}{more})" for command in grant.commands for more in ("", " *")]
    # As JSON, since --allowedTools would split a command at its commas.
    return [
        *arguments,
        "--permission-mode",
        "acceptEdits",
        "--settings",
        json.dumps({"permissions": {"allow": rules}}),
    ]


def _folder(env: Mapping[str, str]) -> Path:
    return places.users(env, ".claude", "CLAUDE_CONFIG_DIR")


def _stand_in(env: Mapping[str, str]) -> StandIn:
    """For the login alone."""
    original = Path(env.get("CLAUDE_SECURESTORAGE_CONFIG_DIR") or _folder(env))
    return StandIn(original, places.ours("claude"), _LOGIN, unlinked=["*"])


def _state(env: Mapping[str, str]) -> State:
    stand_in = _stand_in(env)
    logins, variables = [stand_in.original / _LOGIN], [r"ANTHROPIC_\w+|CLAUDE_CODE_\w+"]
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
    if (
        sys.platform == "darwin"
    ):  # the login is in the keychain, under a name that depends on the folder
        return state._replace(lock_parents=[stand_in.original])
    moved = {"CLAUDE_SECURESTORAGE_CONFIG_DIR": str(stand_in.folder)}
    return state._replace(folders=[*state.folders, stand_in.folder], environment=kept | moved)


def _environment(grant: Grant) -> dict[str, str]:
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
    """It may not save a shell snapshot, so each command gets a login shell, which may set PATH anew."""
    return 'export PATH="$AGENT_QUEUE_PATH"\n'


class Claude(EventTranscript):
    reports_cost = True
    reports_totals = True

    def read_event(self, event: Event) -> str:
        self.session = event.get("session_id") or self.session
        if event["type"] == "assistant":
            return self._read_answer(event["message"])
        if event["type"] == "user":
            self.open_tools -= {block.get("tool_use_id") for block in event["message"]["content"]}
        if event["type"] == "rate_limit_event" and event["rate_limit_info"]["status"] == "rejected":
            self.resets_at = event["rate_limit_info"].get("resetsAt")
        return self._read_result(event) if event["type"] == "result" else ""

    def _read_answer(self, message: Event) -> str:
        blocks = [block for block in message["content"] if block["type"] in ("text", "tool_use")]
        self.has_worked |= bool(blocks) and message.get("model") != "<synthetic>"
        self.open_tools |= {block["id"] for block in blocks if "id" in block}
        return "\n".join(
            each["text"] if "text" in each else tool_call(each["name"], each["input"])
            for each in blocks
        )

    def _read_result(self, event: Event) -> str:
        self._message = event.get("result") or ""
        said = self._message or "; ".join(event.get("errors", ())) or event["subtype"]
        self.error = said if event.get("is_error") else None
        self.has_worked |= not self.error
        self.is_over_budget = event.get("subtype") == "error_max_budget_usd"
        self.open_tools.clear()
        self.cost = event.get("total_cost_usd") or 0
        # Only modelUsage counts subagents. Reads from the cache are left out, as they are for the other CLIs.
        usages = list((event.get("modelUsage") or {}).values()) or [event.get("usage") or {}]
        self.tokens = sum(
            count for usage in usages for name, count in usage.items() if _COUNTED.fullmatch(name)
        )
        refused = [
            tool_call(each["tool_name"], each["tool_input"])
            for each in event.get("permission_denials", ())
        ]
        return "\n".join([*(f"refused: {call}" for call in refused), *filter(None, [self.error])])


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
