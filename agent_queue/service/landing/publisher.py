"""Moves the target to a checked commit, and records that it has."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import progress, verdicts
from agent_queue.core.model.landing import Landing, Merged, Route, Size
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.queue import Queue
from agent_queue.git import changes
from agent_queue.git.worktree import Worktree
from agent_queue.service.checks import baselines
from agent_queue.service.forge import pull_branches
from agent_queue.service.landing import cleanup
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_merge, ticks
from agent_queue.service.worktrees import checkout

log = logging.getLogger(__name__)

PAUSES = (1, 3)  # after a push that the server fumbled


class Arrival(NamedTuple):
    """This is a landing whose work is on the target, with what is to be recorded of it."""

    landing: Landing
    merged: Merged
    ticked: tuple[int, ...]
    seconds: dict[str, float]


def publish(
    project: Project,
    route: Route,
    green: Sequence[Stacked],
    tree: Worktree,
    pull: PullRequest | None,
) -> bool:
    """Move the target to the top of a checked stack, and return whether that happened.

    It does not if one of them was withdrawn, or if the target has moved. They are then stacked
    again.
    """
    candidates = {landing.id: candidate for landing, candidate in green}
    base = green[0].candidate.base
    commit = green[-1].candidate.commit
    pull_branch = pull.branch if pull else None
    may_push = project.store.update(
        lambda queue: progress.begin_publishing(queue, candidates, pull_branch)
    )
    if not may_push:
        return False

    def read_tip() -> str:
        if pull is None:
            return project.repository.tip(route)
        if pull.state == "reserved":  # our push makes the branch
            return pull_branches.find_tip(project, route) or base
        return pull_branches.tip(project, route)

    if _push_and_read_back(project, route, base, commit, tree, read_tip):
        return True
    project.store.update(lambda queue: progress.restart(queue, list(candidates)))
    return False


def record(
    project: Project, route: Route, arrivals: Sequence[Arrival], tip: str, was_checked: bool
) -> None:
    """Close these landings as merged, and bring the user's checkout up to the new `tip`.

    The record comes first, so that no trouble in the checkout can undo it. Callers wait for both.
    """
    baseline = None
    if was_checked and route.check:
        baseline = baselines.of(project.folder, route.check, tip)

    sizes = _sizes(project, arrivals)

    def decision(queue: Queue) -> None:
        for landing in progress.still_open(queue, list(sizes)):
            assert landing.request.task is not None
            progress.note_size(queue, landing.request.task, sizes[landing.id])
        if baseline and baseline.passed:
            progress.note_results(queue, [arrival.landing for arrival in arrivals])
        if was_checked and route.check:
            verdicts.remember(
                queue, tip, route.command, project.clone, passed=True, target=route.target
            )
        for landing, merged, ticked, seconds in arrivals:
            progress.record_merge(queue, landing.id, merged, ticked, seconds)

    if any(arrival.merged.pull for arrival in arrivals):  # the target has not moved
        project.store.update(decision)
        for arrival in arrivals:
            cleanup.delete_free_branch(project, arrival.landing.request)
        return

    ids = [arrival.landing.id for arrival in arrivals]
    with checkout.turn(project):
        checkout.note_due(project, route)
        project.store.update(decision)
        note = checkout.follow(project, route.target, tip)
        if note:
            project.store.update(lambda queue: progress.add_note(queue, ids, project.clone, note))
        elif not project.is_shared:  # we cannot speak for other checkouts
            ticked_tasks = [task for each in arrivals for task in each.ticked]
            ticks.repeat_in_edited_lists(project, route.target, ticked_tasks)
        undone = [arrival.landing.request.reverts for arrival in arrivals]
        ticks.after_landing(project, route.target, filter(None, undone))

    for arrival in arrivals:
        cleanup.delete_free_branch(project, arrival.landing.request)


def _sizes(project: Project, arrivals: Sequence[Arrival]) -> dict[int, Size]:
    """Return how much each task's landing changes, so that no report has to ask git."""
    lists = list_merge.task_lists(project.store.read())
    sizes = {}
    for landing, merged, *_ in arrivals:
        request = landing.request
        base = merged.base or request.since
        if request.task and base and not request.takes_in_target:
            with suppress(QueueError):  # The record of the landing matters more.
                sizes[landing.id] = changes.size(project.repository.git, base, merged.commit, lists)
    return sizes


def _push_and_read_back(
    project: Project,
    route: Route,
    base: str,
    commit: str,
    tree: Worktree,
    read_tip: Callable[[], str],
) -> bool:
    """Push the commit, and return whether it is then read back from the target.

    Nothing is pushed if the target is no longer at `base`. A push that breaks is tried again.
    """
    repository = project.repository
    # A plain push would also succeed on a target that someone has wound back, and bring back what
    # they removed.
    tip = read_tip()
    pauses = iter(PAUSES)
    while tip == base and base != commit:
        project.store.read()  # raises if the merge lock was lost meanwhile
        try:
            _move_target(project, route, base, commit, tree)
            return repository.git.contains(read_tip(), commit)
        except QueueError as error:
            # Even a push that failed may have arrived, with only its answer lost.
            tip = read_tip()
            pause = None
            if error.code in ("push_failed", "git_killed"):
                pause = next(pauses, None)
            if pause is not None:
                log.info("The push broke with %s, so we look again in %d s", error.code, pause)
                time.sleep(pause)
            elif tip == base:
                raise
            tip = read_tip()
    return repository.git.contains(tip, commit)


def _move_target(project: Project, route: Route, base: str, commit: str, tree: Worktree) -> None:
    """Push the commit to the remote's target, or move the local one if there is no remote."""
    if route.remote:
        project.repository.remote(route.remote).push(
            commit, f"refs/heads/{route.target}", tree.path
        )
        return
    with checkout.turn(project):
        why = checkout.move(project, route.target, base, commit)
    if why:
        message = f"{route.target} cannot move, since {why}"
        raise QueueError(
            "checkout_in_the_way", message, "commit or stash those edits, then run this again"
        )
