"""Decides which of a check's steps run on this machine, and when one of CI's is left out."""

import re
from collections.abc import Collection, Iterator, Sequence

from agent_queue.core.checks.results import StepResult
from agent_queue.core.errors import usage
from agent_queue.core.model.check import Check, Step, in_folder
from agent_queue.core.model.record import Record, replace
from agent_queue.core.text import digest, line_end, listing

_NOT_EXECUTABLE = 126
_NOT_FOUND = 127
# What make, npm and Cargo say when a program that they start is missing. They exit with codes of
# their own.
_MISSING_PROGRAM = re.compile(
    r"(?m)\] Error 127$|^\S+: (line )?\d+: \S+: (command )?not found$|^error: no such command:"
)
_BELOW_THRESHOLD = re.compile(
    r"(?i)less than fail-under|coverage.*(not reached|(does not|not) meet|not met)"
)
_RETRY_AFTER = 20  # times a step's own duration, so that trying it again costs little


class Standing(Record, frozen=True):
    """How a step of CI's has done on this machine."""

    has_passed: bool = False
    why_left_out: str | None = None
    retry_at: float = 0


def id_of(step: Step) -> str:
    """Return a digest of what a step runs. Its name and its source file are no part of it."""
    return digest(step.line, step.env, step.installs)


def is_due(step: Step, check: Check, left_out: Collection[str]) -> bool:
    """Return whether the step runs, given the ids of the steps that are left out.

    A stand-in runs only if tests of CI's in its folder are left out.
    """
    if step.stands_in:
        return any(id_of(each) in left_out for each in _tests_from_ci(check, step.folder))
    return not step.is_from_ci or id_of(step) not in left_out


def could_not_start(exit_code: int, output: str) -> bool:
    """Return whether a command failed because a program is missing or not executable."""
    if exit_code in (_NOT_EXECUTABLE, _NOT_FOUND):
        return True
    return bool(_MISSING_PROGRAM.search(output[-1000:]))


def may_be_left_out(result: StepResult, check: Check, standing: Standing) -> bool:
    """Return whether a step of CI's that has failed may be left out of the check.

    A step that was once green stays. So do the tests, unless guessed ones take their place and no
    test has failed.
    """
    step = result.step
    if not step.is_from_ci or standing.has_passed:
        return False
    if step.kind != "tests":
        return True
    has_others = any(each.kind == "tests" and not each.is_from_ci for each in check.steps)
    if not has_others or result.failed_tests:
        return False
    if result.status == "cannot_run":
        return True
    return result.has_run_tests and bool(_BELOW_THRESHOLD.search(result.output))


def left_out(result: StepResult, target: str, now: float) -> Standing:
    """Return the standing of a step that is left out, with the reason and when to retry it."""
    return Standing(
        why_left_out=_why_left_out(result, target), retry_at=now + _RETRY_AFTER * result.seconds
    )


def is_worth_a_retry(step: Step, standing: Standing, now: float) -> bool:
    """Return whether it is time to try a left-out step again. Tests are not retried.

    The target may have been fixed since, and without `run` nothing else would notice.
    """
    return step.kind != "tests" and bool(standing.why_left_out) and now >= standing.retry_at


def up_to(check: Check, step: Step) -> Check:
    """Return the part of the check that must run to judge this step.

    The steps before it may build what it reads. Tests are judged together with those that stand in
    for them.
    """
    if step.kind == "tests":
        return check
    last = list(map(id_of, check.steps)).index(id_of(step))
    return replace(check, steps=check.steps[: last + 1])


def _why_left_out(result: StepResult, target: str) -> str:
    """Return why a failed step is left out, with the end of its output."""
    cause = line_end("\n".join(result.output.strip().splitlines()[-3:]), 200)
    if result.status == "cannot_run":
        return f"it cannot run here: {cause}"
    return f"it is red on {target} itself: {cause}".rstrip(": ")


def only_tests(check: Check) -> Check:
    """Return the check with only its steps of tests, for the mutation check.

    A linter objects to any mutated source, which would show nothing about the tests.
    """
    return replace(check, steps=tuple(step for step in check.steps if step.kind == "tests"))


def followed(check: Check, newer: Check) -> list[Check]:
    """Return the checks that a commit must pass, if `newer` is the one found in that commit.

    Its CI files have been through the gate, so a step that they drop is dropped. Guessed tests are
    never dropped, since any change can alter a guess.
    """
    kept = list(check.steps)
    if newer.ci_files != check.ci_files:
        wanted = {id_of(step) for step in newer.steps}
        kept = [step for step in kept if not step.is_from_ci or id_of(step) in wanted]
    known = {id_of(step) for step in kept}
    added = [step for step in newer.steps if id_of(step) not in known]
    if newer.ci_files == check.ci_files:
        added = [step for step in added if not step.is_from_ci]
    if newer.folder != check.folder and added:  # another project has another setup
        return [_with_steps(check, kept), newer]
    return [_with_steps(check, sorted([*kept, *added], key=lambda step: step.stands_in))]


def commands_of(check: Check) -> Iterator[str]:
    """Yield every command that the check may run, as it would be typed at the root."""
    for step in check.steps:
        commands = filter(None, (*step.installs, step.command, step.fix))
        yield from (in_folder(step.folder, command) for command in commands)


def _with_steps(check: Check, steps: list[Step]) -> Check:
    """Return the check with these steps in place of its own.

    A stand-in for tests that CI no longer has becomes a step in its own right.
    """
    changed = replace(check, steps=tuple(steps))
    kept = []
    for step in steps:
        if step.stands_in and not _tests_from_ci(changed, step.folder):
            step = replace(step, stands_in=False)
        kept.append(step)
    return replace(check, steps=tuple(kept))


def _tests_from_ci(check: Check, folder: str) -> list[Step]:
    return [
        step
        for step in check.steps
        if step.is_from_ci and step.kind == "tests" and step.folder == folder
    ]


def named(steps: Sequence[Step], name: str | None) -> list[Step]:
    """Return the step of that name, or all of them if none is given."""
    found = [step for step in steps if name in (None, step.name)]
    if name and not found:
        names = listing((step.name for step in steps), 30) or "none yet"
        raise usage(
            f"There is no step {name!r}. The steps are: {names}.", "agent-queue check --step NAME"
        )
    return found
