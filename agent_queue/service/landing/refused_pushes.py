"""Finds the one branch of a batch for which the remote has refused a push."""

from collections.abc import Sequence

from agent_queue.core import push_refusals
from agent_queue.core.errors import QueueError
from agent_queue.core.landing import progress
from agent_queue.core.landing.jobs import Policy
from agent_queue.core.landing.train_state import TrainState
from agent_queue.service.project.context import Project


class RefusedPushes:
    """Has the branches of a refused batch land one at a time, until one of them is refused."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._suspects: set[int] = set()

    def split(self, state: TrainState, members: Sequence[int], error: Exception) -> bool:
        """Take in a failed push, and return whether its branches are now to be tried alone."""
        was_split = bool(self._suspects & set(members))
        self._suspects = set()
        if was_split or len(members) == 1 or not isinstance(error, QueueError):
            return False
        if not push_refusals.may_be_one_commits(error.code, error.message):
            return False

        self._suspects = set(members)
        state.green.clear()
        state.running.clear()
        self.project.store.update(
            lambda queue: progress.begin_checking(queue, members, pushes_are_settled=True)
        )
        return True

    def narrowed(self, state: TrainState, policy: Policy) -> Policy:
        """Return the policy, with one branch at a time while any of a refused batch still waits."""
        if self._suspects.isdisjoint(state.waiting):
            return policy
        return policy._replace(width=1, batch=1)
