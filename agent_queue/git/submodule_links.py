"""The `.git` files of a worktree's submodules. Our git follows them, so a confined command must not redirect them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_queue.git import discovery, pins
from agent_queue.git.command import Git
from agent_queue.system import files

_RECORD = "agent-queue-submodules.json"  # on disk, since we may be killed while the command runs


@contextmanager
def preserved(top: Path) -> Iterator[None]:
    git_dir = discovery.require_checkout(top).git_dir
    restore(top, git_dir)
    found = {
        str(folder.relative_to(top)): discovery.checkout_at(folder) for folder in _submodules(top)
    }
    if found:
        links = {
            name: str(checkout.git_dir) if checkout else "" for name, checkout in found.items()
        }
        files.write_record(git_dir / _RECORD, links)
    try:
        yield
    finally:
        restore(top, git_dir)
        forget(git_dir)


def restore(top: Path, git_dir: Path) -> None:
    for name, link in (files.read_record(git_dir / _RECORD, dict[str, str]) or {}).items():
        folder = top / name
        if not folder.is_dir() or folder.resolve() != top.resolve() / name:
            continue
        with suppress(
            FileExistsError, FileNotFoundError
        ):  # another of our processes is doing the same
            if not link:
                pins.remove_link(folder)
            elif Path(link) != folder / ".git":
                pins.write_link(folder, Path(link))


def forget(git_dir: Path) -> None:
    (git_dir / _RECORD).unlink(missing_ok=True)


def _submodules(top: Path) -> list[Path]:
    if not (top / ".gitmodules").exists():
        return []
    entries = Git(top).paths("ls-files", "--stage")
    own = [top / entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]
    return [
        *own,
        *(
            inner
            for folder in own
            if discovery.checkout_at(folder)
            for inner in _submodules(folder)
        ),
    ]
