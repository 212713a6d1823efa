"""The hooks of pre-commit that must not run here."""

from typing import Any

from agent_queue.core.model.check import LeftOut
from agent_queue.core.toolchains.folder import Folder, table
from agent_queue.core.workflows.documents import text_of
from agent_queue.core.workflows.findings import Role, having
from agent_queue.core.workflows.judging import Judge
from agent_queue.core.workflows.shell import statements

ABOUT_THE_BRANCH = "no-commit-to-branch"  # it would refuse the target itself


def skipped(config: dict[str, Any], root: Folder, judge: Judge) -> list[LeftOut]:
    found = []
    for hook in (
        hook for repository in _tables(config, "repos") for hook in _tables(repository, "hooks")
    ):
        name = text_of(hook, "id")
        if name == ABOUT_THE_BRANCH:
            found.append(LeftOut(name, "it checks the branch, not the files"))
        elif "docker" in text_of(hook, "language") or name.endswith("-docker"):
            found.append(LeftOut(name, "it uses Docker"))
        elif text_of(hook, "language") not in ("pygrep", "fail"):
            findings = [
                each
                for line in statements(text_of(hook, "entry"))
                for each in judge.statement(line, root)
            ]
            found += [LeftOut(name, hazard.why) for hazard in having(findings, Role.HAZARD)[:1]]
    return found


def _tables(mapping: dict[str, Any], key: str) -> list[dict[str, Any]]:
    items = mapping.get(key)
    return [table(item) for item in items] if isinstance(items, list) else []
