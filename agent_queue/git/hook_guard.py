"""Undoing what a `setup` command does to the repository's hooks, which every worktree shares with the user."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from agent_queue.core.callbacks import Notify
from agent_queue.git.command import Git
from agent_queue.git.discovery import Checkout
from agent_queue.system import files
from agent_queue.system.locks import locked, shared, try_lock


class Hooks(Struct):
    path: str | None  # core.hooksPath
    scripts: dict[str, tuple[int, bytes]]  # the plain files of the hooks folder, with their modes
    links: dict[str, str]


@contextmanager
def hooks_preserved(main: Checkout, notify: Notify) -> Iterator[None]:
    """Several may run at once, so the first one's view is the one that all of them put back."""
    folder = files.private_folder(main.common_dir / "agent-queue")
    record, users, turn = folder / "hooks.json", folder / "hooks-users.lock", folder / "hooks.lock"
    with locked(turn):
        if is_first := try_lock(users):
            with is_first:
                files.write_record(record, _read(main))
        before = files.read_record(record, Hooks) or _read(main)
        membership = shared(users)
    with membership:
        try:
            yield
        finally:
            with locked(turn):
                _restore(main, before, notify)


def _read(main: Checkout) -> Hooks:
    setting = Git(main.top).attempt("config", "--local", "core.hooksPath")
    found = Hooks(setting.out if setting.ok else None, {}, {})
    for path in (main.common_dir / "hooks").glob("*"):
        if path.is_symlink():
            found.links[path.name] = str(path.readlink())
        elif path.is_file() and path.suffix != ".sample":
            found.scripts[path.name] = (path.stat().st_mode & 0o777, path.read_bytes())
    return found


def _restore(main: Checkout, before: Hooks, notify: Notify) -> None:
    now, folder = _read(main), main.common_dir / "hooks"
    if now.path != before.path:
        change = ("--unset-all", "core.hooksPath") if before.path is None else ("core.hooksPath", before.path)
        Git(main.top)("config", "--local", *change)
    for name in {*now.scripts, *now.links, *before.scripts, *before.links}:
        if (now.scripts.get(name), now.links.get(name)) == (before.scripts.get(name), before.links.get(name)):
            continue
        if os.path.lexists(folder / name):  # the user may have installed it just then
            undone = files.private_folder(main.common_dir / "agent-queue" / "undone-hooks")
            (folder / name).replace(undone / name)
            notify(
                f"The hook {name} changed while `setup` ran, and that was undone. If it was yours, it is in {undone}"
            )
        if name in before.links:
            (folder / name).symlink_to(Path(before.links[name]))
        elif name in before.scripts:
            mode, content = before.scripts[name]
            files.write_whole(folder / name, content, mode=mode)
