"""This module tells which of the ignored files that an agent has written were meant to land."""

import posixpath
import re
from collections.abc import Collection, Iterable

from agent_queue.core.gate.discovery import stem
from agent_queue.core.gate.findings import Finding
from agent_queue.core.text import listing

RULES = ".gitignore"
_SOURCE = re.compile(
    r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|scala|rb|php|cs|swift|c|cc|cpp|h|hpp|sh|sql|vue|svelte|exs?"
    r"|lua)$"
)
_OUTPUT_FOLDER = re.compile(
    r"\..*|node_modules|venv|env|vendor|dist|build|_build|out|target|coverage|htmlcov|tmp"
    r"|gen(erated)?|__.*__|.*\.egg-info"
)
_COMPILER_INPUT = re.compile(r"\.([cm]?tsx?|jsx|coffee|pyx|proto|y|l|in)$")
_GENERATED = re.compile(r"_version\.py$|\.d\.ts$|\.min\.js$|_pb2|\.pb\.|[._]gen(erated)?\.")


def is_output_folder(name: str) -> bool:
    return bool(_OUTPUT_FOLDER.fullmatch(name))


def could_be_source(path: str) -> bool:
    """Return whether the path looks like source code that no build has generated."""
    is_output = any(map(is_output_folder, path.split("/")[:-1])) or _GENERATED.search(path)
    return bool(_SOURCE.search(path)) and not is_output


def written_as_source(paths: Iterable[str], tracked: Collection[str], mentions: str) -> list[str]:
    """Return the ignored files that the work refers to, and that no compiler has made.

    `mentions` is the rest of the work and what the agent said. A compiler's output has a tracked
    namesake.
    """
    compiled = {stem(path) for path in tracked if _COMPILER_INPUT.search(path)}
    words = set(re.findall(r"[\w-]+", mentions))
    return [path for path in paths if stem(path) not in compiled and _known_as(path) in words]


def _known_as(path: str) -> str:
    """Return the name by which other code would import this file."""
    if stem(path) in ("__init__", "index", "mod"):
        return posixpath.basename(posixpath.dirname(path))
    return stem(path)


def finding(path: str) -> Finding:
    """Return the finding for a source file that git ignores."""
    text = (
        f"{path} is ignored by git. "
        "If it belongs to the project, change .gitignore to let it in; else delete it"
    )
    return Finding("ignored_file", path, text)


def no_longer_ignored(paths: Collection[str]) -> Finding:
    """Return the finding for files from before the work that git no longer ignores.

    Set-up's `.env` must not land, and a lock file that the task is to commit must not be dropped
    unseen.
    """
    text = (
        f"{listing(paths)} was here before the work, and is left out. "
        "Ignore it again, or `touch` it if it must land"
    )
    return Finding("ignored_file", RULES, text)
