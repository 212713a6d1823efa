"""A Makefile's test target."""

import re

from agent_queue.core.toolchains.folder import Folder

_NAMES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them
_RULE = re.compile(r"^([^\s:=#][^:=#\n]*):(?!:*=)", re.MULTILINE)


def check(folder: Folder) -> str | None:
    name = next((name for name in _NAMES if folder.has(name)), None)
    if not name or folder.has("conf.py", "source/conf.py"):  # Sphinx checks prose, not code
        return None
    targets = {target for rule in _RULE.findall(folder.text(name)) for target in rule.split()}
    for target in ("test", "check"):
        if target in targets:
            # Unless it is declared phony, a target with a folder of its name counts as up to date.
            is_phony = re.search(
                rf"^\.PHONY\s*:(?:.|(?<=\\)\n)*\b{target}\b", folder.text(name), re.MULTILINE
            )
            return (
                f"make -B {target}"
                if folder.at(target).files and not is_phony
                else f"make {target}"
            )
    return None
