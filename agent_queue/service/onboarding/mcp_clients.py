"""Putting the MCP server into a client's project settings, and taking it out, leaving all else as it is."""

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
# Not run_task: it runs any command outside the sandbox, so the user goes on approving it.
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
When asked to work through the task queue, run `agent-queue prime` and follow it. If the shell cannot, use the
agent-queue MCP tools: `get_next_task` with `worktree: true`, edit in that worktree, then `finish_task`.
"""
_BLOCK = re.compile(r"(?s)(\r?\n)?<!-- agent-queue -->.*?<!-- /agent-queue -->(\r?\n)?")
_NEXT = {
    "codex": "Start Codex here and trust the project: it reads .codex/config.toml only then.",
    "cursor": "Start Cursor here and approve the server.",
}


def _from_home(path: Path) -> str:
    """These files are often committed, so they name no user."""
    home = Path.home().resolve()
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


def _settings(client: str, worktrees: Path) -> dict[str, Json]:
    server = {"command": environment.program("agent-queue"), "args": ["mcp"]}
    home = files.home().resolve()
    folders = [home] if worktrees.is_relative_to(home) else [home, worktrees]
    writable = [_from_home(folder) for folder in folders]
    absolute = [str(folder) for folder in folders]
    passed_on = [f"AGENT_QUEUE_{name}" for name in ("HOME", "PROJECT", "AGENT", "STORE")] + [
        "SSH_AUTH_SOCK"
    ]
    codex = {"env_vars": passed_on, "startup_timeout_sec": 30, "tool_timeout_sec": 7200}
    approved = {"tools": {tool: {"approval_mode": "approve"} for tool in ALLOWED_TOOLS}}
    by_client: dict[str, dict[str, Json]] = {
        "claude": {
            ".mcp.json": {"mcpServers": {NAME: server}},
            ".claude/settings.json": {
                "enabledMcpjsonServers": [NAME],
                "permissions": {
                    "allow": [
                        *(f"mcp__{NAME}__{tool}" for tool in ALLOWED_TOOLS),
                        f"Bash({NAME} prime)",
                    ],
                    "additionalDirectories": [_from_home(worktrees)],
                },
                "sandbox": {"filesystem": {"allowWrite": writable}},
            },
        },
        "codex": {
            ".codex/config.toml": {
                "mcp_servers": {NAME: server | codex | approved},
                "sandbox_workspace_write": {"writable_roots": writable},
            }
        },
        "gemini": {
            ".gemini/settings.json": {
                "mcpServers": {NAME: server | {"timeout": 7_200_000}},
                "tools": {
                    "allowed": [
                        *(f"mcp_{NAME}_{tool}" for tool in ALLOWED_TOOLS),
                        f"run_shell_command({NAME} prime)",
                    ],
                    "sandboxAllowedPaths": absolute,
                },
                "context": {"includeDirectories": [_from_home(worktrees)]},
            }
        },
        "cursor": {
            ".cursor/mcp.json": {"mcpServers": {NAME: server}},
            ".cursor/cli.json": {
                "permissions": {"allow": [f"Mcp({NAME}:{tool})" for tool in ALLOWED_TOOLS]}
            },
            ".cursor/sandbox.json": {"additionalReadwritePaths": absolute},
        },
    }
    return by_client[client]


def apply(project: Project, client: str, remove: bool, dry_run: bool) -> Json:
    root, worktrees = project.root, project.worktrees.folder
    if not (remove or dry_run):
        files.private_folder(worktrees)  # a client ignores a folder that is missing when it starts
    wanted, instructions = _settings(client, worktrees), INSTRUCTION_FILES[client]
    old = {name: _read(root / name) for name in (*wanted, instructions)}
    new = {name: _edited_settings(name, old[name], ours, remove) for name, ours in wanted.items()}
    sharers = (
        other
        for other, name in INSTRUCTION_FILES.items()
        if name == instructions and other != client
    )
    if not (
        remove
        and any(NAME in _read(root / next(iter(_settings(other, worktrees)))) for other in sharers)
    ):
        # A new CLAUDE.md would hide AGENTS.md from Claude Code, unless it imports it.
        imports = client == "claude" and not old[instructions] and (root / "AGENTS.md").exists()
        new[instructions] = _edited_instructions(
            old[instructions], remove, "@AGENTS.md\n" if imports else ""
        )
    changes = []
    for name, text in new.items():
        if text != old[name]:
            diff = difflib.unified_diff(
                old[name].splitlines(), text.splitlines(), name, name, n=1, lineterm=""
            )
            changes.append({"file": name, "diff": "\n".join(diff)})
            if not dry_run:
                _write(root / name, text)
    after = (
        "It is removed."
        if remove
        else _NEXT.get(client, "Start the client here, and ask it to work the queue.")
    )
    return {
        "client": client,
        "changes": changes,
        "next": after if changes else "Nothing needed to change.",
    }


def _read(path: Path) -> str:
    return files.read_text(path, MAX_BYTES) if path.exists() else ""


def _write(path: Path, text: str) -> None:
    if text or path.is_symlink():
        path.parent.mkdir(exist_ok=True)
        files.write_text(path, text)
    else:
        path.unlink()


def _edited_instructions(text: str, remove: bool, imports: str) -> str:
    if remove or _BLOCK.search(text):
        return _BLOCK.sub("", text) if remove else text
    gap = "\n" if text else ""
    block = f"{gap}<!-- agent-queue -->\n{imports}{INSTRUCTIONS}<!-- /agent-queue -->\n"
    return text + (block.replace("\n", "\r\n") if "\r\n" in text else block)


def _edited_settings(name: str, text: str, ours: Json, remove: bool) -> str:
    is_toml, content = name.endswith(".toml"), text.removeprefix("\ufeff")
    try:
        document = tomlkit.parse(content) if is_toml else json.loads(content.strip() or "{}")
        if not (_take_out if remove else _put_in)(document, ours):
            return text
    except (ValueError, TypeError, AttributeError) as error:
        message = f"{name} cannot be edited safely ({error}). Nothing was changed."
        raise QueueError(
            "bad_client_settings", message, f"mend {name}, or remove its comments"
        ) from error
    if is_toml:
        return (
            tomlkit.dumps(document).rstrip("\n") + "\n" if tomlkit.dumps(document).strip() else ""
        )
    indent = re.search(r"(?m)^[ \t]+", content)
    return (
        json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"
        if document
        else ""
    )


def _put_in(theirs: MutableMapping[str, Any], ours: Json) -> bool:
    """Values that the user has set, even in our own entry, stay."""
    changed = False
    for key, value in ours.items():
        if key not in theirs:
            theirs[key], changed = value, True
        elif isinstance(value, dict) and key != NAME:
            changed |= _put_in(theirs[key], value)
        elif isinstance(value, list) and (
            missing := [each for each in value if each not in theirs[key]]
        ):
            theirs[key].extend(missing)
            changed = True
    return changed


def _take_out(theirs: MutableMapping[str, Any], ours: Json) -> bool:
    changed = False
    for key in ours.keys() & theirs.keys():
        if isinstance(ours[key], list):
            present = [each for each in ours[key] if each in theirs[key]]
            for each in present:
                theirs[key].remove(each)
            touched = bool(present)
        else:
            touched = key == NAME or _take_out(theirs[key], ours[key])
        if touched and (key == NAME or not theirs[key]):
            del theirs[key]
        changed |= touched
    return changed
