"""Settles an indirect requirement of a go.mod as Go does, by taking the higher version."""

import re

from agent_queue.core.conflicts import declarations

_INDIRECT = re.compile(
    r"(?m)^(?:(?:\r?\n)?require)?[ \t]+"
    r"(?P<module>\S+)[ \t]+(?P<version>v\d\S*)[ \t]*// indirect\b.*\n"
)
_EMPTY_BLOCK = re.compile(r"(?m)^\r?\nrequire \(\r?\n\)\r?\n")


def agreeing(base: str, text: str, other: str) -> str:
    """Return one side's go.mod, with the indirect requirements that both sides raised settled.

    Raise ValueError if one of the texts is malformed.
    """
    old_versions, other_versions = _required(base), _required(other)
    also_indirect = {found["module"] for found in _INDIRECT.finditer(other)}

    def settled(found: re.Match[str]) -> str:
        module, version = found["module"], found["version"]
        if module not in other_versions:
            return found[0]
        lower, higher = sorted((version, other_versions[module]), key=_precedence)
        if module in old_versions and _precedence(lower) <= _precedence(old_versions[module]):
            return found[0]  # A side has left it alone, or has lowered it on purpose.
        if module in also_indirect:
            return re.sub(r"(?<=\s)v\d\S*(?=\s*//)", lambda _: higher, found[0], count=1)
        if lower == higher:
            return ""  # The other side requires it directly.
        return found[0]

    return _EMPTY_BLOCK.sub("", _INDIRECT.sub(settled, text))


def _required(text: str) -> dict[str, str]:
    found = declarations.read("go.mod", text.replace("\r\n", "\n") + "\n")
    return {each.name: each.version for each in found if each.table == "require"}


def _precedence(version: str) -> tuple[list[int], bool, list[tuple[int, int, str]]]:
    """Return what orders semantic versions. A pseudo-version is a pre-release among them."""
    release, _, pre_release = version.partition("+")[0].partition("-")
    parts = []
    for part in pre_release.split("."):
        if part.isdecimal():
            parts.append((0, int(part), ""))
        else:
            parts.append((1, 0, part))
    return [int(number) for number in re.findall(r"\d+", release)], not pre_release, parts
