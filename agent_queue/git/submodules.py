"""Checking out a worktree's submodules, without writing to the user's config."""

from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.git import configuration
from agent_queue.git.command import Git, config_flags
from agent_queue.system import files
from agent_queue.system.locks import locked


def update(git: Git, common_dir: Path, timeout: float) -> None:
    """Check out the worktree's submodules, and the ones inside them.

    A submodule is fetched only if the user has accepted its address, or a command with the user's
    rights has added it.
    """
    if not (git.top / ".gitmodules").exists():
        return
    known = {setting.key for setting in configuration.read(git)}
    settings = {key: url for key, url in added(common_dir).items() if key not in known}
    settings["protocol.file.allow"] = "always"
    flags = config_flags(f"{key}={value}" for key, value in settings.items())

    direct = (*flags, "submodule", "--quiet", "update", "--force")
    nested = (
        "submodule",
        "--quiet",
        "foreach",
        "git submodule --quiet update --init --recursive --force",
    )
    for command in (direct, nested):
        result = git.attempt(*command, timeout=timeout)
        if not result.ok:
            raise QueueError(
                "setup_failed", f"Submodules could not be checked out: {result.complaint}"
            )


def accept_added(git: Git, common_dir: Path, config: Path) -> None:
    """Remember the addresses that `git submodule` wrote to this config, for other worktrees."""
    if not (git.top / ".gitmodules").exists():
        return
    settings = configuration.read_file(git, config)
    known = {setting.key for setting in configuration.read(git)}
    urls = {
        key: url
        for _, key, url in settings
        if key.startswith("submodule.") and key.endswith(".url")
    }
    new_urls = {key: url for key, url in urls.items() if key not in known}
    if new_urls:
        with locked(_record(common_dir).with_suffix(".lock")):
            files.write_record(_record(common_dir), added(common_dir) | new_urls)


def _record(common_dir: Path) -> Path:
    return common_dir / "agent-queue" / "added-submodules.json"


def added(common_dir: Path) -> dict[str, str]:
    """Return the config key and address of each submodule that a trusted command has added."""
    return files.read_record(_record(common_dir), dict[str, str]) or {}
