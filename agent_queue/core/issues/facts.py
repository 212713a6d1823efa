"""These types hold what a forge tells us of issues. Times are the forge's own, in seconds."""

from typing import NamedTuple


class Issue(NamedTuple):
    number: int
    url: str
    title: str
    body: str
    author: str
    labels: tuple[str, ...]
    is_open: bool
    updated_at: float
    comments: int


class Link(NamedTuple):
    """This refers to an issue that blocks another, or is a sub-issue of it."""

    name: str  # such as #7, or owner/name#7 in another repository
    number: int | None  # None in another repository
    is_open: bool


class Links(NamedTuple):
    blockers: tuple[Link, ...] = ()
    children: tuple[Link, ...] = ()


class Labelling(NamedTuple):
    """Someone added this label to an issue."""

    label: str
    by: str
    at: float


class History(NamedTuple):
    """This tells who labelled an issue, and when it was last edited."""

    labellings: tuple[Labelling, ...]
    edited_at: float  # its title or text cannot have changed after this; 0 if neither ever has


class Comment(NamedTuple):
    id: int  # a later one has a higher id
    author: str
    text: str
