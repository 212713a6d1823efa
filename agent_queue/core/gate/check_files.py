"""Which changed files alter the commands that the check runs. Only that part counts, so that a version bump passes."""

from collections.abc import Sequence

from agent_queue.core.gate.findings import Edit, Policy
from agent_queue.core.gate.reach import Reach
from agent_queue.core.toolchains.recipe import Tree

_SCRIPTS_OF = {
    "just": ("justfile", "Justfile", ".justfile"),
    "nox": ("noxfile.py",),
    "task": ("Taskfile.yml",),
}


def changed(edits: Sequence[Edit], before: Tree, after: Tree, terms: Policy) -> set[str]:
    if not terms.check:
        return set()
    commands = [terms.check, terms.setup or "", *terms.commands]
    old, new = Reach(before, commands), Reach(after, commands)
    scripts = {*old.scripts, *(name for word in old.words for name in _SCRIPTS_OF.get(word, ()))}
    found = set()
    for path, text_before, text_after in edits:
        is_whole_package = path in old.packages | new.packages and None in (text_before, text_after)
        if path in scripts or (old.parts.get(path) != new.parts.get(path) and not is_whole_package):
            found.add(path)
    return found
