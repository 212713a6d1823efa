"""Reads from a command's output what the sandbox refused it."""

import json
import re
from collections.abc import Iterable, Sequence

from agent_queue.core.text import unique

_REFUSED = re.compile(
    r"(?i)permission denied|operation not permitted|read-only file system|EACCES|EPERM|AccessDenied"
)
_PATH = re.compile(
    r"""['"`‘](/[^'"`’\n]+)['"`’]|(?:(?<![\w./:~-])|(?<=://))"""
    # A space ends a path that has no quotes, except in these folders of macOS.
    r"(/[\w.@+-](?:[\w.@+/=-]|(?<=/Application) (?=Support)|(?<=/Group) (?=Containers))*)"
)
# SwiftPM says the first, and Chrome the others.
_NESTED = re.compile(
    r"(?i)sandbox_apply: Operation not permitted"
    r"|sandbox initialization failed: Operation not permitted|Failed to initialize sandbox"
)
_LONGEST_LINE = 2000
MOST = 5


def paths_in(output: str) -> Sequence[str]:
    """Return the paths that the output says were refused.

    The last path of each such line is taken, since the first may be the program that speaks.
    """
    found = []
    for line in output.splitlines():
        line = line[:_LONGEST_LINE]
        if not _REFUSED.search(line):
            continue
        if paths := _PATH.findall(line):
            quoted, bare = paths[-1]
            found.append(quoted or bare.rstrip("."))
    return unique(found)


def shows_nested_sandbox(output: str) -> bool:
    """Return whether a tool failed to start a sandbox of its own, as on macOS it must in ours."""
    return bool(_NESTED.search(output))


def variables_in(output: str, withheld: Iterable[str]) -> list[str]:
    """Return those of the withheld variables that the output mentions."""
    return [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", output)]


def setting(entries: Sequence[str]) -> str:
    """Return the line for the settings file that allows these entries."""
    return f"sandbox_allow: {json.dumps(list(entries), ensure_ascii=False)}"
