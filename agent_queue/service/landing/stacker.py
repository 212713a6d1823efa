"""Stacks branches on the target. The same branches on the same base give the very same commits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from agent_queue.core.model.landing import Landing, Route
from agent_queue.git.candidate import Builder
from agent_queue.git.marker import Marker
from agent_queue.git.worktree import Worktree
from agent_queue.service.confinement import confining
from agent_queue.service.landing import candidates
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees import validation
from agent_queue.system.locks import waited_for

WORKTREE = "stack"


class Stacker:
    """Builds candidates in a worktree of its own, which it keeps locked until it is closed."""

    def __init__(self, project: Project, route: Route, tip: str) -> None:
        self.project = project
        self._lock = waited_for(project.worktrees.lock(WORKTREE))
        path = project.worktrees.path(WORKTREE)
        self.tree = Worktree(project.repository.ensure_worktree(path, tip, Marker(project.name)))
        confining.prepare(project, self.tree, route.confined)
        self._built: dict[tuple[str, int], Stacked] = {}
        self._bases: set[str | None] = {None}
        self._place_for_hooks = partial(validation.place_for_hooks, project, route=route)
        self._builder: Builder | None = None
        self.move_to(tip)

    def move_to(self, tip: str) -> None:
        """Build on this tip from now on, and forget the candidates of closed landings."""
        self._tip = tip
        self._bases.add(tip)
        self._builder = None
        is_open = {landing.id for landing in self.project.store.read().open_landings()}
        self._built = {key: each for key, each in self._built.items() if each.landing.id in is_open}

    def is_known_base(self, commit: str | None) -> bool:
        """Return whether the tip holds the commit on which a branch began. None counts as held."""
        if commit and commit not in self._bases and self.tree.git.contains(self._tip, commit):
            self._bases.add(commit)
        return commit in self._bases

    def on(self, below: Sequence[Stacked], landing: Landing) -> Stacked:
        """Return the branch as it stands on those below it, or raise Conflict."""
        base = below[-1].candidate.commit if below else self._tip
        if (base, landing.id) not in self._built:
            if self._builder is None:
                self.tree.reset(self._tip)  # for its attributes and merge drivers
                self._builder = Builder(self.tree, self._place_for_hooks)
            queue = self.project.store.read()
            candidate = candidates.build(self.project, queue, self._builder, base, landing, below)
            self._built[base, landing.id] = Stacked(landing, candidate)
        return self._built[base, landing.id]

    @contextmanager
    def place_for_pushing(self, commit: str) -> Iterator[Worktree]:
        """Yield the worktree from which to push the commit.

        A pre-push hook judges the files around it, and may need the project's tools.
        """
        if not self.tree.has_hook("pre-push"):
            yield self.tree
            return
        with self._place_for_hooks(commit) as tree:
            yield tree

    def close(self) -> None:
        self._lock.close()
