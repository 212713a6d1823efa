"""Merges the dependency tables of a manifest by key. The rest of it is merged as text."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from agent_queue.core.conflicts import declarations, keyed, splitting
from agent_queue.core.conflicts.declarations import TABLES, Declaration
from agent_queue.core.conflicts.go_versions import agreeing
from agent_queue.core.conflicts.keyed import Keys, Table, Unmergeable

# (base, ours, theirs) -> git's merge of them, or None if it conflicts
MergeLines = Callable[[str, str, str], str | None]

# These are no dependency tables, but have such tables among their keys.
_PARENTS = re.compile(
    r"pnpm|catalogs|project(\.optional-dependencies)?|dependency-groups|tool\.(uv|poetry)|workspace"
)


class Outcome(NamedTuple):
    text: str | None  # None if git's own conflict markers are to stay
    conflict: str | None = None  # why it is one


def merge(path: str, base: str, ours: str, theirs: str, merge_lines: MergeLines) -> Outcome:
    """Merge a manifest that both sides have changed, whether git finds a conflict in it or not."""
    name = posixpath.basename(path)
    if name == "go.mod":
        with suppress(ValueError):
            ours, theirs = agreeing(base, ours, theirs), agreeing(base, theirs, ours)

    by_lines = merge_lines(base, ours, theirs)
    sides = [_plain(text) for text in (base, ours, theirs)]
    try:
        old, first, second = (set(declarations.read(name, text)) for text in sides)
    except (ValueError, RecursionError):
        if by_lines is None:
            return Outcome(None, "it cannot be read")
        return Outcome(by_lines)

    if contested := _contested(first - old, second - old):
        why = f"the two sides want different versions of {', '.join(contested)}"
        if by_lines is None:
            return Outcome(None, why)
        return Outcome(_marked(by_lines, base, ours, contested), why)

    wanted = sorted((first & second) | (first - old) | (second - old))
    if by_lines is not None and _declares(name, _plain(by_lines), wanted):
        return Outcome(by_lines)

    form = keyed.Format(partial(_split, name), partial(_settle, merge_lines))
    with suppress(ValueError):
        if name.endswith(".toml"):
            _refuse_renumbering(sides)
        by_key = keyed.merge(form, sides[0], sides[1], sides[2])
        if _declares(name, by_key, wanted):
            return Outcome(_written_like(ours, by_key))
    if by_lines is not None and not _declares(name, sides[1], sorted(first)):
        return Outcome(by_lines)  # It had an entry twice before.
    return Outcome(None, "both sides changed the same part of it")


def _refuse_renumbering(sides: list[str]) -> None:
    """Raise Unmergeable if both sides changed the sections of one repeated header.

    Such a section is known only by its number, which a deletion above it shifts.
    """
    by_header: dict[str, list[list[str]]] = defaultdict(lambda: [[], [], []])
    for side, text in enumerate(sides):
        for key, section in splitting.toml_sections(text).entries.items():
            if key.startswith("["):
                by_header[key.rstrip("0123456789")][side].append(section.text)
    for base, ours, theirs in by_header.values():
        if base != ours != theirs != base:
            raise Unmergeable


def _plain(text: str) -> str:
    """Return the text with Unix line ends, one of them at its end, and no byte order mark."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n") + "\n"


def _written_like(model: str, text: str) -> str:
    """Undo `_plain`, so that the text has the line ends and the byte order mark of `model`."""
    if not model.endswith("\n"):
        text = text.removesuffix("\n")
    if "\r\n" in model:
        text = text.replace("\n", "\r\n")
    if model.startswith("\ufeff"):
        text = "\ufeff" + text
    return text


def _declares(name: str, text: str, wanted: list[Declaration]) -> bool:
    """Return whether the manifest is well formed, and has just these declarations, each once."""
    try:
        return sorted(declarations.read(name, text)) == wanted
    except ValueError:
        return False


def _contested(ours: set[Declaration], theirs: set[Declaration]) -> list[str]:
    """Return the dependencies to which these new declarations give different versions."""
    versions: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
    for side, declared in enumerate((ours, theirs)):
        for each in declared:
            versions[each.name][side].add(each.version)
    # One side may say more, as with a source beside the version.
    return sorted(
        name for name, (one, other) in versions.items() if not (one <= other or other <= one)
    )


def _marked(merged: str, base: str, ours: str, names: list[str]) -> str:
    """Put conflict markers around the new lines that name these dependencies.

    Git saw no conflict there, and without markers an agent could leave both versions in.
    """
    spellings = "|".join(re.escape(name).replace(r"\-", "[-_.]") for name in names)
    mention = re.compile(rf"(?i)(?<![\w/-])({spellings})(?![\w/-])")
    old_lines, our_lines = set(base.splitlines()), set(ours.splitlines())

    text = ""
    for line in merged.splitlines():
        if line in old_lines or not mention.search(line):
            text += f"{line}\n"
        elif line in our_lines:
            text += f"<<<<<<< target\n{line}\n=======\n>>>>>>> work\n"
        else:
            text += f"<<<<<<< target\n=======\n{line}\n>>>>>>> work\n"
    return _written_like(merged.removeprefix("\ufeff"), text)


def _split(name: str, keys: Keys, text: str) -> Table | None:
    """Cut up the file, a dependency table or what holds one. Return None for anything else."""
    if name == "go.mod":
        if not keys:
            return splitting.go_directives(text)
        if len(keys) == 1 and TABLES[name].fullmatch(keys[0].partition(" ")[0]):
            return splitting.go_block(text)
        return None

    dotted = ".".join(keys)
    if keys and not (TABLES[name].fullmatch(dotted) or _PARENTS.fullmatch(dotted)):
        return None
    if name == "package.json":
        return splitting.json_object(text)
    if name == "pnpm-workspace.yaml":
        return splitting.indented(text, has_head=bool(keys))
    if not keys:
        return splitting.toml_sections(text)
    if len(keys) == 1:
        return splitting.toml_assignments(text)
    return splitting.toml_array(text, declarations.requirement_key)


def _settle(merge_lines: MergeLines, _keys: Keys, base: str, ours: str, theirs: str) -> str:
    """Merge by lines an entry that both sides changed, or raise Unmergeable."""
    merged = merge_lines(base, ours, theirs)
    if merged is None:
        raise Unmergeable
    return merged
