"""Joins two additions to a changelog, so that each entry stays under its heading."""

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
    """One heading of a changelog, with the entries below it."""

    gap: str  # the blank lines above it
    heading: str  # with the blank lines below it; the entries above the first heading have none
    rank: str  # the same for headings of one level
    entries: list[str]

    @property
    def title(self) -> str:
        return self.heading.strip()


def is_changelog(path: str) -> bool:
    """Return whether the file's name is that of a changelog.

    A bare, lower-case `changelog` may be a script, or Debian's, whose entries are versions.
    """
    found = _NAME.fullmatch(path)
    if found is None:
        return False
    stem, extension = found.groups()
    return bool(extension) or not stem.islower()


def joined(ours: str, theirs: str, following: str) -> str | None:
    """Return two additions to a changelog as one text, or None if it is unclear how.

    Both were put in at the same place, above the text `following`.
    """
    first, our_end = _sections(ours)
    second, their_end = _sections(theirs)
    if not first or not second:
        return ours + theirs

    # Both may start with the same bare headings, as when both begin a new release.
    text = ""
    while len(first) > 1 and len(second) > 1 and first[0].title == second[0].title:
        if first[0].entries or second[0].entries:
            break
        shared = first.pop(0)
        second.pop(0)
        text += shared.gap + shared.heading
    if not _can_stand_together(first, second, following):
        return None

    merged = {section.title: section for section in first}
    for section in second:
        if section.title in merged:
            merged[section.title] = _with_entries(merged[section.title], section, our_end)
        else:
            merged[section.title] = section
    sections = sorted(merged.values(), key=lambda section: bool(section.heading))

    line_break = "\r\n" if ours.endswith("\r\n") else "\n"
    for index, section in enumerate(sections):
        gap = section.gap
        if not gap and index > 0 and section.title in (first[0].title, second[0].title):
            gap = line_break
        text += gap + section.heading + "".join(section.entries)

    if sections[-1].title == first[-1].title:
        return text + our_end
    return text + their_end


def _can_stand_together(first: list[Section], second: list[Section], following: str) -> bool:
    """Return whether both sides' sections can be joined with no entry changing its heading.

    Different headings must be of one level, name no version, and not take in older entries.
    """
    ours = [section.title for section in first if section.heading]
    theirs = [section.title for section in second if section.heading]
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
    """Return our section, followed by those entries of theirs that it lacks."""
    known = {entry.strip() for entry in ours.entries}
    fresh = [entry for entry in theirs.entries if entry.strip() not in known]
    if fresh and ours.entries and not _BULLET.match(fresh[0]):  # paragraphs stay apart
        fresh[0] = (theirs.gap or our_end) + fresh[0]
    return ours._replace(
        heading=max(ours.heading, theirs.heading, key=len), entries=ours.entries + fresh
    )


def _sections(text: str) -> tuple[list[Section], str]:
    """Return the sections of a piece of changelog, and the blank lines at its end."""
    lines = text.splitlines(keepends=True)
    sections: list[Section] = []
    gap = ""
    for number, line in enumerate(lines):
        if not line.strip():
            gap += line
            continue

        last = sections[-1] if sections else None
        if last and last.heading and not last.entries and not gap and _UNDERLINE.match(line):
            sections[-1] = last._replace(heading=last.heading + line)
        elif rank := _rank(lines, number):
            sections.append(Section(gap, line, rank, []))
        elif last is None:
            sections.append(Section(gap, "", "", [line]))
        elif not last.entries:
            sections[-1] = last._replace(heading=last.heading + gap, entries=[line])
        elif _BULLET.match(line) and indent_of(line) <= indent_of(last.entries[0]):
            last.entries.append(gap + line)
        else:
            last.entries[-1] += gap + line  # the entry goes on
        gap = ""
    return sections, gap


def _rank(lines: list[str], number: int) -> str:
    """Return a text that stands for the level of a heading, or "" if the line is no heading."""
    line = lines[number]
    below = lines[number + 1 : number + 4]
    if marked := _MARKED_HEADING.match(line):
        return marked[1]
    if _BULLET.match(line) or line[0].isspace():
        return ""
    if below and _UNDERLINE.match(below[0]):
        return f"underlined with {below[0][0]}"
    next_text = next((each for each in below if each.strip()), "")
    stands_apart = number == 0 or not lines[number - 1].strip()
    if stands_apart and _BULLET.match(next_text):
        return "plain"
    return ""
