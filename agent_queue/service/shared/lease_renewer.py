"""This detached process speaks for this clone's claims in a shared queue.

Other machines cannot see our worktrees. So it renews the claims that are being worked on, and
pushes their work.
"""

import time
from functools import partial

from agent_queue.core.scheduling import claims
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.worktrees import activity

LONGEST_PAUSE = 60
LOOK_SECONDS = 1
RENEWALS_PER_LEASE = 3


def renew(project: Project) -> None:
    """Renew this clone's claims and push their work at intervals, until none of them is live."""
    # An agent that only edits runs no command that would start us again.
    timeout = max(project.settings.lease, project.settings.store_timeout)
    project = project.with_settings(store_timeout=timeout)

    last_round = time.monotonic()
    while True:
        queue = project.store.read()
        ours = claims.held_in(queue, project.clone)
        if not ours:
            return
        intervals = [task.claim.lease / RENEWALS_PER_LEASE for task in ours if task.claim]
        pause = min([LONGEST_PAUSE, *intervals])
        if time.monotonic() - last_round >= pause:
            last_round = time.monotonic()
            seen = activity.look(project, queue, ours)
            project.store.update(partial(claims.observe, activity=seen))
            for task in ours:
                work_exchange.checkpoint(project, task.id)
            detached_processes.LEASE_RENEWER.note_progress(project)
            if not claims.live_in(project.store.read(), project.clone):
                return
        time.sleep(min(LOOK_SECONDS, pause))


if __name__ == "__main__":
    detached_processes.LEASE_RENEWER.serve(renew)
