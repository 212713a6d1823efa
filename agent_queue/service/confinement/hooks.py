"""Stand-ins for git's hooks, which run the true ones in the sandbox: a hook may run any file that an agent wrote."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from agent_queue.git import discovery, local_tools, scratch_repository
from agent_queue.git.local_tools import STAND_INS, TRUE_HOOKS
from agent_queue.service.confinement import cell, diagnosis
from agent_queue.service.confinement.cell import Confinement
from agent_queue.system import environment, files

_ON_MESSAGES = ("prepare-commit-msg", "commit-msg")
_NAMES = ("pre-commit", "pre-merge-commit", *_ON_MESSAGES, "post-commit", "post-checkout", "post-rewrite", "pre-push")
_TERMS = "terms.json"


def install(git_dir: Path, terms: Confinement) -> None:
    folder = files.private_folder(git_dir / STAND_INS)
    files.write_record(folder / _TERMS, terms)
    start = shlex.join([sys.executable, "-I", "-m", "agent_queue.service.confinement.hooks"])
    for name in _NAMES:
        hook = f'"${TRUE_HOOKS}/{name}"'
        script = f'#!/bin/sh\n[ -x {hook} ] || exit 0\nexec {start} {hook} "$@"\n'
        files.write_whole(folder / name, os.fsencode(script), durable=False, mode=0o700)


def _run(hook: Path, arguments: list[str]) -> int:
    top = Path.cwd()
    git_dir = discovery.require_checkout(top).git_dir
    terms = files.read_record(git_dir / STAND_INS / _TERMS, Confinement)
    assert terms is not None
    stdin = sys.stdin.buffer.read() if hook.name in ("pre-push", "post-rewrite") else b""
    index = top / os.environ.get("GIT_INDEX_FILE", git_dir / "index")
    env = environment.for_user_command(environment.FORGE_TOKENS, GIT_LFS_SKIP_PUSH="1") | local_tools.environment_of(
        top
    )
    with cell.opened(terms) as opened, scratch_repository.swapped_in(top, index, opened.temporary / "git") as scratch:
        given = list(arguments)
        if hook.name in _ON_MESSAGES:
            given[0] = str(shutil.copy(arguments[0], opened.temporary / "COMMIT_EDITMSG"))
        # Through a shell, as git does for a script without a first line.
        argv, env = opened.command(["sh", "-c", '"$0" "$@"', str(hook), *given], env)
        ended = subprocess.run(
            argv, env=env | {"GIT_DIR": str(scratch)}, input=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if hook.name in _ON_MESSAGES and not os.path.islink(given[0]):
            shutil.copyfile(given[0], arguments[0])
    said = ended.stdout.decode(errors="replace")
    print(said, diagnosis.note(terms, said) if ended.returncode else "", sep="", end="", file=sys.stderr)
    if ended.returncode == 0 and hook.name == "pre-push" and _uploads_large_files(hook):
        return subprocess.run(["git", "lfs", "pre-push", *arguments], input=stdin).returncode
    return ended.returncode


def _uploads_large_files(hook: Path) -> bool:
    """That needs the user's credentials, and runs no file of the project, so it is done outside."""
    scripts = (hook, hook.parents[1] / hook.name)  # husky keeps the user's script one folder up
    return any(b"lfs pre-push" in script.read_bytes() for script in scripts if script.is_file())


if __name__ == "__main__":
    sys.exit(_run(Path(sys.argv[1]), sys.argv[2:]))
