"""Checking out a worktree's submodules, without writing to the user's config."""

from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.git import configuration
from agent_queue.git.command import Git
from agent_queue.system import files
from agent_queue.system.locks import locked


def update(git: Git, common_dir: Path, timeout: float) -> None:
    """Only those whose address the user has accepted, or that a command with the user's rights has added."""
    if not (git.top / ".gitmodules").exists():
        return
    known = {setting.key for setting in configuration.read(git)}
    settings = {key: url for key, url in added(common_dir).items() if key not in known}
    settings["protocol.file.allow"] = "always"
    flags = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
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
    """Remember the addresses that `git submodule` wrote to this config, so that our other worktrees fetch them too."""
    if not (git.top / ".gitmodules").exists():
        return
    settings = configuration.read_file(git, config)
    known = {setting.key for setting in configuration.read(git)}
    urls = {
        key: url
        for _, key, url in settings
        if key.startswith("submodule.") and key.endswith(".url")
    }
    if news := {key: url for key, url in urls.items() if key not in known}:
        with locked(_record(common_dir).with_suffix(".lock")):
            files.write_record(_record(common_dir), added(common_dir) | news)


def _record(common_dir: Path) -> Path:
    return common_dir / "agent-queue" / "added-submodules.json"


def added(common_dir: Path) -> dict[str, str]:
    return files.read_record(_record(common_dir), dict[str, str]) or {}
