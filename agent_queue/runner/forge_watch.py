"""Following the forge during a run, on a thread, so that a forge which is away delays nothing."""

import threading
import time
from collections.abc import Sequence

from agent_queue.core.queue import Queue
from agent_queue.service.forge import following
from agent_queue.service.issues import catching_up
from agent_queue.service.project.context import Project
from agent_queue.system import error_log

EAGER_SECONDS = 2
MAX_EAGER_PASSES = 20  # in a row, without any news


class ForgeWatch:
    """Polls the forge for news of pull requests and issues, and sooner when news is expected."""

    def __init__(self, project: Project, labels: Sequence[str]) -> None:
        self.project = project
        self._follower = catching_up.Follower(project, labels)
        if labels:  # `run` has just done so
            self._follower.has_read_all()
        self._thread: threading.Thread | None = None
        self._began = 0.0
        self._seen = -1  # the last event before the last pass
        self._eager_passes = 0
        self._expects_news = False

    def keep_up(self, queue: Queue, is_idle: bool) -> None:
        """Start a look at the forge on a thread, if one is due and none is under way."""
        if self._is_busy or not catching_up.is_needed(queue):
            return

        has_news = queue.ledger.last_event != self._seen
        is_unopened = any(pull.opened is None for pull in following.followed(queue))
        pause: float = catching_up.POLL_SECONDS
        if has_news and (is_idle or is_unopened):
            pause = 0
        elif self._is_eager:
            pause = EAGER_SECONDS
        if time.monotonic() - self._began < pause:
            return

        self._eager_passes = 0 if has_news else self._eager_passes + 1
        self._began = time.monotonic()
        self._seen = queue.ledger.last_event
        self._thread = threading.Thread(target=self.look, daemon=True)
        self._thread.start()

    def is_settled(self, queue: Queue) -> bool:
        """Return whether the run may end, as far as the forge goes."""
        if self._is_busy or self.project.store.read().ledger.revision != queue.ledger.revision:
            return False
        if any(landing.request.pull for landing in queue.open_landings()):
            return False
        if not catching_up.is_needed(queue):
            return True
        return queue.ledger.last_event == self._seen and not self._is_eager

    def look(self) -> None:
        """Catch up with the forge once. A failure is told to the user, and does not end the run."""
        try:
            self._expects_news = self._follower.look()
        except Exception as error:
            self._expects_news = False
            self.project.notify_once(error_log.caught(error, "following the forge").message)

    @property
    def _is_busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    @property
    def _is_eager(self) -> bool:
        """Return whether to poll quickly, since news is expected and we have not waited long."""
        return self._expects_news and self._eager_passes < MAX_EAGER_PASSES
