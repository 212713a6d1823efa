"""Finds a Makefile's test target."""

import re

from agent_queue.core.toolchains.folder import Folder

_NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*):(?!:*=)", re.MULTILINE)


def check(folder: Folder) -> str | None:
    """Return the command that runs the Makefile's `test` or `check` target, if it has one."""
    name = next((name for name in _NAMES if folder.has(name)), None)
    if not name or folder.has("conf.py", "source/conf.py"):  # Sphinx checks prose, not code
        return None

    text = folder.text(name)
    targets = {target for rule in _RULE.findall(text) for target in rule.split()}
    for target in ("test", "check"):
        if target not in targets:
            continue
        # Unless it is declared phony, a target with a folder of its name counts as up to date.
        is_phony = re.search(rf"^\.PHONY\s*:(?:.|(?<=\\)\n)*\b{target}\b", text, re.MULTILINE)
        if folder.at(target).files and not is_phony:
            return f"make -B {target}"
        return f"make {target}"
    return None
