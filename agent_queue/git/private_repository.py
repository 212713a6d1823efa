"""A repository of its own for each command that runs in a worktree.

A linked worktree shares its config, stash, hooks and branches with the user's checkout. So while an
agent, a hook or a check runs, the worktree's `.git` is a folder like a clone's, which borrows the
checkout's objects. Our own git goes on using the linked worktree (see `pins.py`), and
`private_work.py` brings over what the command did that is worth keeping.
"""

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from agent_queue.git import checkout_facts, configuration, discovery, local_tools, pins, submodules
from agent_queue.git.command import Git
from agent_queue.git.configuration import Setting
from agent_queue.git.discovery import Checkout
from agent_queue.git.marker import read_marker
from agent_queue.system import files

Borrower = Literal["agent", "hook", "check"]
GLOBAL_CONFIG = "global-config"
_RECORD = "agent-queue-loan.json"
_OUR_BRANCHES = "refs/heads/agent-queue/"
# These describe how the checkout's git folder is laid out.
_NOT_COPIED = (
    "core.worktree",
    "extensions.refstorage",
    "extensions.worktreeconfig",
    "extensions.relativeworktrees",
)
# These name files whose settings are already resolved.
_INCLUDES = ("include.", "includeif.")
_OWN_SETTINGS = {
    "core.bare": "false",
    "core.logallrefupdates": "true",  # we read from the reflogs what was done
    "core.fsmonitor": "false",
    "core.splitindex": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}


class Loan(Struct):
    """What a command was given. It is on disk, since we may be killed while that runs."""

    borrower: Borrower
    head: str
    branch: str | None
    branches: dict[str, str]
    index_written_at: int = 0


def lend(top: Path, borrower: Borrower, index: Path | None = None) -> Path:
    """Give the worktree a repository of its own, and return that git folder."""
    checkout = discovery.require_checkout(top)
    git = Git(top)
    private = top / ".git"
    pins.pin(top, checkout.git_dir)
    end(top, keeps_pin=True)

    settings = configuration.read(git)
    branch = checkout_facts.branch_of(checkout)
    refs, symbolic_refs = _refs(git, branch)
    head = refs.get(f"refs/heads/{branch}") or git("rev-parse", "HEAD")
    branches = {name: commit for name, commit in refs.items() if name.startswith("refs/heads/")}

    contents = {name: f"ref: {target}\n" for name, target in symbolic_refs.items()}
    if branch:
        contents["HEAD"] = f"ref: refs/heads/{branch}\n"
    else:
        contents["HEAD"] = f"{head}\n"
    contents["packed-refs"] = "".join(f"{commit} {name}\n" for name, commit in refs.items())
    contents["objects/info/alternates"] = f"{checkout.common_dir / 'objects'}\n"
    contents[GLOBAL_CONFIG] = configuration.as_file(_plain(settings, {"global"}))
    hooks = local_tools.hooks_folder(top, settings)
    added = submodules.added(checkout.common_dir).items()
    contents["config"] = configuration.as_file([*added, *_local_settings(settings, top, hooks)])

    private.unlink(missing_ok=True)
    for folder in ("refs/heads", "refs/tags", "objects/pack", "hooks", "info"):
        (private / folder).mkdir(parents=True)
    for name, text in contents.items():
        (private / name).parent.mkdir(parents=True, exist_ok=True)
        (private / name).write_bytes(os.fsencode(text))
    _copy_files(checkout, index or checkout.git_dir / "index", private)
    if not hooks.is_relative_to(top):
        _forward_hooks(hooks, private / "hooks")

    loan = Loan(borrower, head, branch, branches, index_written_at(private))
    files.write_record(checkout.git_dir / _RECORD, loan)
    return private


def variables(private: Path) -> dict[str, str]:
    """Return the variable that keeps `git config --global` from the user's own file."""
    return {"GIT_CONFIG_GLOBAL": str(private / GLOBAL_CONFIG)}


def current_loan(git_dir: Path) -> Loan | None:
    """Return the record of the private repository that this worktree has now, if any."""
    return files.read_record(git_dir / _RECORD, Loan)


def forget_loan(git_dir: Path) -> None:
    (git_dir / _RECORD).unlink(missing_ok=True)


def end(top: Path, keeps_pin: bool = False) -> None:
    """Make it a linked worktree again, and drop whatever has not been brought over."""
    git_dir = pins.pinned_git_dir(top)
    if git_dir is None:
        return
    forget_loan(git_dir)
    pins.restore_link(top)
    if not keeps_pin and not read_marker(top):  # a worker made this worktree itself
        pins.unpin(top)


def index_written_at(private: Path) -> int:
    """Return the ctime of this repository's index in nanoseconds, or 0 if it has none."""
    with suppress(OSError):
        return (private / "index").stat().st_ctime_ns
    return 0


def _refs(git: Git, branch: str | None) -> tuple[dict[str, str], dict[str, str]]:
    """Return the plain and the symbolic refs that a clone would have, but no other task's."""
    refs = {}
    symbolic_refs = {}
    layout = "--format=%(objectname) %(refname) %(symref)"
    for line in git("for-each-ref", layout, "refs/heads", "refs/tags", "refs/remotes").splitlines():
        commit, name, target = line.split(" ")
        if target:
            symbolic_refs[name] = target
        elif name == f"refs/heads/{branch}" or not name.startswith(_OUR_BRANCHES):
            refs[name] = commit
    return refs, symbolic_refs


def _plain(settings: Sequence[Setting], scopes: set[str]) -> list[tuple[str, str]]:
    """Return the keys and values that these scopes set, without the includes themselves."""
    return [
        (key, value)
        for scope, key, value in settings
        if scope in scopes and not key.startswith(_INCLUDES)
    ]


def _local_settings(settings: Sequence[Setting], top: Path, hooks: Path) -> list[tuple[str, str]]:
    """Return the config of a private repository: the checkout's settings, and then our own."""
    scopes = {"local", "worktree"}
    # An identity that is chosen by the checkout's place would not be found from here.
    if any(setting.key.startswith("includeif.gitdir") for setting in settings):
        scopes.add("global")

    own = dict(_OWN_SETTINGS)
    # A hook manager would otherwise install into the user's folder.
    if not hooks.is_relative_to(top) and local_tools.hooks_setting(settings):
        own["core.hookspath"] = str(top / ".git" / "hooks")

    left_out = {*_NOT_COPIED, *own}
    copied = [(key, value) for key, value in _plain(settings, scopes) if key not in left_out]
    return [*copied, *own.items()]


def _copy_files(checkout: Checkout, index: Path, private: Path) -> None:
    """Give a private repository the index, and the other files that git reads beside it."""
    _, git_dir, common_dir = checkout
    originals = {name: common_dir / name for name in ("info/exclude", "info/attributes", "shallow")}
    originals |= {"index": index, "info/sparse-checkout": git_dir / "info" / "sparse-checkout"}
    originals |= {path.name: path for path in git_dir.glob("sharedindex.*")}
    for name, original in originals.items():
        with suppress(FileNotFoundError):
            shutil.copy2(original, private / name)
    if (common_dir / "git-crypt").is_dir():
        shutil.copytree(common_dir / "git-crypt", private / "git-crypt")
    # Each linked worktree has its own clones of the submodules, and they outlast the command.
    (git_dir / "modules").mkdir(exist_ok=True)
    (private / "modules").symlink_to(git_dir / "modules")


def _forward_hooks(hooks: Path, folder: Path) -> None:
    """Write a script into `folder` for each of the user's hooks, which runs that hook.

    Each hook stays where it is, so it finds the files beside it. A link would let an installer
    overwrite it.
    """
    for hook in hooks.glob("*"):
        if not hook.suffix and hook.is_file() and os.access(hook, os.X_OK):
            script = f'#!/bin/sh\nexec {shlex.quote(str(hook))} "$@"\n'
            files.write_whole(folder / hook.name, os.fsencode(script), durable=False, mode=0o755)
