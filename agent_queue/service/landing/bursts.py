"""Begins a batch again when a burst of branches has outgrown it.

Branches often come in bursts, and the first of a burst would otherwise cost the rest a whole check.
"""

import logging
import time

from agent_queue.core.landing import batch_sizing
from agent_queue.core.landing.jobs import Job
from agent_queue.core.landing.train_state import TrainState
from agent_queue.service.checks import capacity
from agent_queue.service.landing.track import Track

log = logging.getLogger(__name__)

# A batch begins again with newcomers only once they have stopped coming for so long.
LULL_SECONDS = 0.4


class Bursts:
    """Knows when the running batch began, and when the last branch came."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self._batch_began: float | None = None
        self._newcomers = 0
        self._newcomer_at = 0.0

    def note_start(self, job: Job) -> None:
        if job.purpose == "candidate" and self._batch_began is None:
            self._batch_began = time.monotonic()

    def note_end(self) -> None:
        self._batch_began = None

    def restart_if_outgrown(self, state: TrainState, joiners: int) -> None:
        """Cancel a batch's check that has only just begun, if many more branches have come."""
        now = time.monotonic()
        newcomers = joiners + len(state.unjudged)
        if newcomers != self._newcomers:
            self._newcomers = newcomers
            self._newcomer_at = now
        are_still_coming = now - self._newcomer_at < LULL_SECONDS
        if self._batch_began is None or len(state.running) != 1 or are_still_coming:
            return

        (run,) = state.running.values()
        members = len(run.job.members)
        newcomers = min(newcomers, state.policy.batch - members)
        has_failures = any(state.policy.recent_failures) or state.groups
        if has_failures or not newcomers or run.job.purpose != "candidate":
            return

        seconds = now - self._batch_began
        usual = capacity.use_of(self.track.project.folder, self.track.route).seconds
        if batch_sizing.is_outgrown(members, newcomers, seconds, usual):
            log.info(
                "Check %d starts again with %d newcomers, after only %.1f s of its usual %.1f s",
                run.number,
                newcomers,
                seconds,
                usual,
            )
            state.running.clear()
