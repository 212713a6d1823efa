"""Hooks and merge drivers that the user's configuration names by a path which only their checkout has."""

import re
import shlex
from pathlib import Path

from agent_queue.git import layout
from agent_queue.git.command import Git


def config_for(top: Path) -> tuple[str, ...]:
    """Settings that lead git to them from this worktree. Without these, it would skip the hooks in silence."""
    checkout = layout.checkout_at(top)
    if checkout is None or not checkout.linked:
        return ()
    main = layout.main_checkout(checkout).top

    def is_only_in_main(path: str) -> bool:
        return (main / path).exists() and not (top / path).exists()

    def anchored(word: re.Match[str]) -> str:
        return shlex.quote(str(main / word[0])) if is_only_in_main(word[0]) else word[0]

    settings = {}
    listed = Git(top).attempt("config", "-z", "--get-regexp", r"^(core\.hookspath|merge\..*\.driver)$").out
    for key, _, value in (entry.partition("\n") for entry in listed.split("\0") if entry):
        if key == "core.hookspath":
            found = str(main / value) if is_only_in_main(value) else value
        else:
            found = re.sub(r"(?<!\S)[\w.][\w./@-]*[./][\w./@-]+(?!\S)", anchored, value)
        settings[key] = f"{key}={found}" if found != value else ""
    return tuple(filter(None, settings.values()))


def ignored_hook_files(main: Path) -> list[str]:
    """Such as husky's generated folder. A worktree with copies of these runs its hooks for any git, not only ours."""
    git = Git(main)
    folder = Path(git.attempt("config", "--type=path", "core.hooksPath").out or "/")
    if folder.is_absolute() or folder.parts[:1] in ((), ("..",), (".git",)):
        return []
    return git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--", f":(literal){folder}")
