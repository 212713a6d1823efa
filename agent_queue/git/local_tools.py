"""Hooks and merge drivers that the user's configuration names by a path which only their checkout has."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from agent_queue.git import checkout_facts, discovery, pins
from agent_queue.git.command import Git
from agent_queue.system import files

STAND_INS = "agent-queue-hooks"  # in a confined worktree's git folder: each runs the true hook in the sandbox
TRUE_HOOKS = "AGENT_QUEUE_HOOKS"
_VARIABLES = "agent-queue-variables.json"
_MANAGERS_SETTINGS = (".pre-commit-config.yaml", "lefthook.yml", "lefthook-local.yml", ".lefthook-local.yml")


def git_for_hooks(top: Path, local_remote: Path | None = None, config: Sequence[str] = ()) -> Git:
    """It finds the user's hooks and drivers from any worktree, and runs them in that worktree's own environment."""
    settings = _config_for(top)
    if git_dir := pins.pinned_git_dir(top):
        # Its PATH leads into the worktree, so it is for the sandbox alone, and not for git itself.
        variables = {TRUE_HOOKS: str(hooks_folder(top))}
        settings["core.hookspath"] = str(git_dir / STAND_INS)
    else:
        variables = environment_of(top)
    return Git(top, local_remote, [*config, *(f"{key}={value}" for key, value in settings.items())], variables)


def environment_of(top: Path) -> dict[str, str]:
    checkout = discovery.checkout_at(top)  # a bare repository is none
    return (checkout and files.read_record(checkout.git_dir / _VARIABLES, dict[str, str])) or {}


def has_hook(top: Path, name: str) -> bool:
    return (hooks_folder(top) / name).exists()


def hooks_folder(top: Path) -> Path:
    """The project's own, wherever git is sent."""
    listed = Git(top).attempt("config", "-z", "--show-scope", "--type=path", "--get-all", "core.hooksPath").out
    words = listed.split("\0")
    chosen = [
        value
        for scope, value in zip(words[::2], words[1::2], strict=False)
        if value != os.devnull or scope != "command"
    ]
    checkout = discovery.checkout_at(top)
    if not chosen:
        return (checkout.common_dir if checkout else top) / "hooks"
    main = checkout_facts.main_checkout(checkout).top if checkout and checkout.linked else top
    return (main if _is_only_in(main, top, chosen[-1]) else top) / chosen[-1]


def _is_only_in(main: Path, top: Path, path: str) -> bool:
    return (main / path).exists() and not (top / path).exists()


def set_environment(top: Path, env: Mapping[str, str]) -> None:
    """For the hooks of a worktree of ours. Only what differs from this process's environment is stored."""
    changed = {name: env.get(name, "") for name in {*env, *os.environ} if env.get(name) != os.environ.get(name)}
    files.write_record(discovery.require_checkout(top).git_dir / _VARIABLES, changed)


def _config_for(top: Path) -> dict[str, str]:
    """Settings that lead git to them from this worktree. Without these, it would skip the hooks in silence."""
    checkout = discovery.checkout_at(top)
    if checkout is None or not checkout.linked:
        return {}
    main = checkout_facts.main_checkout(checkout).top

    def anchored(word: re.Match[str]) -> str:
        return shlex.quote(str(main / word[0])) if _is_only_in(main, top, word[0]) else word[0]

    settings = {}
    listed = Git(top).attempt("config", "-z", "--get-regexp", r"^(core\.hookspath|merge\..*\.driver)$").out
    for key, _, value in (entry.partition("\n") for entry in listed.split("\0") if entry):
        if key == "core.hookspath":
            found = str(main / value) if _is_only_in(main, top, value) else value
        else:
            found = re.sub(r"(?<!\S)[\w.][\w./@-]*[./][\w./@-]+(?!\S)", anchored, value)
        settings[key] = found if found != value else ""
    return {key: value for key, value in settings.items() if value}


def ignored_hook_files(main: Path) -> list[str]:
    """Such as husky's generated folder. A worktree with copies of these runs its hooks for any git, not only ours."""
    git = Git(main)
    folder = Path(git.attempt("config", "--type=path", "core.hooksPath").out or "/")
    is_inside = not folder.is_absolute() and folder.parts[:1] not in ((), ("..",), (".git",))
    places = [name for name in _MANAGERS_SETTINGS if (main / name).exists()]
    if is_inside:
        places.append(str(folder))
    if not places:
        return []
    specs = [f":(literal){place}" for place in places]
    return git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--", *specs)
