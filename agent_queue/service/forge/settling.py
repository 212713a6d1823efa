"""This module reads back from the target what a pull request that has ended brought there."""

import logging

from agent_queue.core.forge import endings, pulls
from agent_queue.core.forge.endings import Arrived, Undone
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.service import transaction
from agent_queue.service.forge import kept_work, pull_branches, removals
from agent_queue.service.forge.contents import Contents
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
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

    def merged(self, commit: str) -> None:
        """Record the merge, and bring the checkout and the task lists on disk up to date."""
        project = self.project
        branch = self.pull.branch
        assert self.tip is not None

        included = Contents(project, self.pull, self._last_included(commit))
        removals.take_back(included)
        fates = {task.id: self._fate(task, included, commit) for task in self._tasks()}
        unreverted = self._unreverted(included)
        local = self._local_target()
        with checkout.turn(project):
            checkout.note_due(project, self.route)
            project.store.update(
                lambda queue: endings.record_merge(queue, branch, commit, fates, unreverted)
            )
            self._log_merge(commit, fates)
            if note := checkout.follow(project, local, self.tip):
                project.notify_once(note)
            ticks.after_landing(project, local, self._not_done(fates))

        for task_id in unreverted:
            project.notify(
                f"{self.pull.url} was merged without the revert of task {task_id}, whose work "
                f"stays.\nnext: agent-queue revert {task_id}"
            )
        self._report_mismatch(commit)
        self.repository.forget_tip(pulls.to_branch(self.route, self.pull))

    def closed(self, why: str = "was closed without being merged") -> None:
        """Record that the pull request ended unmerged, and keep each task's work on a branch."""
        fates = {task.id: self._kept(task, *self._whole_span(task)) for task in self._tasks()}
        transaction.decide(self.project, endings.record_closing, self.pull.branch, why, fates)
        log.info("%s %s. The work of %d tasks is kept", self.pull.url, why, len(fates))

    def _tasks(self) -> list[Task]:
        return endings.with_commits(self.project.store.read(), self.pull)

    def _not_done(self, fates: endings.Fates) -> list[int]:
        """Return the pull request's tasks that are open after its merge, whose ticks must go."""
        involved = {*self.pull.reverts, *self.pull.ticked, *fates}
        tasks = self.project.store.read().tasks.values()
        return [task.id for task in tasks if task.id in involved and task.status != "completed"]

    def _local_target(self) -> str:
        """Return the local branch that follows the target, which a renaming leaves as it was."""
        old = self.pull.renamed_from
        if old and not self.git.branch_head(self.route.target):
            return old
        return self.route.target

    def _unreverted(self, included: Contents) -> list[int]:
        """Return the tasks whose reverts were taken out of the pull request, or came too late."""
        spans = {change.task: included.span_of(change.part) for change in self.pull.revert_changes}
        return [task_id for task_id, span in spans.items() if span and included.lacks(*span)]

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

    def _fate(self, task: Task, included: Contents, merge_commit: str) -> Arrived | Undone | Work:
        """Return whether the task's work arrived, was undone, or missed the merge and is kept."""
        base, commit = self._span(task)
        is_list = self.pull.kind == "list"
        if not included.has_commits(base, commit) and self._is_still_on_branch(commit):
            if not is_list:
                base = self.git("merge-base", included.head, commit)
            return replace(self._kept(task, base, commit), finished_head=commit)

        start = base
        if not is_list and not self.git.contains(f"{merge_commit}^", commit):
            start = self.git("merge-base", commit, f"{merge_commit}^")  # before its first round
        if included.lacks(start, commit) or included.has_undone(task, commit, merge_commit):
            return Undone(self._kept(task, start, commit))

        if is_list:
            if self.git.contains(merge_commit, commit):
                return Arrived(commit, None)
            return Arrived(merge_commit, None)
        if included.head != merge_commit:
            # The change is the whole pull request, without what it took in from the target.
            base = self.git("merge-base", included.head, f"{merge_commit}^")
        return Arrived(merge_commit, (base, included.head))

    def _is_still_on_branch(self, commit: str) -> bool:
        """Return whether a commit that the merge lacks came late, and was not dropped by anyone."""
        if self.git.contains(self.head, commit):
            return True
        tip = pull_branches.find_tip(self.project, pulls.to_branch(self.route, self.pull))
        return tip is not None and self.git.contains(tip, commit)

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
        return kept_work.keep(self.project, self.pull, task, base, commit)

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
