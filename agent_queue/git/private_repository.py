"""A repository of its own for each command that runs in a worktree.

A linked worktree shares its config, stash, hooks and branches with the user's checkout. So while an agent, a hook or a
check runs, the worktree's `.git` is a folder like a clone's, which borrows the checkout's objects. Our own git goes on
using the linked worktree (see `pins.py`), and `private_work.py` brings over what the command did that is worth keeping.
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
# These describe how the checkout's git folder is laid out, or name files whose settings are already resolved.
_NOT_COPIED = (
    "core.worktree",
    "extensions.refstorage",
    "extensions.worktreeconfig",
    "extensions.relativeworktrees",
)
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
    """What a command was given. It is on disk, because we may be killed while the command runs."""

    borrower: Borrower
    head: str
    branch: str | None
    branches: dict[str, str]
    index_written_at: int = 0


def lend(top: Path, borrower: Borrower, index: Path | None = None) -> Path:
    """Give the worktree a repository of its own, and return that git folder."""
    checkout = discovery.require_checkout(top)
    git, private = Git(top), top / ".git"
    pins.pin(top, checkout.git_dir)
    end(top, keeps_pin=True)
    settings = configuration.read(git)
    branch = checkout_facts.branch_of(checkout)
    refs, symbolic_refs = _refs(git, branch)
    head = refs.get(f"refs/heads/{branch}") or git("rev-parse", "HEAD")
    branches = {name: commit for name, commit in refs.items() if name.startswith("refs/heads/")}

    contents = {name: f"ref: {target}\n" for name, target in symbolic_refs.items()}
    contents["HEAD"] = f"ref: refs/heads/{branch}\n" if branch else f"{head}\n"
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
    """Return what keeps an unconfined command's `git config --global` from the user's own file."""
    return {"GIT_CONFIG_GLOBAL": str(private / GLOBAL_CONFIG)}


def current_loan(git_dir: Path) -> Loan | None:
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
    with suppress(OSError):
        return (private / "index").stat().st_ctime_ns
    return 0


def _refs(git: Git, branch: str | None) -> tuple[dict[str, str], dict[str, str]]:
    """Return the plain refs and the symbolic ones that a clone would have. Other tasks' branches are left out."""
    refs, symbolic_refs = {}, {}
    layout = "--format=%(objectname) %(refname) %(symref)"
    for line in git("for-each-ref", layout, "refs/heads", "refs/tags", "refs/remotes").splitlines():
        commit, name, target = line.split(" ")
        if target:
            symbolic_refs[name] = target
        elif name == f"refs/heads/{branch}" or not name.startswith(_OUR_BRANCHES):
            refs[name] = commit
    return refs, symbolic_refs


def _plain(settings: Sequence[Setting], scopes: set[str]) -> list[tuple[str, str]]:
    return [
        (key, value)
        for scope, key, value in settings
        if scope in scopes and not key.startswith(_INCLUDES)
    ]


def _local_settings(settings: Sequence[Setting], top: Path, hooks: Path) -> list[tuple[str, str]]:
    scopes = {"local", "worktree"}
    if any(setting.key.startswith("includeif.gitdir") for setting in settings):
        scopes.add(
            "global"
        )  # an identity that is chosen by the checkout's place would not be found from here
    own = dict(_OWN_SETTINGS)
    if not hooks.is_relative_to(top) and local_tools.hooks_setting(settings):
        own["core.hookspath"] = str(
            top / ".git" / "hooks"
        )  # or a hook manager would install into the user's folder
    copied = [
        (key, value) for key, value in _plain(settings, scopes) if key not in (*_NOT_COPIED, *own)
    ]
    return [*copied, *own.items()]


def _copy_files(checkout: Checkout, index: Path, private: Path) -> None:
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
    """Each stays where it is, so it finds the files beside it. A link would let an installer overwrite it."""
    for hook in hooks.glob("*"):
        if not hook.suffix and hook.is_file() and os.access(hook, os.X_OK):
            script = f'#!/bin/sh\nexec {shlex.quote(str(hook))} "$@"\n'
            files.write_whole(folder / hook.name, os.fsencode(script), durable=False, mode=0o755)
