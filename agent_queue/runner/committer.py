"""Makes one commit of an agent's work, and keeps the task's account of it up to date."""

from agent_queue.core import commit_messages
from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Account, Task, Work
from agent_queue.core.tasks import accounts
from agent_queue.core.tasks.callers import Caller
from agent_queue.git import objects
from agent_queue.git.worktree import Worktree
from agent_queue.runner.slots import Start
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import land_task, start_work
from agent_queue.service.worktrees import validation


class Committer:
    """Collects what has been said of a claimed task's work, and commits the work with that."""

    def __init__(self, project: Project, task: Task, route: Route) -> None:
        self.project = project
        self.task = task  # with what its agents have said of it so far
        self.route = route

    def begin(self, start: Start) -> None:
        """Bring the account into line with the work that the agent finds in its slot."""
        work = self.task.work
        if start.resumed:
            self._describe(accounts.with_saved_commits(work, start.messages))
        elif not self.task.proposal:  # None of the described work is here.
            self._describe(replace(work, message=None, account=Account()))

    def undo_own_commits(
        self, tree: Worktree, base: str, moves_before: int
    ) -> tuple[str, list[str]]:
        """Turn any commits that the agent made back into staged changes, which we commit as one.

        Return the commit on which its work begins, which is newer if it pulled, and its messages.
        """
        left_at = tree.git("rev-parse", "HEAD")
        if left_at == base:
            return base, []

        start_work.starting_point(self.project, self.task)  # This fetches the target.
        task = replace(self.task, work=replace(self.task.work, base=base))
        is_agents = left_at in tree.commits_made(moves_before)
        base = validation.own_work_begins(self.project, task, left_at, is_agents) or base
        commits = objects.commits(tree.git, "--no-merges", f"{base}..HEAD")
        messages = [self.project.redact(commit.message) for commit in commits]
        tree.git("reset", "--quiet", "--soft", base)
        return base, messages

    def add_words(self, words: accounts.Words, is_same_commit: bool) -> str:
        """Add the agent's closing words to the account, and return the task's result.

        They are stored at once, since a kill at the gate keeps the work too.
        """
        assert self.task.claim is not None
        caller = Caller(self.task.claim.token)
        work = accounts.with_words(self.task, words, is_same_commit)
        self._describe(work)
        self.project.store.update(lambda queue: accounts.keep(queue, self.task.id, caller, work))
        return accounts.result(work.account, words.message)

    def commit(self, tree: Worktree, base: str) -> str | None:
        """Commit the worktree's changes, and return the commit, or None if there are none."""
        message = self.task.work.message
        try:
            return land_task.commit_work(self.project, tree, self.task, base, message)
        except QueueError as error:
            if error.code == "commit_refused":
                validation.require_working_hook(self.project, self.route, base, tree.path, error)
            if error.code != commit_messages.MESSAGE_REFUSED:
                raise
            self._describe(accounts.without_subject(self.task.work))
            if message is None:
                raise
            # The agent proposed the message that was refused, so the fault is its own.
            raise QueueError("commit_refused", error.message) from error

    def _describe(self, work: Work) -> None:
        self.task = replace(self.task, work=work)
