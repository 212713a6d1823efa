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

# A folder in a worktree's git folder. Each script in it runs the true hook in a private repository.
STAND_INS = "agent-queue-hooks"
SANDBOX_TERMS = f"{STAND_INS}/terms.json"
# A variable with the hooks' names, by which a stand-in that has nothing to run leaves at once.
HOOKS_IN_USE = "AGENT_QUEUE_HOOKS"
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
_RELATIVE_PATH = re.compile(r"(?<!\S)[\w.][\w./@-]*[./][\w./@-]+(?!\S)")
_MANAGERS_SETTINGS = (
    ".pre-commit-config.yaml",
    "lefthook.yml",
    "lefthook-local.yml",
    ".lefthook-local.yml",
)


def git_for_hooks(top: Path, local_remote: Path | None = None, config: Sequence[str] = ()) -> Git:
    """Return a git that runs the user's hooks and merge drivers in this worktree's environment."""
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

    # The environment's PATH leads into the worktree. With a sandbox, git itself must not get it.
    variables: dict[str, str] = {}
    if not is_confined(checkout.git_dir):
        variables = environment_of(top)
    variables[HOOKS_IN_USE] = " ".join(in_use)

    own_config = [f"{key}={value}" for key, value in overrides.items()]
    return Git(top, local_remote, [*config, *own_config], variables)


def is_confined(git_dir: Path) -> bool:
    """Return whether the commands of this worktree run in the sandbox."""
    return (git_dir / SANDBOX_TERMS).exists()


def environment_of(top: Path) -> dict[str, str]:
    """Return the variables that were stored for this worktree's hooks."""
    checkout = discovery.checkout_at(top)
    if checkout is None:  # It may be a bare repository.
        return {}
    return files.read_record(checkout.git_dir / _VARIABLES, dict[str, str]) or {}


def set_environment(top: Path, env: Mapping[str, str]) -> None:
    """Store the environment for a worktree's hooks, as far as it differs from our own."""
    changed = {
        name: env.get(name, "")
        for name in {*env, *os.environ}
        if env.get(name) != os.environ.get(name)
    }
    files.write_record(discovery.require_checkout(top).git_dir / _VARIABLES, changed)


def has_hook(top: Path, name: str) -> bool:
    return bool(hook_commands(top, name, configuration.read(Git(top))))


def hook_commands(top: Path, name: str, settings: Sequence[Setting]) -> list[str]:
    """Return the shell commands for a hook in git's order: the config's, then the script."""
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
    if not is_enabled(name):
        return []
    return commands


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
    chosen = hooks_setting(settings)
    checkout = discovery.checkout_at(top)
    if checkout is None:
        return top / ("hooks" if chosen is None else chosen)
    if chosen is None:
        return checkout.common_dir / "hooks"

    main = checkout_facts.main_checkout(checkout).top
    is_in_git_folder = Path(chosen).parts[:1] == (".git",)
    if is_in_git_folder or _is_only_in(main, top, chosen):
        return main / chosen
    return top / chosen


def _configured_hooks(settings: Sequence[Setting]) -> list[tuple[str, str]]:
    """Return the name and event of each hook that the config defines, as git 2.54 allows."""
    hooks = []
    for _, key, event in settings:
        match = re.fullmatch(r"hook\.(.+)\.event", key)
        if match and (match[1], event) not in hooks:
            hooks.append((match[1], event))
    return hooks


def _is_only_in(main: Path, top: Path, path: str) -> bool:
    """Return whether the main checkout has this path and the worktree at `top` has not."""
    return (main / path).exists() and not (top / path).exists()


def _anchored_drivers(settings: Sequence[Setting], main: Path, top: Path) -> dict[str, str]:
    """Return the merge drivers that name a file which only the checkout has, with its full path."""

    def anchored(word: re.Match[str]) -> str:
        if _is_only_in(main, top, word[0]):
            return shlex.quote(str(main / word[0]))
        return word[0]

    drivers = {key: value for _, key, value in settings if re.fullmatch(r"merge\..*\.driver", key)}
    changed = {}
    for key, command in drivers.items():
        new_command = _RELATIVE_PATH.sub(anchored, command)
        if new_command != command:
            changed[key] = new_command
    return changed


def ignored_hook_files(main: Path) -> list[str]:
    """Return the ignored files that the hooks need, such as husky's generated folder.

    A worktree with copies of these runs its hooks for any git, not only ours.
    """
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
