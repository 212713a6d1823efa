"""What has stopped on this machine, and the remedy. It is cheap enough for `status`."""

from collections.abc import Iterator

from agent_queue.core.queue import Queue
from agent_queue.core.runs import retry_policy
from agent_queue.core.text import listing
from agent_queue.core.views.stalls import Runs
from agent_queue.service.processes import detached_processes
from agent_queue.service.project.context import Project
from agent_queue.system.locks import is_locked


def troubles(project: Project, queue: Queue) -> Iterator[tuple[str, str]]:
    for (reason, hint), task_ids in retry_policy.stalled(queue).items():
        yield (
            f"Task {listing(task_ids)} waits, through no fault of its own: {reason.rstrip('.')}.",
            hint,
        )
    if not project.main:
        return
    for process in (detached_processes.MERGE_WORKER, detached_processes.LEASE_RENEWER):
        if failure := process.failure(project):
            yield failure.message, failure.hint
    if (project.folder / "checkout-due.json").exists() and not is_locked(
        project.folder / "checkout.lock"
    ):
        yield "Your checkout could not be brought up to date.", "agent-queue doctor"
    for path in sorted(project.worktrees.folder.glob("kept-*")):
        yield (
            f"{path} holds work that git could not save.",
            f"take what you need, then: git worktree remove -f {path}",
        )


def live_runs(project: Project) -> Runs:
    return Runs(
        project.clone,
        sorted(lock.stem for lock in project.folder.glob("runs/run-*.lock") if is_locked(lock)),
    )
