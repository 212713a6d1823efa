"""Proves the check as a run starts: the bare target passes it, and mutated source does not."""

import logging
from collections.abc import Iterator

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.checks.results import Proof
from agent_queue.core.errors import QueueError
from agent_queue.core.landing import verdicts
from agent_queue.core.model.landing import Route
from agent_queue.service.checks import checker, proofs, turns
from agent_queue.service.checks.judge import Judge
from agent_queue.service.project.context import Project

log = logging.getLogger(__name__)


def prove(project: Project, route: Route, cancelled: IsCancelled) -> Iterator[QueueError]:
    """Try the check on the target, and yield each thing that is wrong as soon as it is found."""
    tip = project.repository.tip(route)
    with (
        turns.for_the_gate(project, cancelled),
        checker.opened(project, route, tip, cancelled) as opened,
    ):
        judge = Judge(opened)
        proof = proofs.recall(project, judge.check, tip)
        if reason := _why_run_the_target(judge, proof, tip):
            log.info("Checking the bare target %.12s, since %s", tip, reason)
            proof = judge.target(tip, mode="every_step")
            for each in opened.standings.left_out(judge.check):
                yield proofs.left_out(each)
            if proof.result != "passed":
                yield proofs.red_target(route, proof)
                return
        if not proof.without_tests and judge.can_fail(tip, tip) == "no":
            yield proofs.cannot_fail(judge.check)


def _why_run_the_target(judge: Judge, proof: Proof, tip: str) -> str | None:
    """Return why the bare target must be checked, or None if what is known of it will do."""
    if judge.route.confined and not judge.project.store.read().ledger.has_confined_work:
        return "no work has landed from the sandbox yet"
    if judge.checker.standings.has_unproved(judge.check):
        return "some of CI's steps have never passed here"
    if not is_known_green(judge.project, proof, tip):
        return "it is not known to be green"
    return None


def has_turned_green(project: Project, route: Route, tip: str, cancelled: IsCancelled) -> bool:
    """Check a target that was red, and return whether it passes now."""
    with (
        turns.for_the_gate(project, cancelled),
        checker.opened(project, route, tip, cancelled) as opened,
    ):
        log.info("Checking the bare target %.12s, to see whether it has turned green", tip)
        return Judge(opened).target(tip).result == "passed"


def is_known_green(project: Project, proof: Proof, tip: str) -> bool:
    """Return whether the check passed on the target, and only task lists have changed since."""
    queue = project.store.read()
    if proof.commit == tip and proof.result:
        return proof.result == "passed"

    last = verdicts.latest_commit_if_green(queue, proof.check, project.clone)
    if not last and proof.result == "passed":
        last = proof.commit
    if not last:
        return False

    git = project.repository.git
    compared = git.attempt("diff-tree", "-r", "-z", "--name-only", "--no-renames", last, tip)
    if not compared.ok:
        return False
    changed = set(compared.out.split("\0")) - {""}
    return changed <= set(queue.ledger.task_files)
