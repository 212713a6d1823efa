"""The orchestrator's loop."""

import time

from agent_queue.core.views import Json
from agent_queue.service.issues.catching_up import POLL_SECONDS, Follower
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import orchestration


class Orchestrator:
    """Makes the orchestrator's passes, and follows the forge however far apart they are."""

    def __init__(self, project: Project, dry_run: bool) -> None:
        self.project = project
        self.dry_run = dry_run
        self._follower = Follower(project)

    def make_pass(self) -> Json:
        """Catch up with the forge, make one pass, and return its report."""
        self._follow()
        return orchestration.orchestrate(self.project, self.dry_run)

    def rest(self, seconds: float) -> None:
        """Sleep until the next pass, waking at intervals to catch up with the forge."""
        until = time.monotonic() + seconds
        while until - time.monotonic() > POLL_SECONDS:
            time.sleep(POLL_SECONDS)
            self._follow()
        time.sleep(max(0, until - time.monotonic()))

    def _follow(self) -> None:
        """Take in what has changed on the forge, unless this is a dry run."""
        if not self.dry_run:
            self._follower.look()
