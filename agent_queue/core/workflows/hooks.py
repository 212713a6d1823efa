"""Finds the hooks of pre-commit that must not run here."""

from typing import Any

from agent_queue.core.model.check import LeftOut
from agent_queue.core.toolchains.folder import Folder, table
from agent_queue.core.workflows.documents import text_of
from agent_queue.core.workflows.findings import Role, having
from agent_queue.core.workflows.judging import Judge
from agent_queue.core.workflows.shell import statements

ABOUT_THE_BRANCH = "no-commit-to-branch"  # it would refuse the target itself


def skipped(config: dict[str, Any], root: Folder, judge: Judge) -> list[LeftOut]:
    """Return the hooks in pre-commit's settings that must be skipped, each with the reason."""
    found = []
    for repository in _tables(config, "repos"):
        for hook in _tables(repository, "hooks"):
            if why := _why_skipped(hook, root, judge):
                found.append(LeftOut(text_of(hook, "id"), why))
    return found


def _why_skipped(hook: dict[str, Any], root: Folder, judge: Judge) -> str:
    """Return why a pre-commit hook must not run here, or nothing."""
    name = text_of(hook, "id")
    language = text_of(hook, "language")
    if name == ABOUT_THE_BRANCH:
        return "it checks the branch, not the files"
    if "docker" in language or name.endswith("-docker"):
        return "it uses Docker"
    if language in ("pygrep", "fail"):  # their entry is no command
        return ""

    findings = []
    for statement in statements(text_of(hook, "entry")):
        findings += judge.statement(statement, root)
    if hazards := having(findings, Role.HAZARD):
        return hazards[0].why
    return ""


def _tables(mapping: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Return the list of mappings under a key. Malformed parts count as empty."""
    items = mapping.get(key)
    if not isinstance(items, list):
        return []
    return [table(item) for item in items]
