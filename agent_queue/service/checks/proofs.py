"""What has been shown about each check on this machine."""

import re
from pathlib import Path

from agent_queue.core.checks import mutation, results, steps
from agent_queue.core.checks.results import CANNOT_FAIL, Proof
from agent_queue.core.confinement import refusals
from agent_queue.core.errors import QueueError
from agent_queue.core.model.check import Check, LeftOut
from agent_queue.core.model.landing import Route
from agent_queue.core.text import line_end, listing
from agent_queue.git.trees import tree_of
from agent_queue.service.project.context import Project
from agent_queue.system import files
from agent_queue.system.locks import locked
from agent_queue.system.settings import FILE_NAME

KEPT = 50


def _path(project: Project) -> Path:
    return project.folder / "proofs.json"


def _all(project: Project) -> dict[str, Proof]:
    return files.read_record(_path(project), dict[str, Proof]) or {}


def check_id(project: Project, check: Check, commit: str) -> str:
    return mutation.check_id(tree_of(project.root, commit).blobs, check, project.settings.setup)


def tests_id(project: Project, commit: str) -> str:
    return mutation.tests_id(tree_of(project.root, commit).blobs)


def recall(project: Project, check: Check, commit: str) -> Proof:
    return _all(project).get(check_id(project, check, commit)) or Proof(check.command)


def remember(project: Project, check: Check, commit: str, proof: Proof) -> None:
    key = check_id(project, check, commit)
    with locked(project.folder / "proofs.lock"):
        others = [(other, each) for other, each in _all(project).items() if other != key]
        files.write_record(_path(project), dict([*others[1 - KEPT :], (key, proof)]))


def last_tried(project: Project) -> str | None:
    """The check that was last run on the bare target, which a flag may have given."""
    return next((proof.check for proof in reversed(_all(project).values()) if proof.result), None)


def cannot_fail(check: Check) -> QueueError:
    words, command = results.in_words("cannot_fail"), steps.only_tests(check).command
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
    message = f"CI's step {step.name} is left out, so work that fails it may land: {step.why}"
    return QueueError(
        "step_left_out",
        message,
        f"mend that, and the next run takes it up. To try it: agent-queue check --step {step.name}",
    )


def red_target(route: Route, proof: Proof) -> QueueError:
    assert proof.result is not None
    where = f"on {route.target} itself" + (
        ", and only in the sandbox" if proof.is_red_only_confined else ""
    )
    if proof.step:
        where += f", at the step {proof.step}"
    message = f"The check {results.in_words(proof.result)} {where}: {line_end(proof.cause, 300)}"
    return QueueError("target_red", message, remedy_for_red_target(route, proof))


def remedy_for_red_target(route: Route, proof: Proof) -> str:
    mend = f"mend {route.target} (a branch that does can land)"
    if proof.to_allow:
        allow = f"the sandbox refused the check something, so put in {FILE_NAME}: {refusals.setting(proof.to_allow)}"
        return allow if proof.is_red_only_confined else f"{allow}; else {mend}"
    if proof.is_red_only_confined:
        return "it passes outside the sandbox: name what it needs in `sandbox_allow`, or set `sandbox: off`"
    if proof.has_passed_before:
        return (
            "this very commit has passed, so something outside the repository has changed, such as a database, a "
            "service or a tool: put that right. To give each worktree a database of its own, set `services`"
        )
    if proof.result == "no_tests":
        return f"name a check that runs tests, with --check or agent-queue init --check CMD; else {mend}"
    if proof.result == "setup_failed":
        return f"set `setup` in .agent-queue.yml to what installs this project, or to none; else {mend}"
    if proof.lacking:
        what_to_do = "if the check needs that, name it in .worktreeinclude or make it in `setup`"
        return f"worktrees lack {listing(proof.lacking)}: {what_to_do}; else {mend}"
    return mend


def worth_naming(lacking: list[str], cause: str) -> list[str]:
    """Those that the failure mentions come first, and caches and editors' files are left out."""
    noise = r"\.(git|agent-queue\.yml|worktree.*|idea|vscode|claude|DS_Store|coverage)|.*cache_*|.*\.(md|log|egg-info)"
    names = [name for name in lacking if not re.fullmatch(noise, name.rpartition("/")[2])]
    return sorted(
        names, key=lambda name: (name.rpartition("/")[2] not in cause, ".env" not in name)
    )
