"""Stand-ins for git's hooks, since a hook may run any git command or any file of an agent's."""

import os
import shlex
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent_queue.git import local_tools, private_repository, private_work
from agent_queue.git.local_tools import HOOKS, HOOKS_IN_USE, STAND_INS
from agent_queue.git.marker import read_marker
from agent_queue.git.worktree import Worktree
from agent_queue.system import environment, files

_RUNNER = "agent_queue.service.confinement.hook_runner"


@contextmanager
def in_workers_worktree(tree: Worktree, hidden: Collection[str]) -> Iterator[None]:
    """Let hooks run through our stand-ins in a worker's worktree, which it may have made itself.

    The worker gets its ordinary worktree back afterwards, even from a hook that was killed.
    """
    install(tree.git_dir)
    if not read_marker(tree.path):
        local_tools.set_environment(tree.path, environment.for_user_command(hidden))

    _clear_up_after_hook(tree)
    try:
        yield
    finally:
        _clear_up_after_hook(tree)


def _clear_up_after_hook(tree: Worktree) -> None:
    """Bring over the work in a private repository that a killed hook left, and remove it."""
    private_work.bring_over(tree)
    private_repository.end(tree.path)


def install(git_dir: Path) -> None:
    """Write a stand-in for each hook into this worktree's git folder, unless they are there."""
    folder = files.private_folder(git_dir / STAND_INS)
    script = os.fsencode(
        "#!/bin/sh\n"
        "name=${0##*/}\n"
        f'case " ${HOOKS_IN_USE} " in *" $name "*) ;; *) exit 0 ;; esac\n'
        f'exec {shlex.join([sys.executable, "-I", "-m", _RUNNER])} "$name" "$@"\n'
    )

    with suppress(FileNotFoundError):
        if (folder / HOOKS[-1]).read_bytes() == script:  # That one is written last.
            return
    for name in HOOKS:
        files.write_whole(folder / name, script, durable=False, mode=0o700)
