"""Finds the boxes and headers of a markdown file, with their lines.

The mistune library decides what is code or a comment.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from msgspec import Struct

from agent_queue.core.errors import QueueError
from agent_queue.taskfile import repairs
from agent_queue.taskfile.repairs import BULLET, LIST_ITEM

Note = tuple[int, str]  # a line of the file, and what the user is told about it

MAX_BYTES = 10_000_000
MAX_LINE = 20_000
MAX_DEPTH = 16
_MAX_FRONT_MATTER_LINES = 1000

_ODD_SPACES = "\u00a0\u2000-\u200b\u202f\u2060\u3000"
_GAP = rf"[ \t{_ODD_SPACES}]"
_ODD_BULLET = r"(?:[•◦▪▫‣⁃●○·・–—−－＊\uf0b7\uf0a7]|\d{1,9}\.\))"  # The two codes are Word's.
_ANY_BULLET = rf"(?:{BULLET}|{_ODD_BULLET})"
# A word processor's box is one sign, which stands for these marks.
SIGNS = {"☐": " ", "☑": "x", "☒": "x"}
BOX = re.compile(
    rf"(?P<lead>\ufeff?(?:{_GAP}|>)*+)"
    rf"(?P<bullets>(?:{_ANY_BULLET}{_GAP}++){{0,{MAX_DEPTH + 1}}}|{_ANY_BULLET})"
    rf"(?P<bracket>[\[［【])?"
    rf"(?P<mark>(?(bracket){_GAP}{{0,2}}[^\]\[］】\d\s]?{_GAP}{{0,2}}|[{''.join(SIGNS)}]))"
    rf"(?(bracket)[\]］】](?![(\[])|\ufe0f?)"
    rf"(?P<star>\\?\*(?={_GAP}))?(?P<text>.*)"
)
HEADING_BOX = re.compile(
    rf"\ufeff? {{0,3}}#{{1,6}}{_GAP}++(?:{BULLET}{_GAP}++)?(?P<bracket>[\[［【])?"
    rf"(?P<mark>(?(bracket){_GAP}{{0,2}}[xXｘＸ~/-]?{_GAP}{{0,2}}|[{''.join(SIGNS)}]))"
    rf"(?(bracket)[\]］】](?![(\[])|\ufe0f?){_GAP}*+(?P<text>\S.*)"
)
_NEARLY_A_BOX = re.compile(
    r"(?!\s*\|)\W{0,24}?(?:\w{1,3}(?:\.\d+)*[.)]?\s\W{0,4}?)?"
    r"(?:\[(?:[-=>~!?/]{2,3}|(?i:xx|wip|todo))\](?![(\[])"
    r"|\\?\[\s+\\?\]|\\\[[xX]?\\\]|[(（]\s[)）]|[☐⬜🔲□◻❏❑▢]|<input[^>]*checkbox)\W*\w"
)
DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)(?!\s*- )[\s|:-]+")
FIELD = re.compile(
    r"(?i)(?:[-*+]\s+)?[*_]{0,2}(?:current |\w{1,20} ?[(（])?"
    r"(?P<name>status|dependencies|depends on|blocked by)[)）]?[*_]{0,2}"
    r"\s?[:：][*_]{0,2}\s*(?P<value>.*)"
)
BARE_STATUS = re.compile(
    r"(?i)[*_]{0,2}(?P<value>[✅✔✓⬜⏳🚧🔄❌⛔]\ufe0f? ?[*_]{0,2}"
    r"(?:done|completed?|finished|to ?do|pending|not started|in progress|blocked|skipped)"
    r"[*_]{0,2}(?: \([^()]*\))?[.!]?[*_]{0,2})"
)
_WORK_WITHOUT_A_BOX = re.compile(
    rf"\s*{_ANY_BULLET}{_GAP}+[*_]{{0,2}}"
    rf"(?:[⏳⌛🚧🔄🔜⭕]|(?:TODO|FIXME|WIP)\b|(?i:to ?do)[*_]{{0,2}}:)\W*\w"
)
# A short line that is bold or ends in a colon serves as a header for the list under it.
LABEL = re.compile(
    r"\s*+(?:[-*+] )?(?=\*\*[^*]+\*\*$|.*:[*_]{0,2}$)[*_]{0,2}(?P<text>[^#*|:][^*|]{0,79}?)[:*_]+"
)
_PLAIN_BULLET = re.compile(rf"{_ANY_BULLET}{_GAP}++(?!```|~~~).*\w")
_HASHES = re.compile(r" {0,3}#{1,6}[ \t]+(?=\S)")
_UNDERLINE = re.compile(r" {0,3}(?:=+|-+)[ \t]*")
_OTHER_BLOCK = re.compile(r"\s*(<|```|~~~|---|\*\*\*|___|>|\|)")
# Line numbers travel through the parser between two private-use characters.
_STAMP = re.compile("\ue000(\\d+)\ue001")


class Heading(Struct, eq=False):
    line: int
    level: int
    text: str
    prose: list[str] = []
    path: "tuple[Heading, ...]" = ()  # those that enclose it and itself, less the file's lone title
    mark: str | None = None  # that of its box, if it begins with one


class Box(Struct, eq=False):
    """This is a list item with a checkbox, from its own `line` to the `end` of its body."""

    line: int
    mark: str
    text: str
    starred: bool
    indent: int
    end: int
    parent: "Box | None" = None
    children: "list[Box]" = []
    headings: tuple[Heading, ...] = ()  # those that enclose it, less the file's lone title
    label: str = ""  # what introduces its list, as "**Checks:**" does
    body: list[str] = []
    wrapped: int = 0  # how many of those lines are the same paragraph as its text


class Outline(Struct):
    """This is the structure of one markdown file. Its lines are counted from 1."""

    name: str
    lines: list[str]
    front_matter: dict[str, Any]
    body_start: int  # the lines of front matter
    boxes: list[Box]
    headings: list[Heading]
    hidden: list[Note]  # what looks like a box and is none, and why
    title: str = ""
    starts: list[int] = []  # where each line begins in the text
    # the lines of fields, statuses, bullets and table delimiters that are no code or comment
    in_paragraphs: set[int] = set()

    def enclosing(self, line: int) -> tuple[Heading, ...]:
        """Return the headings that enclose the line, outermost first."""
        index = bisect_right(self.headings, line, key=lambda heading: heading.line)
        return self.headings[index - 1].path if index else ()

    def bullets_of_work(self) -> list[int]:
        """Return the lines of bullets that have a sign or word for open work, and no box."""
        lines = sorted(self.in_paragraphs)
        return [line for line in lines if _WORK_WITHOUT_A_BOX.match(self.lines[line - 1])]

    def plain_bullets(self) -> list[int]:
        """Return the lines of the bullets that have no box, and are not indented."""
        return [line for line in self.in_paragraphs if _PLAIN_BULLET.match(self.lines[line - 1])]


def split_lines(text: str) -> list[str]:
    """Return the lines with their ends.

    The `splitlines` method would also break at characters that markdown does not.
    """
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def mark_of(box: re.Match[str]) -> str:
    """Return the mark of a line that matched `BOX`, as it would be between plain brackets."""
    if not box["bracket"]:
        return SIGNS[box["mark"]]
    return box["mark"]


def plain_mark(box: re.Match[str]) -> str:
    """Return the box's mark without spaces, and with a full-width letter as a plain one."""
    return unicodedata.normalize("NFKC", _plain_indent(mark_of(box))).strip()


def _is_list_item(box: re.Match[str]) -> bool:
    """Return whether the box has a bullet, or is a sign or a plain box that serves as one."""
    if box["bullets"] or not box["bracket"]:
        return True
    return box["mark"] in (" ", "x", "X") and box["text"][:1].isspace()


def parse(text: str, name: str, labels: re.Pattern[str] | None = None) -> Outline:
    """Return the outline of a markdown text, in which `labels` count as headings too."""
    whole_lines = split_lines(text.removeprefix("\ufeff"))
    lines = [line.rstrip("\r\n") for line in whole_lines]
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE and BOX.match(line):
            message = f"{name} line {number} is over {MAX_LINE:,} characters."
            raise QueueError("too_large", message, "shorten it")

    front_matter, body_start = _front_matter(lines, name)
    outline = Outline(name, lines, front_matter, body_start, boxes=[], headings=[], hidden=[])
    bom_length = int(text.startswith("\ufeff"))
    outline.starts = list(accumulate(map(len, whole_lines), initial=bom_length))

    found = {number: match for number, line in enumerate(lines, 1) if (match := BOX.match(line))}
    headed = [repairs.as_heading(line, labels) for line in lines]
    stamped = [
        _stamp(headed, number, found.get(number))
        for number in range(body_start + 1, len(lines) + 1)
    ]
    _find_blocks(outline, stamped, found)
    signs = {line for line, box in found.items() if not box["bracket"] and not box["bullets"]}
    unread = {line - body_start - 1 for line in signs - {box.line for box in outline.boxes}}
    if (dedented := repairs.with_signs_dedented(stamped, unread)) != stamped:
        _find_blocks(outline, dedented, found)

    seen = {box.line for box in outline.boxes}
    seen.update(heading.line for heading in outline.headings if heading.mark is not None)
    for number, match in found.items():
        if number not in seen:
            outline.hidden.append((number, _why_hidden(match, number <= body_start)))
    for number, line in enumerate(lines, 1):
        if number not in found and number not in seen and _NEARLY_A_BOX.match(line[:MAX_LINE]):
            outline.hidden.append((number, "it only looks like a box: write `- [ ]`"))
    _attach_text(outline)
    return outline


def _find_blocks(outline: Outline, stamped: list[str], found: dict[int, re.Match[str]]) -> None:
    """Set the outline's boxes, headings and fields from the stamped lines of its body."""
    outline.headings = []
    outline.in_paragraphs = set()
    boxes = _walk(_block_tokens(repairs.without_inner_fences(stamped)), None, 0, outline, found)
    outline.boxes = sorted(boxes, key=lambda box: box.line)
    outline.headings.sort(key=lambda heading: heading.line)


def _block_tokens(lines: list[str]) -> list[dict[str, Any]]:
    """Return mistune's tree of the blocks in these lines."""
    import mistune  # Most landings read no task list, and are spared this import.

    state = mistune.BlockState()
    state.process("\n".join(lines) + "\n")
    mistune.BlockParser(max_nested_level=MAX_DEPTH + 2).parse(state)
    return state.tokens


def _why_hidden(match: re.Match[str], in_front_matter: bool) -> str:
    """Return why a line that looks like a box is none."""
    if in_front_matter:
        return "it is in the front matter"
    if not match["text"].strip():
        return "it has no text"
    if _is_list_item(match):
        return "it is inside code, a comment or a paragraph"
    return "it has no bullet: write `- [ ]`"


def _front_matter(lines: list[str], name: str) -> tuple[dict[str, Any], int]:
    """Return the YAML between the file's opening `---` lines, and how many lines it takes."""
    start = next((index for index, line in enumerate(lines) if line.strip()), 0)
    opening = [line.rstrip() for line in lines[start : start + _MAX_FRONT_MATTER_LINES]]
    if opening[:1] != ["---"] or "---" not in opening[1:]:
        return {}, 0
    first_entry = next((line for line in opening[1:] if line and not line.startswith("#")), "")
    if not re.match(r"[\w-]+\s*:(\s|$)", first_entry):
        return {}, 0
    import yaml

    end = opening.index("---", 1)
    try:
        return yaml.load("\n".join(opening[1:end]), yaml.BaseLoader), start + end + 1
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = start + 2 + getattr(mark, "line", 0)
        raise QueueError(
            "bad_front_matter", f"{name} line {line} is not valid YAML.", f"edit {name}"
        ) from error


def _plain_indent(text: str) -> str:
    """Return the text with plain spaces for its tabs and its unusual spaces."""
    return re.sub(f"[{_ODD_SPACES}]", " ", text).expandtabs(4)


def _stamp(lines: list[str], number: int, box: re.Match[str] | None) -> str:
    """Return a line for mistune, with its number stamped in if we need to find it again.

    That is so of a box, a bullet, a heading, a field and a table's delimiter. Mistune keeps no
    line numbers.
    """
    stamp = f"\ue000{number}\ue001"
    if box and _is_list_item(box) and box["text"].strip():
        bullets = re.sub(_ODD_BULLET, "-", box["bullets"] or "-")
        bullets = re.sub(rf"({BULLET}){_GAP}*", r"\1 ", bullets)
        return f"{_plain_indent(box['lead'])}{bullets}{stamp}{box['text']}"

    line = lines[number - 1].replace("\ue000", "")
    text = line.lstrip()
    indent = line[: len(line) - len(text)]
    line = _plain_indent(indent) + re.sub(r"^(#+)\u00a0", r"\1 ", text)
    if hashes := _HASHES.match(line):
        return hashes[0] + stamp + line[hashes.end() :]
    is_read = FIELD.match(line) or BARE_STATUS.fullmatch(line.rstrip())
    is_bullet = _WORK_WITHOUT_A_BOX.match(line) or _PLAIN_BULLET.match(line)
    if is_read or is_bullet or DELIMITER_ROW.fullmatch(line):
        return line + stamp

    underlined = number < len(lines) and _UNDERLINE.fullmatch(lines[number])
    if underlined and re.search(r"\w", text) and not text.startswith(("```", "~~~")):
        return line + stamp
    return line


def _walk(
    tokens: list[dict[str, Any]],
    parent: Box | None,
    depth: int,
    outline: Outline,
    found: dict[int, re.Match[str]],
) -> Iterator[Box]:
    """Yield the boxes among mistune's tokens, and add headings and fields to the outline.

    `found` has the match of each line that looks like a box.
    """
    if depth > MAX_DEPTH:
        raise QueueError(
            "too_deep", f"{outline.name} nests lists over {MAX_DEPTH} deep.", "flatten the list"
        )
    for token in tokens:
        children = token.get("children", [])
        owner = parent
        if token["type"] == "heading" and not depth:
            if stamp := _STAMP.search(token["text"]):
                outline.headings.append(_new_heading(int(stamp[1]), token, outline))
        elif token["type"] in ("paragraph", "block_text"):
            outline.in_paragraphs.update(map(int, _STAMP.findall(token["text"])))
        elif token["type"] == "list_item" and children:
            stamp = _STAMP.match(children[0].get("text", ""))
            if stamp and int(stamp[1]) in found:
                line = int(stamp[1])
                owner = _new_box(line, found[line], parent)
                yield owner

        is_nesting = token["type"] in ("list", "block_quote")
        yield from _walk(children, owner, depth + is_nesting, outline, found)


def _new_heading(line: int, token: dict[str, Any], outline: Outline) -> Heading:
    """Return a token's heading. A box is no part of its text, which a tick must not change."""
    level = token["attrs"]["level"]
    if box := HEADING_BOX.match(outline.lines[line - 1]):
        text = re.sub(r" #+$", "", " ".join(box["text"].split()))
        return Heading(line, level, text, mark=plain_mark(box).lower())
    return Heading(line, level, " ".join(_STAMP.sub("", token["text"]).split()))


def _new_box(line: int, match: re.Match[str], parent: Box | None) -> Box:
    """Return the box of a line that matched `BOX`, and add it to its parent's children."""
    box = Box(
        line=line,
        mark=plain_mark(match),
        text=match["text"].strip(),
        starred=bool(match["star"]),
        indent=len(_plain_indent(match["lead"])),
        end=line,
        parent=parent,
    )
    if parent:
        parent.children.append(box)
    return box


def _attach_text(outline: Outline) -> None:
    """Give each box its headers and its indented lines, and each header the prose below it."""
    boxes = {box.line: box for box in outline.boxes}
    headings = {heading.line: heading for heading in outline.headings}
    tops = [heading for heading in outline.headings if heading.level == 1]
    title = None
    if len(tops) == 1 and tops[0] is outline.headings[0]:
        title = tops[0]
        outline.title = title.text

    enclosing: tuple[Heading, ...] = ()
    section: Heading | None = None
    owner: Box | None = None
    for number, line in enumerate(outline.lines[outline.body_start :], outline.body_start + 1):
        if number in headings:
            section = headings[number]
            owner = None
            if section is not title:
                outer = [each for each in enclosing if each.level < section.level]
                section.path = (*outer, section)
            enclosing = section.path
        elif number in boxes:
            owner = boxes[number]
            owner.headings = enclosing
        elif line.strip():
            owner = _add_to_body(owner, number, line)
            if owner is None and section and not _UNDERLINE.fullmatch(line):
                section.prose.append(line.rstrip())


def attach_labels(outline: Outline) -> None:
    """Give each box the label that stands above the run of boxes which it is in."""
    starts = {box.line for box in outline.boxes}
    in_boxes = {line for box in outline.boxes for line in range(box.line, box.end + 1)}
    latest: dict[Box | None, str] = {}
    for box in outline.boxes:
        above = box.line - 1
        while above and not outline.lines[above - 1].strip():
            above -= 1
        line = _plain_indent(outline.lines[above - 1]).rstrip() if above else ""
        label = LABEL.fullmatch(line)
        if label and above not in starts and len(line) - len(line.lstrip()) <= box.indent:
            box.label = label["text"]
        elif above in in_boxes:
            box.label = latest.get(box.parent, "")
        latest[box.parent] = box.label


def _add_to_body(owner: Box | None, number: int, line: str) -> Box | None:
    """Add a line to the box that it belongs to, and return that box, if there is one.

    It is `owner` if the line runs on from it, or else the nearest of it and its ancestors that is
    indented less than the line.
    """
    margin = line[: len(line) - len(line.lstrip(" \t>\u00a0"))]
    indent = len(_plain_indent(margin))
    is_block = LIST_ITEM.match(line) or _OTHER_BLOCK.match(line)
    runs_on = owner and owner.end == number - 1 and not is_block
    while owner and indent <= owner.indent and not runs_on:
        owner = owner.parent
    if owner is None:
        return None

    if not is_block and number == owner.line + owner.wrapped + 1 and len(line) <= MAX_LINE:
        owner.wrapped += 1
    if owner.body and owner.end < number - 1:
        owner.body.append("")
    owner.body.append(_plain_indent(line).rstrip())
    owner.end = number
    return owner
