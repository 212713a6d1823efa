"""The orchestrator's passes, with the forge followed between them however far apart they are."""

import time

from agent_queue.core.views import Json
from agent_queue.service.issues.catching_up import POLL_SECONDS, Follower
from agent_queue.service.project.context import Project
from agent_queue.service.tasks import orchestration


class Orchestrator:
    def __init__(self, project: Project, dry_run: bool) -> None:
        self.project = project
        self.dry_run = dry_run
        self._follower = Follower(project)

    def make_pass(self) -> Json:
        self._follow()
        return orchestration.orchestrate(self.project, self.dry_run)

    def rest(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while until - time.monotonic() > POLL_SECONDS:
            time.sleep(POLL_SECONDS)
            self._follow()
        time.sleep(max(0, until - time.monotonic()))

    def _follow(self) -> None:
        if not self.dry_run:
            self._follower.look()
