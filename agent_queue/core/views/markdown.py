"""Putting an agent's or a user's words on a Markdown page, where they must stay text."""

import re

from agent_queue.core.text import one_line

# A word with one of these could become a tag, an entity, a link or an image.
_ACTIVE = re.compile(r"<[A-Za-z/!?]|&#?\w+;|\][(:\[]")
# GitHub takes a backtick that follows a bare address for a part of it, so that it opens no code.
_ADDRESS_AT_END = re.compile(r"(?i)(?:://|www\.)\S*$")
# A heading or a fence, which may be inside a list or a quotation.
_BLOCK_MARK = re.compile(r"^([>\s*+\d.)-]*)(#+(?= |$)|~{3,}) ?")
_TABLE_RULE = re.compile(r"[\s|:=-]*")
_MAX_QUOTED = 4000  # A question often ends a long paragraph.


def inline(text: str, limit: int = 500) -> str:
    """Return the text as one line, in which whatever could act is code.

    That needs no backslashes, which a terminal would show.
    """
    line = one_line(text, limit)
    if "``" in line or "\\`" in line:
        line = re.sub(r"[\\`]*`", "`", line)
    if line.count("`") % 2:
        line = line.replace("`", "'")
    if not _ACTIVE.search(line):
        return line

    parts = line.split("`")
    parts[::2] = (re.sub(r"\S+", _as_code_if_active, part) for part in parts[::2])
    parts[:-1:2] = (_ADDRESS_AT_END.sub(r"\g<0> ", part) for part in parts[:-1:2])
    return "`".join(parts).replace("``", "` `")


def _as_code_if_active(word: re.Match[str]) -> str:
    return f"`{word[0]}`" if _ACTIVE.search(word[0]) else word[0]


def quotation(text: str) -> list[str]:
    """Return the lines of the text as a quotation, after a blank line.

    Each is a paragraph of its own, so that nothing can begin in one line and end in another.
    """
    lines = [inline(line, _MAX_QUOTED) for line in text.splitlines()]
    lines = [line for line in lines if not _TABLE_RULE.fullmatch(line)]
    if not lines:
        return []
    lines = [_BLOCK_MARK.sub(r"\1`\2` ", line) for line in lines]
    return ["", *"\n>\n".join(f"> {line}" for line in lines).splitlines()]


def code(text: str) -> list[str]:
    """Return the lines of a program's output as a block of code, after a blank line."""
    lines = [f"    {line}" for line in text.splitlines() if line.strip()]
    return ["", *lines] if lines else []
