"""Claude Code."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from agent_queue.runner import complaints
from agent_queue.runner.clis import documents, payers, places
from agent_queue.runner.clis.payers import Launch, Payer
from agent_queue.runner.clis.preset import Grant, Preset, State
from agent_queue.runner.clis.stand_in import StandIn
from agent_queue.runner.transcripts import Event, EventTranscript, tool_call
from agent_queue.system import platform

_LOGIN = ".credentials.json"
_UNASKED = "bypassPermissions"
_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
# What it prefers to a subscription, in its own order.
_CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": "Google Cloud",
}
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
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
        return [*arguments, "--permission-mode", _UNASKED, "--settings", settings]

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
    return StandIn(original, places.ours("claude") / "login", _LOGIN, unlinked=["*"])


def _settings_files(env: Mapping[str, str], checkout: Path | None = None) -> list[Path]:
    """Return its settings files, each of which overrides those before it."""
    found = [_folder(env) / "settings.json"]
    if checkout:
        found += [checkout / ".claude/settings.json", checkout / ".claude/settings.local.json"]
    return found + [folder / "managed-settings.json" for folder in _MANAGED]


def _with_settings(env: Mapping[str, str], files: list[Path]) -> dict[str, str]:
    """Return the variables as it sees them, with those that these settings files set."""
    merged = dict(env)
    for path in files:
        merged |= {name: str(value) for name, value in documents.read(path, "env").items()}
    return merged


def _state(env: Mapping[str, str]) -> State:
    """Return the files and credentials that Claude Code needs in the sandbox, for its provider."""
    stand_in = _stand_in(env)
    logins = [stand_in.original / _LOGIN]
    variables = [r"ANTHROPIC_\w+|CLAUDE_CODE_\w+"]
    # A project's settings are left out, or a change to them could open the cloud's credentials.
    chosen = _with_settings(env, _settings_files(env))
    clouds = " ".join(name for variable, name in _CLOUDS.items() if places.is_set(chosen, variable))
    if "Amazon" in clouds or "AWS" in clouds:
        logins += places.aws_logins(chosen)
        variables.append(places.AWS_VARIABLES)
    if "Google" in clouds:
        logins += places.google_logins(chosen)
        variables.append(places.GOOGLE_VARIABLES)
    if "Microsoft" in clouds:
        logins.append(places.users(env, ".azure"))
        variables.append(r"AZURE_\w+")
    kept = {"AGENT_QUEUE_PATH": env.get("PATH", os.defpath)}
    state = State(
        [_folder(env) / "projects"], logins=logins, variables="|".join(variables), environment=kept
    )
    names = (".claude.json", ".local/share/claude", ".config/anthropic", ".mcp.json")
    state = state._replace(settings=[_folder(env), *(places.users(env, name) for name in names)])
    if platform.is_macos():
        return _with_keychain(state, stand_in.original, chosen)
    moved = {"CLAUDE_SECURESTORAGE_CONFIG_DIR": str(stand_in.folder)}
    # A renewal takes a lock beside the login's folder. With full rights there, a command could
    # replace that folder with a link, which we would follow when we copy the login.
    return state._replace(
        folders=[*state.folders, stand_in.folder],
        lock_parents=[stand_in.folder.parent],
        environment=kept | moved,
    )


def _with_keychain(state: State, folder: Path, env: Mapping[str, str]) -> State:
    """Add what a renewal needs on macOS. The login cannot move, as its name depends on `folder`."""
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):  # It is never renewed, so the keychain stays read-only.
        return state._replace(lock_parents=[folder])
    return state._replace(
        folders=[*state.folders, *platform.keychain_places(env)],
        files=[folder / ".oauth_refresh.lock.owner"],
        lock_parents=[folder, Path(f"{folder}.lock"), Path(f"{folder.resolve()}.lock")],
    )


def _payer(launch: Launch) -> Payer:
    """Return who pays. Under `-p` a key always wins, even one that the user has declined."""
    files = _settings_files(launch.env, launch.checkout)
    env = _with_settings(launch.env, files)
    profile = places.users(env, "", "CLAUDE_CONFIG_DIR") / ".claude.json"
    account = documents.read(profile, "oauthAccount")
    has_login = bool(documents.read(_stand_in(env).original / _LOGIN, "claudeAiOauth"))
    if platform.is_macos():  # Asking the keychain could open a dialog.
        has_login |= "subscription" in str(account.get("billingType"))
    subscription = None
    if has_login or env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        subscription = Payer("subscription", "Claude")

    for variable in (*_CLOUDS, *_KEYS):
        if places.is_set(env, variable):
            payer = Payer("api_key", variable)
            if variable in _CLOUDS:
                payer = Payer("provider", _CLOUDS[variable])
            setters = [path for path in files if variable in documents.read(path, "env")]
            remedy = f"remove {variable} from {setters[-1]}" if setters else f"unset {variable}"
            return payer.overriding(subscription, remedy)
    for path in reversed(files):
        if documents.read(path).get("apiKeyHelper"):
            payer = Payer("api_key", "apiKeyHelper")
            return payer.overriding(subscription, f"remove apiKeyHelper from {path}")
    if subscription:
        return subscription
    if account:
        return Payer("provider", "Anthropic")
    return payers.NO_LOGIN


def _environment(grant: Grant) -> dict[str, str]:
    """Return the variables for a sandboxed start, and make the copy of the login ready."""
    if not grant.confined:
        return {}
    if not platform.is_macos():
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
        if event["type"] == "system" and event.get("subtype") == "init":
            self.asks_permission = event.get("permissionMode", _UNASKED) != _UNASKED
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
    resume=lambda session, _: ["--resume", session],
    state=_state,
    payer=_payer,
)
