"""One sandboxed command: its private temporary folder, its environment and what it may reach."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from agent_queue.core.confinement import allowances, places
from agent_queue.git import submodule_links
from agent_queue.lanes import line
from agent_queue.sandbox.access import Access, is_within
from agent_queue.sandbox.wrapping import wrapped
from agent_queue.service.confinement import dotfiles, pnpm
from agent_queue.service.confinement.dotfiles import real, with_link_targets
from agent_queue.system import files, platform

PRIVATE_TEMP = Path("/tmp/aq-")  # how each command's temporary folder begins


class Confinement(Struct, frozen=True):
    """This is the sandbox policy for the commands of one worktree."""

    worktree: str
    guarded: tuple[str, ...]  # no cache is writable if it holds one of these
    hidden: tuple[str, ...] = ()  # beside the dotfiles and the usual credentials
    writable: tuple[str, ...] = ()  # a closing slash has a missing folder made
    readable: tuple[str, ...] = ()
    lock_parents: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    own_login: str = ""
    only_reads: bool = False  # whether even its worktree is read-only
    checkout: tuple[str, ...] = ()  # with its git folder: readable even below a dot-folder
    # The settings of git and of the agent's CLI are readable, except for the credentials in them.
    settings: tuple[str, ...] = ()


class SandboxedCommand:
    """Applies a policy to one command, which has the folder `temporary` to itself."""

    def __init__(self, terms: Confinement, temporary: Path) -> None:
        self.terms = terms
        self.temporary = temporary

    def command(
        self, argv: Sequence[str], env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        """Return the arguments and the variables that run this command inside the sandbox."""
        env = {**env, **pnpm.variables(env, Path(self.terms.worktree))}
        return wrapped(argv, self.access(env, argv[0])), self._environment(env)

    def access(self, env: Mapping[str, str], program: str = "") -> Access:
        """Return which real paths the program may write, may only read, and may not see."""
        policy = self.terms
        writable = self._writable(env)

        # The closed places stay hidden even if a toolchain is inside one.
        credentials = real(with_link_targets(places.credentials(env)))
        closed = real(policy.hidden)
        closed += [path for path in credentials if not self._holds_ours(path)]

        # A link in a writable place may be an agent's, so it opens nothing.
        shown = real([policy.worktree, *with_link_targets(policy.readable)])
        reachable = [*writable, *shown]
        private = [path for path in dotfiles.hidden(env) if not is_within(path, reachable)]

        needed = dotfiles.needed(env, program, real([policy.worktree, *writable]))
        needed += real([*policy.checkout, *with_link_targets(policy.settings)])
        readable = list(shown)
        for path in needed:
            if is_within(path, private) and not is_within(path, closed):
                readable.append(path)
        readable = list(dict.fromkeys(readable))

        allowed = {*readable, *writable}
        hidden = [path for path in dict.fromkeys([*closed, *private]) if path not in allowed]
        lanes = real([files.private_folder(line.default_folder())])
        # Editors and SSH agents keep their sockets in these, so only the files are opened.
        shared = [path for path in platform.user_temporary_folders() if not self._holds_ours(path)]
        return Access(writable, hidden, readable, lanes, real(policy.lock_parents), shared)

    def _writable(self, env: Mapping[str, str]) -> list[str]:
        """Return the real paths that the command may write, and make the folders that it lacks."""
        policy = self.terms
        own = [] if policy.only_reads else [policy.worktree]
        caches = self._caches(env)
        sockets = self._allowed_sockets(env)
        writable = real([*own, self.temporary, *caches, *policy.writable, *sockets])

        for place in policy.writable:
            _make(place, files_too=False)
        return writable

    def _caches(self, env: Mapping[str, str]) -> list[str]:
        """Return the tools' caches that are safe to write, and make those that are missing."""

        def which(name: str) -> str | None:
            return shutil.which(name, path=env.get("PATH"))

        known = (*places.caches(env, which, platform.is_macos()), *pnpm.stores(env))
        caches = [cache for cache in known if not self._holds_ours(cache)]
        for cache in caches:
            _make(cache, files_too=True)
        return caches

    def _holds_ours(self, place: str) -> bool:
        """Return whether the place holds a guarded one. A variable or link may name any folder."""
        return any(is_within(path, real([place])) for path in real(self.terms.guarded))

    def _allowed_sockets(self, env: Mapping[str, str]) -> list[str]:
        """Return the Unix sockets that the allowed variables name."""
        values = (env.get(name, "").removeprefix("unix://") for name in self.terms.variables)
        return [value for value in values if value.startswith("/") and Path(value).is_socket()]

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables without the withheld ones, and with a private temporary folder."""
        withheld = allowances.withheld(env, self.terms.variables, self.terms.own_login)
        kept = {name: value for name, value in env.items() if name not in withheld}
        temporary = str(self.temporary)

        # A Gradle daemon keeps the sandbox that it began in. So ours could serve no other worktree,
        # and the user's can serve none.
        gradle = f"-Dorg.gradle.daemon=false -Dorg.gradle.daemon.registry.base={temporary}/gradle"
        additions = {"GRADLE_OPTS": gradle, "JAVA_TOOL_OPTIONS": f"-Djava.io.tmpdir={temporary}"}
        for name, addition in additions.items():
            kept[name] = f"{kept.get(name, '')} {addition}".strip()

        return kept | {
            "AGENT_QUEUE_SANDBOX": "1",
            "TMPPREFIX": f"{temporary}/zsh",
            "XDG_RUNTIME_DIR": temporary,
            "TMPDIR": temporary,
            "TMP": temporary,
            "TEMP": temporary,
        }


@contextmanager
def opened(policy: Confinement) -> Iterator[SandboxedCommand]:
    """Yield the sandbox for one command, and delete its temporary folder afterwards."""
    # It is not in the user's TMPDIR, which on macOS leaves no room for the name of a socket.
    temporary = TemporaryDirectory(
        prefix=PRIVATE_TEMP.name, dir=PRIVATE_TEMP.parent, ignore_cleanup_errors=True
    )
    with temporary as name, submodule_links.preserved(Path(policy.worktree)):
        yield SandboxedCommand(policy, Path(name).resolve())


def _make(place: str, files_too: bool) -> None:
    """Make a missing place, since a sandbox rule can name only what exists.

    A closing slash marks a folder. Anything else is a file, and is made only with `files_too`.
    """
    with suppress(OSError):
        if place.endswith("/"):
            os.makedirs(place, exist_ok=True)
        elif files_too and not os.path.lexists(place):
            Path(place).parent.mkdir(parents=True, exist_ok=True)
            Path(place).touch()
