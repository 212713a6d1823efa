"""This module reads back from the target what a pull request that has ended brought there."""

import logging
from collections.abc import Iterator
from functools import cached_property

from agent_queue.core.forge import endings, pulls, survival
from agent_queue.core.forge.endings import Arrived, Undone
from agent_queue.core.gate.findings import Edit
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.text import digest
from agent_queue.git import changes, objects
from agent_queue.service import transaction
from agent_queue.service.forge import pull_branches
from agent_queue.service.gate.concurrent_work import edits_of
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.tasklists import ticks
from agent_queue.service.worktrees import checkout

log = logging.getLogger(__name__)

MAX_LATE_COMMITS = 50


class Settlement:
    """This works out and records what became of each task in a pull request that has ended."""

    def __init__(self, project: Project, pull: PullRequest) -> None:
        assert pull.opened and project.remote
        self.project = project
        self.pull = pull
        self.repository = project.repository
        self.git = project.repository.git
        self.route = routes.through_our_remote(project, pull.route)
        self.head = self.repository.pull_request_head(project.remote.name, pull.opened.number)
        self.tip = pull_branches.find_tip(project, self.route)
        self.tasks = endings.with_commits(project.store.read(), pull)

    def merged(self, commit: str) -> None:
        """Record the merge, and bring the checkout and the task lists on disk up to date."""
        project = self.project
        branch = self.pull.branch
        assert self.tip is not None

        included = self._last_included(commit)
        fates = {task.id: self._fate(task, included, commit) for task in self.tasks}
        undone = [task_id for task_id, fate in fates.items() if isinstance(fate, Undone)]
        with checkout.turn(project):
            checkout.note_due(project, self.route)
            project.store.update(lambda queue: endings.record_merge(queue, branch, commit, fates))
            self._log_merge(commit, fates)
            if note := checkout.follow(project, self.route.target, self.tip):
                project.notify_once(note)
            ticks.after_landing(project, self.route.target, (*self.pull.reverts, *undone))

        self._report_mismatch(commit)
        self.repository.forget_tip(pulls.to_branch(self.route, self.pull))

    def closed(self, why: str = "was closed without being merged") -> None:
        """Record that the pull request ended unmerged, and keep each task's work on a branch."""
        fates = {task.id: self._kept(task, *self._whole_span(task)) for task in self.tasks}
        transaction.decide(self.project, endings.record_closing, self.pull.branch, why, fates)
        log.info("%s %s. The work of %d tasks is kept", self.pull.url, why, len(fates))

    def _log_merge(self, commit: str, fates: endings.Fates) -> None:
        """Log the merge, and the tasks whose work it did not bring to the target."""
        log.info("%s was merged as %s", self.pull.url, commit)
        for task_id, fate in fates.items():
            if isinstance(fate, Undone):
                log.info("Task %d has not landed, since someone undid it before the merge", task_id)
            elif isinstance(fate, Work):
                log.info("Task %d has not landed, since the merge does not hold its work", task_id)

    def _last_included(self, merge_commit: str) -> str:
        """Return the newest commit of the pull request that the merge holds.

        The pull request's head may have moved on while the forge was merging an earlier one.
        """
        content = self.git("rev-parse", f"{merge_commit}^{{tree}}")
        newest = self.git("rev-list", "--first-parent", f"-{MAX_LATE_COMMITS}", self.head)
        for commit in newest.split():
            # As a squash or a merge would make it, or as nothing new to what a rebase made.
            for base in (f"{merge_commit}^", merge_commit):
                if self.git.attempt("merge-tree", "--write-tree", base, commit).out == content:
                    return commit
        return self.head

    def _fate(self, task: Task, included: str, merge_commit: str) -> Arrived | Undone | Work:
        """Return whether the task's work arrived, was undone, or missed the merge and is kept."""
        base, commit = self._span(task)
        is_list = self.pull.kind == "list"
        if self._holds(included, base, commit):
            is_gone = self._was_taken_out(task, included, merge_commit)
        elif self._is_still_on_branch(commit):
            if not is_list:
                base = self.git("merge-base", included, commit)
            return replace(self._kept(task, base, commit), finished_head=commit)
        else:
            is_gone = self._was_dropped(task, included, merge_commit)
        if is_gone or self._was_undone(task, commit, included, merge_commit):
            return Undone(self._kept(task, base, commit))

        if is_list:
            if self.git.contains(merge_commit, commit):
                return Arrived(commit, None)
            return Arrived(merge_commit, None)
        if included != merge_commit:
            # The change is the whole pull request, without what it took in from the target.
            base = self.git("merge-base", included, f"{merge_commit}^")
        return Arrived(merge_commit, (base, included))

    def _was_undone(self, task: Task, commit: str, included: str, merge_commit: str) -> bool:
        """Return whether the task was unticked, or else reverted, before the merge.

        That is how a reviewer drops one task of many.
        """
        if task.source and task.id in self.pull.ticked:
            name = task.source.file
            entry = objects.entries(self.git, merge_commit, [name]).get(name)
            text = objects.read_text(self.git, name, entry.blob).content if entry else ""
            ticked, _ = ticks.tick_text(self.project.store.read(), text, name, [task])
            return ticked != text
        is_revert = f"--grep=This reverts commit {commit}"
        return bool(self.git("rev-list", "-1", is_revert, f"{commit}..{included}"))

    @cached_property
    def _commits_of_tasks(self) -> set[str]:
        spans = (f"{base}..{commit}" for base, commit in map(self._span, self.tasks))
        return {commit for span in spans for commit in self.git("rev-list", span).split()}

    def _is_still_on_branch(self, commit: str) -> bool:
        """Return whether a commit that the merge lacks came late, and was not dropped by anyone."""
        if self.git.contains(self.head, commit):
            return True
        tip = pull_branches.find_tip(self.project, pulls.to_branch(self.route, self.pull))
        return tip is not None and self.git.contains(tip, commit)

    def _was_dropped(self, task: Task, included: str, merge_commit: str) -> bool:
        """Return whether a force push, which replaced the task's commit, left its work out."""
        merged = self._texts_since(task, included)
        return survival.is_taken_out(self._work(task, merge_commit), merged, rewritten=())

    def _was_taken_out(self, task: Task, included: str, merge_commit: str) -> bool:
        """Return whether people's commits on the branch have removed most of the task's work."""
        _, commit = self._span(task)
        later = self.git("rev-list", "--first-parent", f"{commit}..{included}").split()

        # What only later tasks have changed is their business.
        by_people: set[str] = set()
        rewritten: set[str] = set()
        for each in set(later) - self._commits_of_tasks:
            for path, adds_lines in self._changed_by_hand(each):
                by_people.add(path)
                if adds_lines:
                    rewritten.add(path)
        if not by_people:
            return False

        since = self._texts_since(task, included)
        merged = {path: text for path, text in since.items() if path in by_people}
        return survival.is_taken_out(self._work(task, merge_commit), merged, rewritten)

    def _changed_by_hand(self, commit: str) -> Iterator[tuple[str, bool]]:
        """Yield each file that a commit's author changed, and whether they added lines to it.

        Of a merge, that is only how it differs from what git would have made of it.
        """
        flags = ("--remerge-diff", "--no-renames", "--no-show-signature", "--format=")
        for count in changes.line_counts(self.git, "show", *flags, commit):
            yield count.path, count.added != 0

    def _work(self, task: Task, merge_commit: str) -> list[Edit]:
        """Return the task's own edits, without its tick."""
        base, commit = self._span(task)
        if self.pull.kind != "list" and not self.git.contains(f"{merge_commit}^", commit):
            base = self.git("merge-base", commit, f"{merge_commit}^")
        lists = self.project.store.read().ledger.task_files
        edits = edits_of(self.git, changes.between(self.git, base, commit))
        return [edit for edit in edits if edit.path not in lists]

    def _texts_since(self, task: Task, included: str) -> dict[str, str | None]:
        """Return the merged text of each file that differs from the task's commit."""
        _, commit = self._span(task)
        since = edits_of(self.git, changes.between(self.git, commit, included))
        return {edit.path: edit.after for edit in since}

    def _holds(self, head: str, base: str, commit: str) -> bool:
        """Return whether `head` has the work in `base..commit`, even if rebased or squashed."""
        if self.git.contains(head, commit):
            return True
        if "+" not in self.git("cherry", head, commit, base):  # Each commit has an equivalent.
            return True
        return not self.repository.has_changes_for(head, commit)

    def _span(self, task: Task) -> tuple[str, str]:
        """Return the base and the last commit of the task's work, fetching them if need be."""
        assert task.proposal and task.proposal.commit
        commit = task.proposal.commit
        if not self.git.commit_of(commit):  # another machine pushed it after the end
            self.repository.tip(pulls.to_branch(self.route, self.pull))
        return task.proposal.base or self.git("rev-parse", f"{commit}^"), commit

    def _whole_span(self, task: Task) -> tuple[str, str]:
        """Return the span of the task's work, with what people added to its own pull request."""
        base, commit = self._span(task)
        if self.pull.kind == "list" or self.tip is None:
            return base, commit
        head = commit if self.git.contains(commit, self.head) else self.head
        return self.git("merge-base", self.tip, head), head

    def _kept(self, task: Task, base: str, commit: str) -> Work:
        """Put the task's work on a branch of its own again, for its next owner."""
        branch = f"agent-queue/{task.id}-{digest(self.pull.branch)[:6]}"
        self.git("update-ref", f"refs/heads/{branch}", commit)
        pushed = work_exchange.push(self.project, task.id, commit)
        return Work(
            branch,
            base=base,
            first_base=base,
            clone=self.project.clone,
            pushed=pushed,
            message=task.work.message,
            account=task.work.account,
            confined=task.work.confined,
        )

    def _report_mismatch(self, commit: str) -> None:
        """Tell the user if what the forge merged differs from what our check passed."""
        checked = self.pull.head
        if not checked or not self.git.commit_of(checked):
            return
        if not self.repository.has_content_of(commit, [checked]):
            self.project.notify(
                f"{self.pull.url} was merged as {commit[:10]}, "
                "which is not the content that we checked."
            )
