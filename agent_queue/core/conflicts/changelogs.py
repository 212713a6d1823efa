"""Joining two additions to a changelog, so that each entry stays under its heading."""

import re
from typing import NamedTuple

from agent_queue.core.text import indent_of

_NAME = re.compile(
    r"(?i)(?:.*/)?(change_?log|changes|news|history|release[-_]?notes)(\.(?:md|rst|txt|adoc))?"
)
_BULLET = re.compile(r"\s*([-*+]|\d+[.)])\s")
_MARKED_HEADING = re.compile(r"(#+|=+)\s")
_UNDERLINE = re.compile(r"([=~^-])\1{2,}\s*$")


class Section(NamedTuple):
    gap: str  # the blank lines above it
    heading: str  # with the blank lines below it; the entries above the first heading have none
    rank: str  # the same for headings of one level
    entries: list[str]

    @property
    def title(self) -> str:
        return self.heading.strip()


def is_changelog(path: str) -> bool:
    """A bare `changelog` may be a script, or Debian's, whose entries are versions."""
    found = _NAME.fullmatch(path)
    return found is not None and not (found[1].islower() and not found[2])


def joined(ours: str, theirs: str, following: str) -> str | None:
    """Both were put in above `following`. None if it is unclear where one belongs."""
    (first, our_end), (second, their_end) = _sections(ours), _sections(theirs)
    if not first or not second:
        return ours + theirs
    shared = []  # as when both begin a new release, and a part of it
    while (
        first[1:]
        and second[1:]
        and first[0].title == second[0].title
        and not first[0].entries + second[0].entries
    ):
        shared.append(first.pop(0))
        second.pop(0)
    if not _can_stand_together(first, second, following):
        return None
    line_break = "\r\n" if ours.endswith("\r\n") else "\n"
    merged = {section.title: section for section in first}
    for section in second:
        known = merged.get(section.title)
        merged[section.title] = _with_entries(known, section, our_end) if known else section
    sections = sorted(merged.values(), key=lambda section: bool(section.heading))
    text = "".join(section.gap + section.heading for section in shared)
    for index, section in enumerate(sections):
        needs_gap = index > 0 and (
            section.title == first[0].title or section.title == second[0].title
        )
        text += section.gap or line_break * needs_gap
        text += section.heading + "".join(section.entries)
    return text + (our_end if sections[-1].title == first[-1].title else their_end)


def _can_stand_together(first: list[Section], second: list[Section], following: str) -> bool:
    ours, theirs = (
        [section.title for section in side if section.heading] for side in (first, second)
    )
    if len(set(ours)) < len(ours) or len(set(theirs)) < len(theirs):
        return False
    if not (ours and theirs) or ours == theirs:
        return True
    ranks = {section.rank for section in first + second if section.heading}
    has_versions = any(re.search(r"(?i)\d|unreleased", title) for title in ours + theirs)
    next_lines = following.lstrip("\r\n").splitlines(keepends=True)[:10]
    takes_in_old_entries = bool(next_lines) and not _rank(next_lines, 0)
    return len(ranks) == 1 and not has_versions and not takes_in_old_entries


def _with_entries(ours: Section, theirs: Section, our_end: str) -> Section:
    known = {entry.strip() for entry in ours.entries}
    fresh = [entry for entry in theirs.entries if entry.strip() not in known]
    if fresh and ours.entries and not _BULLET.match(fresh[0]):  # paragraphs stay apart
        fresh[0] = (theirs.gap or our_end) + fresh[0]
    return ours._replace(
        heading=max(ours.heading, theirs.heading, key=len), entries=ours.entries + fresh
    )


def _sections(text: str) -> tuple[list[Section], str]:
    """And the blank lines at its end."""
    lines = text.splitlines(keepends=True)
    sections: list[Section] = []
    gap = ""
    for number, line in enumerate(lines):
        if not line.strip():
            gap += line
            continue
        if (
            sections
            and sections[-1].heading
            and not (gap or sections[-1].entries)
            and _UNDERLINE.match(line)
        ):
            sections[-1] = sections[-1]._replace(heading=sections[-1].heading + line)
        elif rank := _rank(lines, number):
            sections.append(Section(gap, line, rank, []))
        elif not sections:
            sections.append(Section(gap, "", "", [line]))
        elif not sections[-1].entries:
            sections[-1] = sections[-1]._replace(heading=sections[-1].heading + gap, entries=[line])
        elif _BULLET.match(line) and indent_of(line) <= indent_of(sections[-1].entries[0]):
            sections[-1].entries.append(gap + line)
        else:
            sections[-1].entries[-1] += gap + line
        gap = ""
    return sections, gap


def _rank(lines: list[str], number: int) -> str:
    """Empty for a line that is no heading."""
    line, below = lines[number], lines[number + 1 : number + 4]
    if marked := _MARKED_HEADING.match(line):
        return marked[1]
    if _BULLET.match(line) or line[0].isspace():
        return ""
    if below and _UNDERLINE.match(below[0]):
        return f"underlined with {below[0][0]}"
    next_text = next((each for each in below if each.strip()), "")
    stands_apart = number == 0 or not lines[number - 1].strip()
    return "plain" if stands_apart and _BULLET.match(next_text) else ""
