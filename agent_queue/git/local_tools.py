"""The user's hooks and merge drivers, as git must be led to them from one of our worktrees."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from agent_queue.git import checkout_facts, configuration, discovery
from agent_queue.git.command import Git
from agent_queue.git.configuration import Setting
from agent_queue.system import files

STAND_INS = "agent-queue-hooks"  # in a worktree's git folder: each runs the true hook in a private repository
SANDBOX_TERMS = f"{STAND_INS}/terms.json"
HOOKS_IN_USE = (
    "AGENT_QUEUE_HOOKS"  # their names, by which a stand-in with nothing to run leaves at once
)
MESSAGE_HOOKS = ("prepare-commit-msg", "commit-msg")
HOOKS = (
    "pre-commit",
    "pre-merge-commit",
    *MESSAGE_HOOKS,
    "post-commit",
    "post-checkout",
    "post-rewrite",
    "pre-push",
)
_VARIABLES = "agent-queue-variables.json"
_MANAGERS_SETTINGS = (
    ".pre-commit-config.yaml",
    "lefthook.yml",
    "lefthook-local.yml",
    ".lefthook-local.yml",
)


def git_for_hooks(top: Path, local_remote: Path | None = None, config: Sequence[str] = ()) -> Git:
    """Return a git that finds the user's hooks and drivers from any worktree, and runs them in its environment."""
    checkout = discovery.checkout_at(top)
    if checkout is None or not checkout.linked:
        return Git(top, local_remote, config)
    settings = configuration.read(Git(top))
    overrides = _anchored_drivers(settings, checkout_facts.main_checkout(checkout).top, top)
    overrides |= {f"hook.{name}.enabled": "false" for name, _ in _configured_hooks(settings)}
    overrides["hook.post-checkout.enabled"] = "true"
    in_use = [name for name in HOOKS if hook_commands(top, name, settings)]
    if in_use:
        overrides["core.hookspath"] = str(checkout.git_dir / STAND_INS)
    # The environment's PATH leads into the worktree. If that is confined, it is for the sandbox alone, and not for git.
    variables = {} if is_confined(checkout.git_dir) else environment_of(top)
    variables[HOOKS_IN_USE] = " ".join(in_use)
    return Git(
        top,
        local_remote,
        [*config, *(f"{key}={value}" for key, value in overrides.items())],
        variables,
    )


def is_confined(git_dir: Path) -> bool:
    return (git_dir / SANDBOX_TERMS).exists()


def environment_of(top: Path) -> dict[str, str]:
    checkout = discovery.checkout_at(top)  # a bare repository is none
    return (checkout and files.read_record(checkout.git_dir / _VARIABLES, dict[str, str])) or {}


def set_environment(top: Path, env: Mapping[str, str]) -> None:
    """For the hooks of a worktree of ours. Only what differs from this process's environment is stored."""
    changed = {
        name: env.get(name, "")
        for name in {*env, *os.environ}
        if env.get(name) != os.environ.get(name)
    }
    files.write_record(discovery.require_checkout(top).git_dir / _VARIABLES, changed)


def has_hook(top: Path, name: str) -> bool:
    return bool(hook_commands(top, name, configuration.read(Git(top))))


def hook_commands(top: Path, name: str, settings: Sequence[Setting]) -> list[str]:
    """Return the shell commands for this hook, in git's order: those of the config, and then the script."""
    values = {setting.key: setting.value for setting in settings if setting.scope != "command"}

    def is_enabled(hook: str) -> bool:
        return values.get(f"hook.{hook}.enabled", "true").lower() not in ("false", "no", "off", "0")

    configured = [
        hook for hook, event in _configured_hooks(settings) if event == name and is_enabled(hook)
    ]
    commands = [values.get(f"hook.{hook}.command", "false") for hook in configured]
    script = hooks_folder(top, settings) / name
    if os.access(script, os.X_OK):
        commands.append(f"exec {shlex.quote(str(script))}")
    return commands if is_enabled(name) else []


def hooks_setting(settings: Sequence[Setting]) -> str | None:
    """Return the user's `core.hooksPath`, and not the one by which our own git keeps hooks away."""
    chosen = None
    for scope, key, value in settings:
        is_ours = scope == "command" and value.endswith((os.devnull, STAND_INS))
        if key == "core.hookspath" and not is_ours:
            chosen = os.path.expanduser(value)
    return chosen


def hooks_folder(top: Path, settings: Sequence[Setting]) -> Path:
    """Return the folder of the project's own hooks, which may be one that only the checkout has."""
    chosen, checkout = hooks_setting(settings), discovery.checkout_at(top)
    if chosen is None:
        return (checkout.common_dir if checkout else top) / "hooks"
    main = checkout_facts.main_checkout(checkout).top if checkout else top
    is_in_git_folder = Path(chosen).parts[:1] == (".git",)
    return (main if is_in_git_folder or _is_only_in(main, top, chosen) else top) / chosen


def _configured_hooks(settings: Sequence[Setting]) -> list[tuple[str, str]]:
    """Return the name and the event of each hook that the config defines, as git 2.54 and later allow."""
    found = ((re.fullmatch(r"hook\.(.+)\.event", key), value) for _, key, value in settings)
    return list(dict.fromkeys((match[1], event) for match, event in found if match))


def _is_only_in(main: Path, top: Path, path: str) -> bool:
    return (main / path).exists() and not (top / path).exists()


def _anchored_drivers(settings: Sequence[Setting], main: Path, top: Path) -> dict[str, str]:
    """Return the merge drivers that name a file which only the checkout has, with that file's whole path."""

    def anchored(word: re.Match[str]) -> str:
        return shlex.quote(str(main / word[0])) if _is_only_in(main, top, word[0]) else word[0]

    drivers = {key: value for _, key, value in settings if re.fullmatch(r"merge\..*\.driver", key)}
    found = {
        key: re.sub(r"(?<!\S)[\w.][\w./@-]*[./][\w./@-]+(?!\S)", anchored, drivers[key])
        for key in drivers
    }
    return {key: command for key, command in found.items() if command != drivers[key]}


def ignored_hook_files(main: Path) -> list[str]:
    """Such as husky's generated folder. A worktree with copies of these runs its hooks for any git, not only ours."""
    git = Git(main)
    folder = Path(hooks_setting(configuration.read(git)) or "/")
    is_inside = not folder.is_absolute() and folder.parts[:1] not in ((), ("..",), (".git",))
    places = [name for name in _MANAGERS_SETTINGS if (main / name).exists()]
    if is_inside:
        places.append(str(folder))
    if not places:
        return []
    specs = [f":(literal){place}" for place in places]
    return git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--", *specs)
