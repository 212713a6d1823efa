"""Git's configuration as one worktree sees it, and the same settings as the text of a file."""

from collections.abc import Iterable
from typing import NamedTuple

from agent_queue.git.command import Git


class Setting(NamedTuple):
    scope: str
    key: str
    value: str


def read(git: Git, *source: str) -> list[Setting]:
    """Return every setting in force, with the included files resolved. Of two with one key, the later decides."""
    words = git.attempt("config", "-z", "--show-scope", *source, "--list").out.split("\0")
    settings = []
    for scope, entry in zip(words[::2], words[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        settings.append(Setting(scope, key, value if has_value else "true"))
    return settings


def as_file(settings: Iterable[tuple[str, str]]) -> str:
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, has_subsection, name = rest.rpartition(".")
        if has_subsection:
            section = f"{section} {_quoted(subsection)}"
        lines.append(f"[{section}]\n\t{name} = {_quoted(value)}\n")
    return "".join(lines)


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
