"""Reading from a command's output what the sandbox refused it."""

import json
import re
from collections.abc import Iterable, Sequence

from agent_queue.core.text import unique

_REFUSED = re.compile(
    r"(?i)permission denied|operation not permitted|read-only file system|EACCES|EPERM|AccessDenied"
)
_PATH = re.compile(
    r"""['"`‘](/[^'"`’\n]+)['"`’]|(?:(?<![\w./:~-])|(?<=://))(/[\w.@+-][\w.@+/=-]*)"""
)
MOST = 5


def paths_in(output: str) -> Sequence[str]:
    """The last path of each line that tells of a refusal, since the first may be the program that speaks."""
    found = []
    for line in output.splitlines():
        if _REFUSED.search(line[:2000]) and (paths := _PATH.findall(line[:2000])):
            quoted, bare = paths[-1]
            found.append(quoted or bare.rstrip("."))
    return unique(found)


def variables_in(output: str, withheld: Iterable[str]) -> list[str]:
    return [name for name in withheld if re.search(rf"\b{re.escape(name)}\b", output)]


def setting(entries: Sequence[str]) -> str:
    """A line for the settings file."""
    return f"sandbox_allow: {json.dumps(list(entries), ensure_ascii=False)}"
