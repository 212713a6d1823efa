"""Moving the target to a checked commit, and recording that it has."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import progress, verdicts
from agent_queue.core.model.landing import Landing, Merged, Route
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.queue import Queue
from agent_queue.git.worktree import Worktree
from agent_queue.service.checks import baselines
from agent_queue.service.forge import pull_branches
from agent_queue.service.landing import cleanup
from agent_queue.service.landing.candidates import Stacked
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import ticks
from agent_queue.service.worktrees import checkout

PAUSES = (1, 3)  # after a push that the server fumbled


class Arrival(NamedTuple):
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
    """False if one of them was withdrawn, or the target has moved. They are then stacked again."""
    candidates = {landing.id: candidate for landing, candidate in green}
    base, commit = green[0].candidate.base, green[-1].candidate.commit
    if not project.store.update(
        lambda queue: progress.begin_publishing(queue, candidates, pull.branch if pull else None)
    ):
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
    """The record comes first, so that no trouble in the checkout can undo it. Callers wait for both."""

    baseline = baselines.of(project, route.check, tip) if was_checked and route.check else None

    def decision(queue: Queue) -> None:
        if baseline and baseline.passed:
            progress.note_results(queue, [arrival.landing for arrival in arrivals])
        if was_checked and route.check:
            verdicts.remember(queue, tip, route.command, project.clone, passed=True)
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
            ticks.repeat_in_edited_lists(
                project, route.target, [task for each in arrivals for task in each.ticked]
            )
    ticks.tick_on_disk(project, target=route.target)
    for arrival in arrivals:
        if arrival.landing.request.reverts:
            ticks.untick_on_disk(project, arrival.landing.request.reverts)
        cleanup.delete_free_branch(project, arrival.landing.request)


def _push_and_read_back(
    project: Project,
    route: Route,
    base: str,
    commit: str,
    tree: Worktree,
    read_tip: Callable[[], str],
) -> bool:
    """True once the commit is read back from the target. False if the target is no longer at `base`."""
    repository = project.repository
    # A plain push would also succeed on a target that someone has wound back, and bring back what they removed.
    tip = read_tip()
    pauses = iter(PAUSES)
    while tip == base != commit:
        project.store.read()  # raises if the merge lock was lost meanwhile
        try:
            _move_target(project, route, base, commit, tree)
            return repository.git.contains(read_tip(), commit)
        except QueueError as error:
            # Even a push that failed may have arrived, with only its answer lost.
            tip = read_tip()
            pause = next(pauses, None) if error.code in ("push_failed", "git_killed") else None
            if tip == base and pause is None:
                raise
            time.sleep(pause or 0)
            tip = read_tip()
    return repository.git.contains(tip, commit)


def _move_target(project: Project, route: Route, base: str, commit: str, tree: Worktree) -> None:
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
