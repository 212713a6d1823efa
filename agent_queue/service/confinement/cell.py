"""One confined command: its private temporary folder, its environment and what it may reach."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from agent_queue.core.confinement import allowances, places
from agent_queue.git import submodule_links
from agent_queue.lanes import line
from agent_queue.sandbox.access import Access, is_within
from agent_queue.sandbox.wrapping import wrapped
from agent_queue.system import files

PRIVATE_TEMP = Path("/tmp/aq-")  # how each command's temporary folder begins


class Confinement(Struct, frozen=True):
    """The terms for the commands of one worktree."""

    worktree: str
    guarded: tuple[str, ...]  # no cache is writable if it holds one of these
    hidden: tuple[str, ...] = ()  # beside the usual credentials
    writable: tuple[str, ...] = ()  # a closing slash has a missing folder made
    readable: tuple[str, ...] = ()
    lock_parents: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    own_login: str = ""
    only_reads: bool = False  # its worktree


class Cell:
    def __init__(self, terms: Confinement, temporary: Path) -> None:
        self.terms = terms
        self.temporary = temporary

    def command(self, argv: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        return wrapped(argv, self.access(env)), self._environment(env)

    def access(self, env: Mapping[str, str]) -> Access:
        terms = self.terms
        caches = places.caches(env, lambda name: shutil.which(name, path=env.get("PATH")), sys.platform == "darwin")
        caches = [cache for cache in caches if not self._holds_ours(cache)]
        for place in (*caches, *terms.writable):
            _make(place, files_too=place in caches)
        own = [] if terms.only_reads else [terms.worktree]
        writable = _real([*own, self.temporary, *caches, *terms.writable, *self._allowed_sockets(env)])
        readable = _real([terms.worktree, *terms.readable])
        credentials = _real(_with_link_targets(places.credentials(env)))
        hidden = [*_real(terms.hidden), *(path for path in credentials if not self._holds_ours(path))]
        shown = _real(_with_link_targets([*terms.readable, *terms.writable]))
        hidden = [path for path in hidden if path not in shown]
        lanes = _real([files.private_folder(line.default_folder())])
        return Access(writable, hidden, readable, lanes, _real(terms.lock_parents))

    def _holds_ours(self, place: str) -> bool:
        """A variable or a link may name any folder."""
        return any(is_within(path, _real([place])) for path in _real(self.terms.guarded))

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
        own = {"AGENT_QUEUE_SANDBOX": "1", "TMPPREFIX": f"{temporary}/zsh", "XDG_RUNTIME_DIR": temporary}
        return kept | own | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temporary)


@contextmanager
def opened(terms: Confinement) -> Iterator[Cell]:
    top = Path(terms.worktree)
    # Not in the user's TMPDIR: on macOS that leaves no room for the name of a socket.
    temporary = TemporaryDirectory(prefix=PRIVATE_TEMP.name, dir=PRIVATE_TEMP.parent, ignore_cleanup_errors=True)
    with temporary as name, submodule_links.preserved(top):
        yield Cell(terms, Path(name).resolve())


def _real(paths: Iterable[str | Path]) -> list[str]:
    return list(dict.fromkeys(map(os.path.realpath, paths)))


def _with_link_targets(paths: Iterable[str]) -> Iterator[str]:
    """Keys are often kept elsewhere, and linked into their folder."""
    for path in paths:
        yield path
        with suppress(OSError):
            yield from (entry.path for entry in os.scandir(path) if entry.is_symlink())


def _make(place: str, files_too: bool) -> None:
    """A rule can name only what exists."""
    with suppress(OSError):
        if place.endswith("/"):
            os.makedirs(place, exist_ok=True)
        elif files_too and not os.path.lexists(place):
            Path(place).touch()
