"""Telling a mistyped branch name from a new one."""

import posixpath
import re
from collections.abc import Sequence
from difflib import SequenceMatcher

_DEFAULT_BRANCHES = ("main", "master", "trunk")
_ONE_SLIP_IN_FOUR = 0.75


def near_match(name: str, branches: Sequence[str], remote: str | None) -> str | None:
    """Return the existing branch that this name was probably meant to be."""
    ref_prefix = rf"^(refs/)?(heads/|(remotes/)?{re.escape(remote or 'origin')}/)"
    bare = re.sub(ref_prefix, "", name).casefold()
    likeness = {branch: _likeness(bare, branch.casefold()) for branch in branches}
    close = [branch for branch in branches if likeness[branch] >= _ONE_SLIP_IN_FOUR]
    if close:
        return max(close, key=likeness.__getitem__)

    if bare in _DEFAULT_BRANCHES:
        for branch in branches:
            if branch in _DEFAULT_BRANCHES:
                return branch
    return None


def _likeness(name: str, other: str) -> float:
    """Return how alike two branch names are, from 0 to 1."""
    # `night-2` beside `night-1` is the next of a series, not a slip.
    if re.findall(r"\d+", name) != re.findall(r"\d+", other):
        return 0
    if posixpath.dirname(name) == posixpath.dirname(other):  # a shared `feature/` says nothing
        name = posixpath.basename(name)
        other = posixpath.basename(other)
    return SequenceMatcher(None, name, other).ratio()
