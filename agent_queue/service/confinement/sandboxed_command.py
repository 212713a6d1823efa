"""One confined command: its private temporary folder, its environment and what it may reach."""

import os
import shutil
import sys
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
from agent_queue.system import files

PRIVATE_TEMP = Path("/tmp/aq-")  # how each command's temporary folder begins


class Confinement(Struct, frozen=True):
    """The terms for the commands of one worktree."""

    worktree: str
    guarded: tuple[str, ...]  # no cache is writable if it holds one of these
    hidden: tuple[str, ...] = ()  # beside the dotfiles and the usual credentials
    writable: tuple[str, ...] = ()  # a closing slash has a missing folder made
    readable: tuple[str, ...] = ()
    lock_parents: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    own_login: str = ""
    only_reads: bool = False  # its worktree
    checkout: tuple[str, ...] = ()  # with its git folder: readable even below a dot-folder
    settings: tuple[
        str, ...
    ] = ()  # of git and of its CLI: readable, but for the credentials in them


class SandboxedCommand:
    def __init__(self, terms: Confinement, temporary: Path) -> None:
        self.terms = terms
        self.temporary = temporary

    def command(
        self, argv: Sequence[str], env: Mapping[str, str]
    ) -> tuple[list[str], dict[str, str]]:
        env = {**env, **pnpm.variables(env, Path(self.terms.worktree))}
        return wrapped(argv, self.access(env, argv[0])), self._environment(env)

    def access(self, env: Mapping[str, str], program: str = "") -> Access:
        terms = self.terms
        own = [] if terms.only_reads else [terms.worktree]
        writable = real(
            [*own, self.temporary, *self._caches(env), *terms.writable, *self._allowed_sockets(env)]
        )
        for place in terms.writable:
            _make(place, files_too=False)
        credentials = real(with_link_targets(places.credentials(env)))
        closed = [
            *real(terms.hidden),
            *(path for path in credentials if not self._holds_ours(path)),
        ]
        # A link in a writable place may be an agent's, so it opens nothing.
        shown = real([terms.worktree, *with_link_targets(terms.readable)])
        private = [
            path for path in dotfiles.hidden(env) if not is_within(path, [*writable, *shown])
        ]
        needed = dotfiles.needed(env, program, real([terms.worktree, *writable]))
        needed += real([*terms.checkout, *with_link_targets(terms.settings)])
        needed = [
            path for path in needed if is_within(path, private) and not is_within(path, closed)
        ]
        readable = list(dict.fromkeys([*shown, *needed]))
        hidden = [
            path
            for path in dict.fromkeys([*closed, *private])
            if path not in (*readable, *writable)
        ]
        lanes = real([files.private_folder(line.default_folder())])
        return Access(writable, hidden, readable, lanes, real(terms.lock_parents))

    def _caches(self, env: Mapping[str, str]) -> list[str]:
        caches = places.caches(
            env, lambda name: shutil.which(name, path=env.get("PATH")), sys.platform == "darwin"
        )
        caches = [cache for cache in (*caches, *pnpm.stores(env)) if not self._holds_ours(cache)]
        for cache in caches:
            _make(cache, files_too=True)
        return caches

    def _holds_ours(self, place: str) -> bool:
        """A variable or a link may name any folder."""
        return any(is_within(path, real([place])) for path in real(self.terms.guarded))

    def _allowed_sockets(self, env: Mapping[str, str]) -> list[str]:
        values = (env.get(name, "").removeprefix("unix://") for name in self.terms.variables)
        return [value for value in values if value.startswith("/") and Path(value).is_socket()]

    def _environment(self, env: Mapping[str, str]) -> dict[str, str]:
        withheld = allowances.withheld(env, self.terms.variables, self.terms.own_login)
        kept = {name: value for name, value in env.items() if name not in withheld}
        temporary = str(self.temporary)
        # A daemon keeps the sandbox that it began in, so it can serve no other worktree, and the user's serves none.
        gradle = f"-Dorg.gradle.daemon=false -Dorg.gradle.daemon.registry.base={temporary}/gradle"
        additions = {"GRADLE_OPTS": gradle, "JAVA_TOOL_OPTIONS": f"-Djava.io.tmpdir={temporary}"}
        for name, addition in additions.items():
            kept[name] = f"{kept.get(name, '')} {addition}".strip()
        own = {
            "AGENT_QUEUE_SANDBOX": "1",
            "TMPPREFIX": f"{temporary}/zsh",
            "XDG_RUNTIME_DIR": temporary,
        }
        return kept | own | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temporary)


@contextmanager
def opened(terms: Confinement) -> Iterator[SandboxedCommand]:
    top = Path(terms.worktree)
    # Not in the user's TMPDIR: on macOS that leaves no room for the name of a socket.
    temporary = TemporaryDirectory(
        prefix=PRIVATE_TEMP.name, dir=PRIVATE_TEMP.parent, ignore_cleanup_errors=True
    )
    with temporary as name, submodule_links.preserved(top):
        yield SandboxedCommand(terms, Path(name).resolve())


def _make(place: str, files_too: bool) -> None:
    """A rule can name only what exists."""
    with suppress(OSError):
        if place.endswith("/"):
            os.makedirs(place, exist_ok=True)
        elif files_too and not os.path.lexists(place):
            Path(place).touch()
