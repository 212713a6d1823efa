"""This module finds out which of our changes a pull request still holds after people's edits."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from agent_queue.core.forge import pulls, survival
from agent_queue.core.gate.findings import Edit
from agent_queue.core.model.pull_request import Proposal, PullRequest
from agent_queue.core.model.task import Task
from agent_queue.git import changes, objects
from agent_queue.service.gate.concurrent_work import edits_of
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import ticks


class Contents:
    """This is a pull request as of its commit `head`."""

    def __init__(self, project: Project, pull: PullRequest, head: str) -> None:
        self.project = project
        self.git = project.repository.git
        self.head = head
        self.pull = pull

    def span_of(self, part: Proposal) -> tuple[str, str] | None:
        """Return the base and the last commit of a change, or None if this clone never saw it."""
        if not (part.commit and self.git.commit_of(part.commit)):
            return None
        return part.base or self.git("rev-parse", f"{part.commit}^"), part.commit

    def has_commits(self, base: str, commit: str) -> bool:
        """Return whether the history has `base..commit`, even if rebased or squashed."""
        if self.git.contains(self.head, commit):
            return True
        if "+" not in self.git("cherry", self.head, commit, base):  # Each commit has an equivalent.
            return True
        return not self.project.repository.has_changes_for(self.head, commit)

    def lacks(self, base: str, commit: str) -> bool:
        """Return whether people have taken out most of a change, by a commit or a force push."""
        arrival = commit
        if not self.has_commits(base, commit):
            # A rebase may have altered it, and what came after its copy is judged as usual.
            arrival = self._copy_of(commit) or self.head
            if not self._has_lost(base, commit, self.head):
                return False
            if self._has_lost(base, commit, arrival):
                return True

        # What later tasks have changed is their business, but a repair acts for a reviewer.
        excused = self._commits_of_tasks
        if commit not in self._commits_of_repairs:
            excused = excused - self._commits_of_repairs
        later = self.git("rev-list", "--first-parent", f"{arrival}..{self.head}").split()
        by_people: set[str] = set()
        rewritten: set[str] = set()
        for each in set(later) - excused:
            for path, adds_lines in self._changed_by_hand(each):
                by_people.add(path)
                if adds_lines:
                    rewritten.add(path)
        if not by_people:
            return False

        since = self._texts_between(commit, self.head)
        merged = {path: text for path, text in since.items() if path in by_people}
        return survival.is_taken_out(self._work(base, commit), merged, rewritten)

    def has_undone(self, task: Task, commit: str, lists_at: str) -> bool:
        """Return whether the task is unticked in the commit `lists_at`, or else was reverted.

        That is how a reviewer drops one task of many.
        """
        if task.source and task.id in self.pull.ticked:
            name = task.source.file
            entry = objects.entries(self.git, lists_at, [name]).get(name)
            text = objects.read_text(self.git, name, entry.blob).content if entry else ""
            ticked, _ = ticks.tick_text(self.project.store.read(), text, name, [task])
            return ticked != text
        is_revert = f"--grep=This reverts commit {commit}"
        return bool(self.git("rev-list", "-1", is_revert, f"{commit}..{self.head}"))

    @cached_property
    def _commits_of_tasks(self) -> set[str]:
        return self._commits_of(pulls.tasks_of(self.project.store.read(), self.pull))

    @cached_property
    def _commits_of_repairs(self) -> set[str]:
        tasks = pulls.tasks_of(self.project.store.read(), self.pull)
        return self._commits_of(task for task in tasks if task.id in self.pull.repairs)

    def _commits_of(self, tasks: Iterable[Task]) -> set[str]:
        spans = (self.span_of(task.proposal) for task in tasks if task.proposal)
        ranges = (f"{base}..{commit}" for base, commit in filter(None, spans))
        return {commit for each in ranges for commit in self.git("rev-list", each).split()}

    def _copy_of(self, commit: str) -> str | None:
        """Return the commit that a rebase has made of this one, by its author, date and subject."""
        flags = ("rev-list", "--no-commit-header", "--format=%H %at %ae %s")
        _, _, identity = self.git(*flags, "-1", commit).partition(" ")
        for line in self.git(*flags, f"{commit}..{self.head}").splitlines():
            copy, _, other = line.partition(" ")
            if other == identity:
                return copy
        return None

    def _has_lost(self, base: str, commit: str, later: str) -> bool:
        """Return whether most of the change's lines are missing from the later commit."""
        texts = self._texts_between(commit, later)
        return survival.is_taken_out(self._work(base, commit), texts, rewritten=())

    def _changed_by_hand(self, commit: str) -> Iterator[tuple[str, bool]]:
        """Yield each file that a commit's author changed, and whether they added lines to it.

        Of a merge, that is only how it differs from what git would have made of it.
        """
        flags = ("--remerge-diff", "--no-renames", "--no-show-signature", "--format=")
        for count in changes.line_counts(self.git, "show", *flags, commit):
            yield count.path, count.added != 0

    def _work(self, base: str, commit: str) -> list[Edit]:
        """Return the change's edits, without its ticks."""
        lists = self.project.store.read().ledger.task_files
        edits = edits_of(self.git, changes.between(self.git, base, commit))
        return [edit for edit in edits if edit.path not in lists]

    def _texts_between(self, commit: str, later: str) -> dict[str, str | None]:
        """Return the later text of each file that has changed since the commit."""
        since = edits_of(self.git, changes.between(self.git, commit, later))
        return {edit.path: edit.after for edit in since}
