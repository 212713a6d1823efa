"""Checking out a worktree's submodules, without writing to the user's config."""

from pathlib import Path

from agent_queue.core.errors import QueueError
from agent_queue.git import configuration
from agent_queue.git.worktree import Worktree
from agent_queue.system import files
from agent_queue.system.locks import locked


def update(tree: Worktree, timeout: float) -> None:
    """Only those whose address the user has accepted, or that an agent with the user's rights has added."""
    if not (tree.path / ".gitmodules").exists():
        return
    known = {setting.key for setting in configuration.read(tree.git)}
    settings = {key: url for key, url in _added(tree).items() if key not in known}
    settings["protocol.file.allow"] = "always"
    flags = [word for key, value in settings.items() for word in ("-c", f"{key}={value}")]
    direct = (*flags, "submodule", "--quiet", "update", "--force")
    nested = ("submodule", "--quiet", "foreach", "git submodule --quiet update --init --recursive --force")
    for command in (direct, nested):
        result = tree.git.attempt(*command, timeout=timeout)
        if not result.ok:
            raise QueueError("setup_failed", f"Submodules could not be checked out: {result.complaint}")


def accept_added(tree: Worktree, config: Path) -> None:
    """Remember the addresses that `git submodule add` wrote to this config, so that the check can fetch them too."""
    if not (tree.path / ".gitmodules").exists():
        return
    settings = configuration.read_file(tree.git, config)
    known = {setting.key for setting in configuration.read(tree.git)}
    urls = {key: url for _, key, url in settings if key.startswith("submodule.") and key.endswith(".url")}
    if news := {key: url for key, url in urls.items() if key not in known}:
        with locked(_record(tree).with_suffix(".lock")):
            files.write_record(_record(tree), _added(tree) | news)


def _record(tree: Worktree) -> Path:
    return tree.common_dir / "agent-queue" / "added-submodules.json"


def _added(tree: Worktree) -> dict[str, str]:
    return files.read_record(_record(tree), dict[str, str]) or {}
