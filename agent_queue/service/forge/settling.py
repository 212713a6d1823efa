"""Reading back from the target what a pull request that has ended has brought there."""

from agent_queue.core.forge import endings, pulls
from agent_queue.core.forge.endings import Arrived, Undone
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task, Work
from agent_queue.core.text import digest
from agent_queue.git import objects
from agent_queue.service import transaction
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.tasklists import ticks
from agent_queue.service.worktrees import checkout

MAX_LATE_COMMITS = 50


class Settlement:
    def __init__(self, project: Project, pull: PullRequest) -> None:
        assert pull.opened and project.remote
        self.project = project
        self.pull = pull
        self.repository = project.repository
        self.git = project.repository.git
        self.route = routes.through_our_remote(project, pull.route)
        self.head = self.repository.pull_request_head(project.remote.name, pull.opened.number)
        self.tip = self.repository.tip(self.route)
        self.tasks = endings.with_commits(project.store.read(), pull)

    def merged(self, commit: str | None) -> None:
        project, branch = self.project, self.pull.branch
        if not commit or not self.git.contains(self.tip, commit):
            return self.closed(f"was merged, but is not on {self.route.target}")
        included = self._last_included(commit)
        fates = {task.id: self._fate(task, included, commit) for task in self.tasks}
        with checkout.turn(project):
            checkout.note_due(project, self.route)
            project.store.update(lambda queue: endings.record_merge(queue, branch, commit, fates))
            if note := checkout.follow(project, self.route.target, self.tip):
                project.notify_once(note)
        ticks.tick_on_disk(project, target=self.route.target)
        for task_id in self.pull.reverts:
            ticks.untick_on_disk(project, task_id)
        self._report_mismatch(commit)
        return self.repository.forget_tip(pulls.to_branch(self.route, self.pull))

    def closed(self, why: str = "was closed without being merged") -> None:
        fates = {task.id: self._kept(task, *self._whole_span(task)) for task in self.tasks}
        transaction.decide(self.project, endings.record_closing, self.pull.branch, why, fates)

    def _last_included(self, merge_commit: str) -> str:
        """The pull request's head may have moved on while the forge was merging an earlier one."""
        content = self.git("rev-parse", f"{merge_commit}^{{tree}}")
        for commit in self.git(
            "rev-list", "--first-parent", f"-{MAX_LATE_COMMITS}", self.head
        ).split():
            # As a squash or a merge would make it, or as nothing new to what a rebase made.
            bases = (f"{merge_commit}^", merge_commit)
            if any(
                self.git.attempt("merge-tree", "--write-tree", base, commit).out == content
                for base in bases
            ):
                return commit
        return self.head

    def _fate(self, task: Task, included: str, merge_commit: str) -> Arrived | Undone | Work:
        base, commit = self._span(task)
        if not self._holds(included, base, commit):
            fork = base if self.pull.kind == "list" else self.git("merge-base", included, commit)
            return replace(self._kept(task, fork, commit), finished_head=commit)
        if self._was_undone(task, commit, included, merge_commit):
            return Undone(self._kept(task, base, commit))
        if self.pull.kind == "list":
            return Arrived(commit if self.git.contains(self.tip, commit) else merge_commit, None)
        if (
            included != merge_commit
        ):  # the pull request as a whole, without what it took in from the target
            base = self.git("merge-base", included, f"{merge_commit}^")
        return Arrived(merge_commit, (base, included))

    def _was_undone(self, task: Task, commit: str, included: str, merge_commit: str) -> bool:
        """That is how a reviewer drops one task of many."""
        if task.source and task.id in self.pull.ticked:
            name = task.source.file
            entry = objects.entries(self.git, merge_commit, [name]).get(name)
            text = objects.read_text(self.git, name, entry.blob).content if entry else ""
            return ticks.tick_text(self.project.store.read(), text, name, [task])[0] != text
        return bool(
            self.git(
                "rev-list", "-1", f"--grep=This reverts commit {commit}", f"{commit}..{included}"
            )
        )

    def _holds(self, head: str, base: str, commit: str) -> bool:
        """Someone may have rebased or squashed the branch."""
        if self.git.contains(head, commit):
            return True
        return "+" not in self.git(
            "cherry", head, commit, base
        ) or not self.repository.has_changes_for(head, commit)

    def _span(self, task: Task) -> tuple[str, str]:
        assert task.proposal and task.proposal.commit
        commit = task.proposal.commit
        if not self.git.commit_of(commit):  # another machine pushed it after the end
            self.repository.tip(pulls.to_branch(self.route, self.pull))
        return task.proposal.base or self.git("rev-parse", f"{commit}^"), commit

    def _whole_span(self, task: Task) -> tuple[str, str]:
        """With what people have added to a task's own pull request."""
        base, commit = self._span(task)
        if self.pull.kind == "list":
            return base, commit
        head = commit if self.git.contains(commit, self.head) else self.head
        return self.git("merge-base", self.tip, head), head

    def _kept(self, task: Task, base: str, commit: str) -> Work:
        """On a branch of its own again, for its next owner."""
        branch = f"agent-queue/{task.id}-{digest(self.pull.branch)[:6]}"
        self.git("update-ref", f"refs/heads/{branch}", commit)
        pushed = work_exchange.push(self.project, task.id, commit)
        return Work(
            branch,
            base=base,
            clone=self.project.clone,
            pushed=pushed,
            message=task.work.message,
            confined=task.work.confined,
        )

    def _report_mismatch(self, commit: str) -> None:
        checked = self.pull.head
        if (
            checked
            and self.git.commit_of(checked)
            and not self.repository.has_content_of(commit, [checked])
        ):
            self.project.notify(
                f"{self.pull.url} was merged as {commit[:10]}, which is not the content that we checked."
            )
