"""Chooses how each file of an agent's work is merged with the target."""

import sys

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.conflicts import changelogs, entries, imports
from agent_queue.core.conflicts.declarations import is_manifest
from agent_queue.core.conflicts.lock_files import is_lock_file
from agent_queue.core.model.landing import Route
from agent_queue.core.queue import Queue
from agent_queue.core.scheduling.file_overlap import covers
from agent_queue.core.tasks.paths import normal_path
from agent_queue.git.three_way import Resolver
from agent_queue.service.merging.dependency_merge import DependencyMerge
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists.list_merge import list_resolver


def work_resolver(
    project: Project,
    queue: Queue,
    route: Route,
    keep_their_ticks: bool = True,
    is_for_agent: bool = False,
    cancelled: IsCancelled = never,
) -> Resolver:
    """Return a conflict resolver for agents' work.

    It merges the task lists and the dependencies. It also keeps what both sides added to a
    changelog or other shared file, and their new imports. For an agent that is to repair the work,
    it settles the dependencies even where other files conflict.
    """
    repository = project.repository
    lists = list_resolver(repository, queue, keep_their_ticks)
    shared = [normal_path(pattern) for pattern in project.settings.shared_files]

    def merge(path: str, base: str, ours: str, theirs: str) -> str | None:
        if path in lists.paths:
            return lists.merge(path, base, ours, theirs)

        size = entries.marker_size(base, ours, theirs)
        marked = repository.mark_conflicts(base, ours, theirs, size)
        if marked is None:
            return None
        merged = imports.with_both(path, marked, size, sys.stdlib_module_names)
        if merged is None and is_shared(path):
            return entries.with_both(path, marked, size)
        return merged

    def is_shared(path: str) -> bool:
        return changelogs.is_changelog(path) or any(covers(pattern, path) for pattern in shared)

    def takes_too(path: str) -> bool:
        if is_manifest(path) or is_lock_file(path):
            return False
        return is_shared(path) or imports.is_source(path)

    def merge_lines(path: str, base: str, ours: str, theirs: str) -> str | None:
        merged = repository.merge_text(base, ours, theirs)
        if merged is None and is_shared(path):
            return merge(path, base, ours, theirs)
        return merged

    dependencies = DependencyMerge(project, route, merge_lines, is_for_agent, cancelled)
    return Resolver(lists.paths, merge, takes_too, dependencies.revise)
