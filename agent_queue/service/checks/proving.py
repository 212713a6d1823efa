"""Proving the check as a run starts: the bare target passes it, and spoiled source does not."""

from collections.abc import Iterator

from agent_queue.core.callbacks import IsCancelled
from agent_queue.core.checks.results import Proof
from agent_queue.core.errors import QueueError
from agent_queue.core.landing import verdicts
from agent_queue.core.model.landing import Route
from agent_queue.service.checks import checker, proofs, turns
from agent_queue.service.checks.judge import Judge
from agent_queue.service.project.context import Project


def prove(project: Project, route: Route, cancelled: IsCancelled) -> Iterator[QueueError]:
    """Yields what is wrong, as soon as it is found."""
    tip = project.repository.tip(route)
    with (
        turns.for_the_gate(project, cancelled),
        checker.opened(project, route, tip, cancelled) as opened,
    ):
        judge = Judge(opened)
        is_new_to_sandbox = route.confined and not project.store.read().ledger.has_confined_work
        proof = proofs.recall(project, judge.check, tip)
        if (
            is_new_to_sandbox
            or opened.standings.has_unproved(judge.check)
            or not is_known_green(project, proof, tip)
        ):
            proof = judge.target(tip, mode="every_step")
            for each in opened.standings.left_out(judge.check):
                yield proofs.left_out(each)
            if proof.result != "passed":
                yield proofs.red_target(route, proof)
                return
        if not proof.without_tests and judge.can_fail(tip, tip) == "no":
            yield proofs.cannot_fail(judge.check)


def has_turned_green(project: Project, route: Route, tip: str, cancelled: IsCancelled) -> bool:
    with (
        turns.for_the_gate(project, cancelled),
        checker.opened(project, route, tip, cancelled) as opened,
    ):
        return Judge(opened).target(tip).result == "passed"


def is_known_green(project: Project, proof: Proof, tip: str) -> bool:
    """It is, if the check passed on the target and only task lists have changed since."""
    queue = project.store.read()
    if proof.commit == tip and proof.result:
        return proof.result == "passed"
    last = verdicts.last_green(queue, proof.check, project.clone) or (
        proof.result == "passed" and proof.commit
    )
    if not last:
        return False
    compared = project.repository.git.attempt(
        "diff-tree", "-r", "-z", "--name-only", "--no-renames", last, tip
    )
    return compared.ok and set(filter(None, compared.out.split("\0"))) <= set(
        queue.ledger.task_files
    )
