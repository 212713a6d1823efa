"""This module finds the changed files that alter the commands that the check runs.

Only the part of a file that the check reaches counts, so that a version bump passes.
"""

from collections.abc import Sequence

from agent_queue.core.gate.findings import Edit, Policy
from agent_queue.core.gate.reach import Reach
from agent_queue.core.toolchains.recipe import Tree

_SCRIPTS_OF = {
    "just": ("justfile", "Justfile", ".justfile"),
    "nox": ("noxfile.py",),
    "task": ("Taskfile.yml",),
}


def changed(edits: Sequence[Edit], before: Tree, after: Tree, policy: Policy) -> set[str]:
    """Return the paths of the edits that change a script or recipe that the check runs."""
    if not policy.check:
        return set()
    commands = [policy.check, policy.setup or "", *policy.commands]
    old = Reach(before, commands)
    new = Reach(after, commands)

    scripts = set(old.scripts)
    for word in old.words:
        scripts.update(_SCRIPTS_OF.get(word, ()))
    packages = old.packages | new.packages

    found = set()
    for path, text_before, text_after in edits:
        adds_or_removes_package = path in packages and None in (text_before, text_after)
        changes_reached_part = old.parts.get(path) != new.parts.get(path)
        if path in scripts or (changes_reached_part and not adds_or_removes_package):
            found.add(path)
    return found
