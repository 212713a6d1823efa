"""The program that a hook's stand-in starts.

It runs the real hook in a private repository, and in the sandbox if there is one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from agent_queue.git import configuration, local_tools, private_repository, private_work
from agent_queue.git.worktree import Worktree
from agent_queue.service.confinement import diagnosis, sandboxed_command
from agent_queue.service.confinement.sandboxed_command import Confinement
from agent_queue.system import environment, files, processes

_HIDDEN = (
    "GIT_CONFIG_PARAMETERS",  # It has the flags of our own git, which keep hooks away.
    "GIT_CEILING_DIRECTORIES",
    local_tools.HOOKS_IN_USE,
    *environment.FORGE_TOKENS,
)
_HOOKS_WITH_INPUT = ("pre-push", "post-rewrite")


def main(name: str, arguments: list[str]) -> int:
    """Run the user's commands for the hook of this name, and return the hook's exit code."""
    tree = Worktree(Path.cwd())
    index = os.environ.get("GIT_INDEX_FILE")  # `git commit --only` stages in a file of its own.
    own_index = tree.path / index if index else None
    stdin = sys.stdin.buffer.read() if name in _HOOKS_WITH_INPUT else b""
    settings = configuration.read(tree.git)
    commands = local_tools.hook_commands(tree.path, name, settings)
    message_file = Path(arguments[0]) if name in local_tools.MESSAGE_HOOKS else None

    given = list(arguments)
    code = 0
    try:
        private = private_repository.lend(tree.path, "hook", own_index)
        if message_file:  # The hook edits a copy, since it cannot reach the real git folder.
            given[0] = str(shutil.copy(message_file, private / "COMMIT_EDITMSG"))

        for command in commands:
            code = _run(tree, ["sh", "-c", f'{command} "$@"', name, *given], stdin)
            if code != 0:
                break

        if message_file and not os.path.islink(given[0]):
            shutil.copyfile(given[0], message_file)
    finally:
        private_work.bring_over(tree, own_index, has_passed=code == 0)
        private_repository.end(tree.path)

    if code != 0 or name != "pre-push":
        return code
    if _uploads_large_files(local_tools.hooks_folder(tree.path, settings) / name):
        return subprocess.run(["git", "lfs", "pre-push", *arguments], input=stdin).returncode
    return 0


def _run(tree: Worktree, argv: list[str], stdin: bytes) -> int:
    """Run one command of a hook, in the worktree's sandbox if it has one, and return its code."""
    env = environment.for_user_command(_HIDDEN, GIT_LFS_SKIP_PUSH="1")
    env |= local_tools.environment_of(tree.path)
    policy = files.read_record(tree.git_dir / local_tools.SANDBOX_TERMS, Confinement)
    if policy is None:
        env |= private_repository.variables(tree.path / ".git")
        return _run_to_its_end(argv, env, stdin, None)

    with sandboxed_command.opened(policy) as sandbox, TemporaryFile() as output:
        argv, env = sandbox.command(argv, env)
        code = _run_to_its_end(argv, env, stdin, output)
        output.seek(0)
        said = output.read().decode(errors="replace")

    if code != 0:
        said += diagnosis.note(policy, said)
    print(said, end="", file=sys.stderr)
    return code


def _run_to_its_end(
    argv: list[str], env: dict[str, str], stdin: bytes, output: IO[bytes] | None
) -> int:
    """Run the command, end what it leaves running, and return its exit code.

    A process that was left would find the user's repository once the private one is gone.
    """
    child, job = processes.start(
        argv, env, None, stdin=subprocess.PIPE, stdout=output, stderr=output
    )
    child.communicate(stdin)
    job.end()
    return child.returncode


def _uploads_large_files(hook: Path) -> bool:
    """Return whether the hook calls Git LFS, whose upload we run ourselves outside the sandbox.

    The upload needs the user's credentials and the checkout's store, and runs no project file.
    """
    scripts = (hook, hook.parents[1] / hook.name)  # Husky keeps the user's script one folder up.
    return any(b"lfs pre-push" in script.read_bytes() for script in scripts if script.is_file())


if __name__ == "__main__":
    exit_code = main(sys.argv[1], sys.argv[2:])
    if exit_code < 0:  # Git must see that the hook was killed, which is no refusal.
        os.kill(os.getpid(), -exit_code)
    sys.exit(exit_code)
