"""Telling a mistyped branch name from a new one."""

import posixpath
import re
from collections.abc import Sequence
from difflib import SequenceMatcher

_DEFAULT_BRANCHES = ("main", "master", "trunk")
_ONE_SLIP_IN_FOUR = 0.75


def near_match(name: str, branches: Sequence[str], remote: str | None) -> str | None:
    """Return the existing branch that this name was probably meant to be."""
    bare = re.sub(
        rf"^(refs/)?(heads/|(remotes/)?{re.escape(remote or 'origin')}/)", "", name
    ).casefold()
    likeness = {branch: _likeness(bare, branch.casefold()) for branch in branches}
    if close := [branch for branch in branches if likeness[branch] >= _ONE_SLIP_IN_FOUR]:
        return max(close, key=likeness.__getitem__)
    if bare in _DEFAULT_BRANCHES:
        return next((branch for branch in branches if branch in _DEFAULT_BRANCHES), None)
    return None


def _likeness(name: str, other: str) -> float:
    if re.findall(r"\d+", name) != re.findall(
        r"\d+", other
    ):  # `night-2` beside `night-1` is the next of a series
        return 0
    if posixpath.dirname(name) == posixpath.dirname(other):  # a shared `feature/` says nothing
        name, other = posixpath.basename(name), posixpath.basename(other)
    return SequenceMatcher(None, name, other).ratio()
