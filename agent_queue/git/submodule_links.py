"""The `.git` files of a worktree's submodules. Our git follows them, so a confined command must not redirect them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent_queue.git import discovery, pins
from agent_queue.git.command import Git


@contextmanager
def preserved(top: Path) -> Iterator[None]:
    folders = _submodules(top)
    checked_out = {folder: discovery.checkout_at(folder) for folder in folders}
    try:
        yield
    finally:
        for folder, before in checked_out.items():
            if not folder.is_dir() or folder.resolve() != folder:
                continue
            if before and before.git_dir != folder / ".git":
                pins.write_link(folder, before.git_dir)
            elif not before:
                pins.remove_link(folder)


def _submodules(top: Path) -> list[Path]:
    if not (top / ".gitmodules").exists():
        return []
    entries = Git(top).paths("ls-files", "--stage")
    own = [top / entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
    return [*own, *(inner for folder in own if discovery.checkout_at(folder) for inner in _submodules(folder))]
