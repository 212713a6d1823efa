"""The `.git` files of a worktree's submodules.

Our git follows them, so a sandboxed command must not redirect them.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_queue.git import discovery, pins
from agent_queue.git.command import Git
from agent_queue.git.objects import LINK_MODE
from agent_queue.system import files

_RECORD = "agent-queue-submodules.json"  # on disk, since we may be killed while the command runs


@contextmanager
def preserved(top: Path) -> Iterator[None]:
    """Record where each submodule's `.git` leads, and put that back after the block."""
    git_dir = discovery.require_checkout(top).git_dir
    restore(top, git_dir)

    links = {}
    for folder in _submodules(top):
        checkout = discovery.checkout_at(folder)
        links[str(folder.relative_to(top))] = str(checkout.git_dir) if checkout else ""
    if links:
        files.write_record(git_dir / _RECORD, links)

    try:
        yield
    finally:
        restore(top, git_dir)
        forget(git_dir)


def restore(top: Path, git_dir: Path) -> None:
    """Put each submodule's `.git` back as it was recorded, or remove it if it had none."""
    links = files.read_record(git_dir / _RECORD, dict[str, str]) or {}
    for name, link in links.items():
        folder = top / name
        if not folder.is_dir() or folder.resolve() != top.resolve() / name:
            continue
        # Another of our processes may be doing the same.
        with suppress(FileExistsError, FileNotFoundError):
            if not link:
                pins.remove_link(folder)
            elif Path(link) != folder / ".git":
                pins.write_link(folder, Path(link))


def forget(git_dir: Path) -> None:
    """Drop the record of the submodules' links, so that they are not put back again."""
    (git_dir / _RECORD).unlink(missing_ok=True)


def _submodules(top: Path) -> list[Path]:
    """Return the folders of a worktree's submodules, and then those of the ones inside them."""
    if not (top / ".gitmodules").exists():
        return []
    entries = Git(top).paths("ls-files", "--stage")
    own = [top / entry.partition("\t")[2] for entry in entries if entry.startswith(LINK_MODE)]

    inner = []
    for folder in own:
        if discovery.checkout_at(folder):
            inner += _submodules(folder)
    return own + inner
