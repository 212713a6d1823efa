"""Adding the MCP server to a client's project settings, or taking it out, and nothing else."""

import difflib
import json
import re
from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

import tomlkit

from agent_queue.core.errors import QueueError
from agent_queue.core.views import Json
from agent_queue.service.project.context import Project
from agent_queue.system import environment, files

NAME = "agent-queue"
MAX_BYTES = 5_000_000
# `run_task` is left out: it runs any command outside the sandbox, so the user goes on approving it.
ALLOWED_TOOLS = (
    "create_task",
    "get_next_task",
    "update_task_status",
    "finish_task",
    "get_task",
    "list_tasks",
    "queue_status",
)
INSTRUCTION_FILES = {
    "claude": "CLAUDE.md",
    "codex": "AGENTS.md",
    "gemini": "GEMINI.md",
    "cursor": "AGENTS.md",
}
INSTRUCTIONS = """\
When asked to work through the task queue, run `agent-queue prime` and follow it. \
If the shell cannot, use the
agent-queue MCP tools: `get_next_task` with `worktree: true`, edit in that worktree, \
then `finish_task`.
"""
_BLOCK = re.compile(r"(?s)(\r?\n)?<!-- agent-queue -->.*?<!-- /agent-queue -->(\r?\n)?")
_NEXT = {
    "codex": "Start Codex here and trust the project: it reads .codex/config.toml only then.",
    "cursor": "Start Cursor here and approve the server.",
}
_PASSED_ON = (
    "AGENT_QUEUE_HOME",
    "AGENT_QUEUE_PROJECT",
    "AGENT_QUEUE_AGENT",
    "AGENT_QUEUE_STORE",
    "SSH_AUTH_SOCK",
)
_STARTUP_SECONDS = 30
_TOOL_SECONDS = 7200


def _from_home(path: Path) -> str:
    """Return the path with `~` for the home, so that a committed settings file names no user."""
    home = Path.home().resolve()
    if path.is_relative_to(home):
        return f"~/{path.relative_to(home)}"
    return str(path)


def _server() -> Json:
    return {"command": environment.program("agent-queue"), "args": ["mcp"]}


def _writable_folders(worktrees: Path) -> list[Path]:
    """Return the folders that a client's sandbox must let its agent write."""
    home = files.home().resolve()
    if worktrees.is_relative_to(home):
        return [home]
    return [home, worktrees]


def _claude_settings(worktrees: Path) -> dict[str, Json]:
    tools = [f"mcp__{NAME}__{tool}" for tool in ALLOWED_TOOLS]
    writable = [_from_home(folder) for folder in _writable_folders(worktrees)]
    return {
        ".mcp.json": {"mcpServers": {NAME: _server()}},
        ".claude/settings.json": {
            "enabledMcpjsonServers": [NAME],
            "permissions": {
                "allow": [*tools, f"Bash({NAME} prime)"],
                "additionalDirectories": [_from_home(worktrees)],
            },
            "sandbox": {"filesystem": {"allowWrite": writable}},
        },
    }


def _codex_settings(worktrees: Path) -> dict[str, Json]:
    server = _server() | {
        "env_vars": list(_PASSED_ON),
        "startup_timeout_sec": _STARTUP_SECONDS,
        "tool_timeout_sec": _TOOL_SECONDS,
        "tools": {tool: {"approval_mode": "approve"} for tool in ALLOWED_TOOLS},
    }
    writable = [_from_home(folder) for folder in _writable_folders(worktrees)]
    return {
        ".codex/config.toml": {
            "mcp_servers": {NAME: server},
            "sandbox_workspace_write": {"writable_roots": writable},
        }
    }


def _gemini_settings(worktrees: Path) -> dict[str, Json]:
    tools = [f"mcp_{NAME}_{tool}" for tool in ALLOWED_TOOLS]
    writable = [str(folder) for folder in _writable_folders(worktrees)]
    return {
        ".gemini/settings.json": {
            "mcpServers": {NAME: _server() | {"timeout": _TOOL_SECONDS * 1000}},
            "tools": {
                "allowed": [*tools, f"run_shell_command({NAME} prime)"],
                "sandboxAllowedPaths": writable,
            },
            "context": {"includeDirectories": [_from_home(worktrees)]},
        }
    }


def _cursor_settings(worktrees: Path) -> dict[str, Json]:
    tools = [f"Mcp({NAME}:{tool})" for tool in ALLOWED_TOOLS]
    writable = [str(folder) for folder in _writable_folders(worktrees)]
    return {
        ".cursor/mcp.json": {"mcpServers": {NAME: _server()}},
        ".cursor/cli.json": {"permissions": {"allow": tools}},
        ".cursor/sandbox.json": {"additionalReadwritePaths": writable},
    }


# Each returns our entries for each of a client's files. The file that names the server comes first.
_SETTINGS = {
    "claude": _claude_settings,
    "codex": _codex_settings,
    "gemini": _gemini_settings,
    "cursor": _cursor_settings,
}


def apply(project: Project, client: str, remove: bool, dry_run: bool) -> Json:
    """Add our server and instructions to a client's files, or remove them, and return the diffs.

    Every new text is worked out before any is written, so a file that is refused changes nothing.
    """
    root = project.root
    worktrees = project.worktrees.folder
    if not remove and not dry_run:
        files.private_folder(worktrees)  # A client ignores a folder that is missing when it starts.

    wanted = _SETTINGS[client](worktrees)
    instructions = INSTRUCTION_FILES[client]
    old = {name: _read(root / name) for name in (*wanted, instructions)}
    new = {name: _edited_settings(name, old[name], ours, remove) for name, ours in wanted.items()}

    if not remove:
        # A new CLAUDE.md would hide AGENTS.md from Claude Code, unless it imports it.
        imports = ""
        if client == "claude" and not old[instructions] and (root / "AGENTS.md").exists():
            imports = "@AGENTS.md\n"
        new[instructions] = _with_instructions(old[instructions], imports)
    elif not _another_client_needs_instructions(root, worktrees, client):
        new[instructions] = _BLOCK.sub("", old[instructions])

    changes = []
    for name, text in new.items():
        if text == old[name]:
            continue
        changes.append({"file": name, "diff": _diff(name, old[name], text)})
        if not dry_run:
            _write(root / name, text)

    if not changes:
        advice = "Nothing needed to change."
    elif remove:
        advice = "It is removed."
    else:
        advice = _NEXT.get(client, "Start the client here, and ask it to work the queue.")
    return {"client": client, "changes": changes, "next": advice}


def _another_client_needs_instructions(root: Path, worktrees: Path, client: str) -> bool:
    """Return whether another client that reads the same instruction file still has our server."""
    for other, instructions in INSTRUCTION_FILES.items():
        if other == client or instructions != INSTRUCTION_FILES[client]:
            continue
        server_file, *_ = _SETTINGS[other](worktrees)
        if NAME in _read(root / server_file):
            return True
    return False


def _diff(name: str, old: str, new: str) -> str:
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), name, name, n=1, lineterm="")
    return "\n".join(lines)


def _read(path: Path) -> str:
    """Return the file's text, or an empty string if it is missing."""
    if not path.exists():
        return ""
    return files.read_text(path, MAX_BYTES)


def _write(path: Path, text: str) -> None:
    """Write the file, or delete it if nothing is left in it and it is not a link."""
    if text or path.is_symlink():
        path.parent.mkdir(exist_ok=True)
        files.write_text(path, text)
    else:
        path.unlink()


def _with_instructions(text: str, imports: str) -> str:
    """Return an instruction file with our block at its end, unless it has the block already."""
    if _BLOCK.search(text):
        return text

    block = f"<!-- agent-queue -->\n{imports}{INSTRUCTIONS}<!-- /agent-queue -->\n"
    if text:
        block = "\n" + block
    if "\r\n" in text:
        block = block.replace("\n", "\r\n")
    return text + block


def _edited_settings(name: str, text: str, ours: Json, remove: bool) -> str:
    """Return a JSON or TOML file with our entries put in or taken out, or "" if nothing is left."""
    is_toml = name.endswith(".toml")
    content = text.removeprefix("\ufeff")
    edit = _take_out if remove else _put_in
    try:
        document = tomlkit.parse(content) if is_toml else json.loads(content.strip() or "{}")
        is_changed = edit(document, ours)
    except (ValueError, TypeError, AttributeError) as error:
        message = f"{name} cannot be edited safely ({error}). Nothing was changed."
        hint = f"fix {name}, or remove its comments"
        raise QueueError("bad_client_settings", message, hint) from error

    if not is_changed:
        return text
    if is_toml:
        return _as_toml(document)
    return _as_json(document, content)


def _as_toml(document: MutableMapping[str, Any]) -> str:
    """Return the document as TOML that ends in one line break, or "" if it is empty."""
    text = tomlkit.dumps(document)
    if not text.strip():
        return ""
    return text.rstrip("\n") + "\n"


def _as_json(document: MutableMapping[str, Any], original: str) -> str:
    """Return the document as JSON that is indented as the original was, or "" if it is empty."""
    if not document:
        return ""
    first_indent = re.search(r"(?m)^[ \t]+", original)
    indent = first_indent[0] if first_indent else "  "
    return json.dumps(document, indent=indent, ensure_ascii=False) + "\n"


def _put_in(theirs: MutableMapping[str, Any], ours: Json) -> bool:
    """Add our missing keys and list items to their settings, and return whether any was missing.

    Values that the user has set stay, even in our own entry.
    """
    changed = False
    for key, value in ours.items():
        if key not in theirs:
            theirs[key] = value
            changed = True
        elif isinstance(value, dict) and key != NAME:
            changed |= _put_in(theirs[key], value)
        elif isinstance(value, list):
            missing = [each for each in value if each not in theirs[key]]
            if missing:
                theirs[key].extend(missing)
                changed = True
    return changed


def _take_out(theirs: MutableMapping[str, Any], ours: Json) -> bool:
    """Remove our entries, and whatever that leaves empty. Return whether anything was removed."""
    changed = False
    for key in ours.keys() & theirs.keys():
        if key == NAME:
            del theirs[key]
            changed = True
            continue

        if isinstance(ours[key], list):
            present = [each for each in ours[key] if each in theirs[key]]
            for each in present:
                theirs[key].remove(each)
            touched = bool(present)
        else:
            touched = _take_out(theirs[key], ours[key])

        if touched and not theirs[key]:
            del theirs[key]
        changed |= touched
    return changed
