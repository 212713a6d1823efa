"""Keeps what has been shown about each check on this machine, and words what is wrong."""

import re
from pathlib import Path
from posixpath import basename

from agent_queue.core.checks import mutation, results, steps
from agent_queue.core.checks.results import CANNOT_FAIL, Proof
from agent_queue.core.confinement import refusals
from agent_queue.core.errors import QueueError
from agent_queue.core.model.check import Check, LeftOut
from agent_queue.core.model.landing import Route
from agent_queue.core.text import last_lines, listing
from agent_queue.git.trees import tree_of
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.system.locks import locked
from agent_queue.system.settings import FILE_NAME

KEPT = 50
_NOISE = re.compile(
    r"\.(git|agent-queue\.yml|worktree.*|idea|vscode|claude|DS_Store|coverage)"
    r"|.*cache_*|.*\.(md|log|egg-info)"
)


def _path(folder: Path) -> Path:
    return folder / "proofs.json"


def _all(folder: Path) -> dict[str, Proof]:
    return files.read_record(_path(folder), dict[str, Proof]) or {}


def check_id(project: Project, check: Check, commit: str) -> str:
    """Return the key of a proof, which changes with the check and the files that define it."""
    return mutation.check_id(tree_of(project.root, commit).blobs, check, project.settings.setup)


def tests_id(project: Project, commit: str) -> str:
    """Return an id that changes with the commit's tests."""
    return mutation.tests_id(tree_of(project.root, commit).blobs)


def recall(project: Project, check: Check, commit: str) -> Proof:
    """Return what has been shown about the check as this commit has it, or an empty proof."""
    return _all(project.folder).get(check_id(project, check, commit)) or Proof(check.command)


def remember(project: Project, check: Check, commit: str, proof: Proof) -> None:
    """Store the proof as the newest, and forget the oldest."""
    key = check_id(project, check, commit)
    with locked(project.folder / "proofs.lock"):
        known = _all(project.folder)
        known.pop(key, None)
        known[key] = proof
        files.write_record(_path(project.folder), dict(list(known.items())[-KEPT:]))


def last_tried(project: Project) -> str | None:
    """Return the check that was last run on the bare target, which a flag may have given."""
    for proof in reversed(_all(project.folder).values()):
        if proof.result:
            return proof.check
    return None


def cannot_fail(check: Check) -> QueueError:
    """Return the error for a check that passes on mutated source."""
    words = results.in_words("cannot_fail")
    command = steps.only_tests(check).command
    if check.guessed:
        message = f"The guessed check `{command}` {words}, so nothing lands on it."
    else:
        message = f"The check `{command}` {words}, so it may let broken work land."
    return QueueError(
        CANNOT_FAIL,
        message,
        "name one that runs the tests: --check CMD, or agent-queue init --check CMD",
    )


def left_out(step: LeftOut) -> QueueError:
    """Return the warning that a step of CI's is left out of the check."""
    message = f"CI's step {step.name} is left out, so work that fails it may land: {step.why}"
    return QueueError(
        "step_left_out",
        message,
        f"fix that, and the next run takes it up. To try it: agent-queue check --step {step.name}",
    )


def red_target(route: Route, proof: Proof) -> QueueError:
    """Return the error for a target that fails the check with nothing on it."""
    assert proof.result is not None
    where = f"on {route.target} itself"
    if proof.is_red_only_confined:
        where += ", and only in the sandbox"
    if proof.step:
        where += f", at the step {proof.step}"
    message = f"The check {results.in_words(proof.result)} {where}: {last_lines(proof.cause, 300)}"
    return QueueError("target_red", message, remedy_for_red_target(route, proof))


def remedy_for_red_target(route: Route, proof: Proof) -> str:
    """Return what to do about a red target, by the likeliest cause that its proof shows."""
    fix = f"fix {route.target} (a branch that does can land)"
    if proof.to_allow:
        setting = refusals.setting(proof.to_allow)
        allow = f"the sandbox refused the check something, so put in {FILE_NAME}: {setting}"
        if proof.is_red_only_confined:
            return allow
        return f"{allow}; else {fix}"
    if proof.is_red_only_confined:
        return (
            "it passes outside the sandbox: name what it needs in `sandbox_allow`, "
            "or set `sandbox: off`"
        )
    if proof.has_passed_before:
        return (
            "this very commit has passed, so something outside the repository has changed, "
            "such as a database, a service or a tool: put that right. "
            "To give each worktree a database of its own, set `services`"
        )

    if proof.result == "no_tests":
        what_to_do = "name a check that runs tests, with --check or agent-queue init --check CMD"
        return f"{what_to_do}; else {fix}"
    if proof.result == "setup_failed":
        what_to_do = "set `setup` in .agent-queue.yml to what installs this project, or to none"
        return f"{what_to_do}; else {fix}"
    if proof.lacking:
        what_to_do = "if the check needs that, name it in .worktreeinclude or make it in `setup`"
        return f"worktrees lack {listing(proof.lacking)}: {what_to_do}; else {fix}"
    return fix


def worth_naming(lacking: list[str], cause: str) -> list[str]:
    """Return the ignored files whose lack in a worktree may explain a failure.

    Those that its text, `cause`, mentions come first. Caches and editors' files are left out.
    """

    def rank(path: str) -> tuple[bool, bool]:
        return basename(path) not in cause, ".env" not in path

    return sorted((path for path in lacking if not _NOISE.fullmatch(basename(path))), key=rank)
