"""Gives the merge train's log its words for checks and their results."""

from agent_queue.core.landing.jobs import Job, Observation
from agent_queue.core.text import listing

PURPOSES = {
    "candidate": "to land them",
    "screen": "to sort them into good and bad",
    "search": "to find where a failure begins",
    "suspect": "to judge it by itself",
    "own_base": "to see whether it passes on the commit that it was written for",
    "target": "to see whether a failure is the target's own",
}
CULPRITS = {
    "branch": "it fails by itself",
    "clash": "it passes on its own base, but fails with newer work",
    "flaky": "it adds a flaky test",
    "target": "the target fails without it too",
    "check": "the check cannot fail, even on the target",
}


def scope_of(job: Job) -> str:
    """Return how much of the check a job runs, for the log."""
    if job.focus is None:
        return "every step"
    if job.focus.tests:
        return f"only {len(job.focus.tests)} tests of the step {job.focus.step.name}"
    return f"only the step {job.focus.step.name}"


def result_of(seen: Observation | None) -> str:
    """Return a check's result and the first things that failed, for the log."""
    if seen is None:
        return "no result, since its machine has gone away"
    failing = seen.focus.parts if seen.focus else seen.parts.failing
    if failing:
        return f"{seen.result}, in {listing(sorted(failing), 3)}"
    return seen.result
