"""A stand-in for a worktree's repository. A confined hook may stage and stash in it, and can move no true ref."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_queue.git import discovery, pins
from agent_queue.git.command import Git

_REF_STORES = ("refs", "packed-refs", "reftable")  # in this order, since git moves refs from the first to the second


@contextmanager
def swapped_in(top: Path, index: Path, folder: Path) -> Iterator[Path]:
    """Yields its git folder, which is made in `folder`. What the hook stages is then staged in `index` too."""
    _, git_dir, common_dir = discovery.require_checkout(top)
    own = folder / "worktrees" / git_dir.name
    _link_entries(common_dir, folder, but=("objects", "logs", "worktrees", "index", "lfs", *_REF_STORES))
    _copy_refs(common_dir, folder)
    _link_entries(git_dir, own, but=("index", "commondir", "logs", *_REF_STORES))
    _copy_refs(git_dir, own)
    (folder / "objects" / "info").mkdir(parents=True)
    (folder / "objects" / "info" / "alternates").write_bytes(os.fsencode(common_dir / "objects"))
    (own / "commondir").write_text("../..")
    if index.exists():
        shutil.copy2(index, own / "index")
    pins.write_link(top, own)
    try:
        yield own
    finally:
        pins.restore_link(top)
    if (own / "index").is_file() and (own / "index").read_bytes() != index.read_bytes():
        _stage_alike(Git(top), own / "index", index)


def _link_entries(source: Path, folder: Path, but: tuple[str, ...]) -> None:
    folder.mkdir(parents=True)
    for entry in source.iterdir():
        if entry.name in but or entry.suffix == ".lock":
            continue
        if entry.name.endswith("HEAD") or entry.name == "AUTO_MERGE":  # git reads a link here as a ref's name
            with suppress(FileNotFoundError):
                shutil.copy(entry, folder)
        else:
            (folder / entry.name).symlink_to(entry)


def _copy_refs(source: Path, folder: Path) -> None:
    for name in _REF_STORES:
        with suppress(FileNotFoundError, shutil.Error):  # other slots' refs come and go meanwhile
            if (source / name).is_dir():
                shutil.copytree(source / name, folder / name, ignore=shutil.ignore_patterns("*.lock"))
            else:
                shutil.copy(source / name, folder)


def _stage_alike(git: Git, theirs: Path, ours: Path) -> None:
    """From the files, since the objects that the hook wrote go with its repository."""

    def entries(index: Path) -> set[str]:
        return set(git("ls-files", "-z", "--stage", env={"GIT_INDEX_FILE": str(index)}).split("\0"))

    before, after = entries(ours), entries(theirs)
    staged = {entry.partition("\t")[2] for entry in after - before}
    dropped = {entry.partition("\t")[2] for entry in before - after} - staged
    for names, flag in ((dropped, "--force-remove"), (staged, "--add")):
        if names:
            listed = os.fsencode("\0".join(sorted(names)))
            git("update-index", "--remove", flag, "-z", "--stdin", stdin=listed, env={"GIT_INDEX_FILE": str(ours)})
