"""Reads our own syntax within a box.

It looks like `Title -- description #tag !high (id: x) (after: y) (files: a, b) (role: r) [1]`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from textwrap import dedent

from agent_queue.core.parse import PRIORITIES, as_tag, split_list
from agent_queue.core.tasklists.items import Item
from agent_queue.core.text import unique
from agent_queue.taskfile.outline import Box, Heading

_TOKEN = re.compile(
    r"""
      (?P<literal> (?P<ticks>`++) .+? (?<!`)(?P=ticks)(?!`) )
    | \\(?P<escaped> [\\#!(（\[<—`~-] )
    | (?P<comment> <!-- .*? --> )
    | [(（] \s* (?P<field>
        id|after|files|role|may-change | review (?=\s*[:：]\s*(?:person|agent)\s*[)）]) )
      \s*[:：] (?P<value> (?:[^()（）]|[(（][^()（）]*[)）])*+ ) [)）]
    | (?<!\S) \#(?P<tag> (?![\d.]+(?![\w-])) \w[^\s\#,.;:!?()\[\]*"']* ) (?![^\s,.;:!?)])
    | (?<!\S) !(?P<priority> high|normal|low|10|[1-9] ) (?!\S)
    | (?<!\S) (?P<numbers> (?:\[\d{1,9}\]\s*+)++ )
      (?= $ | \#\w | !\w | \((?:id|after|files|role|review|may-change): )
    | (?<=\s) (?P<dash> --|— ) (?=\s)
    """,
    re.VERBOSE | re.IGNORECASE,
)
CHECKPOINT = re.compile(
    r"(?i)[\W\d]*(T\d+\W+)?(final )?(checkpoint|チェックポイント)[\s\d*]*($|[-—–:：(])"
)


@lru_cache(maxsize=1)
def _prose(headings: tuple[Heading, ...]) -> str:
    """Return the text that these sections have outside their boxes."""
    return "\n".join(line for heading in headings for line in heading.prose)


def state_of(box: Box) -> str:
    """Return the state that the box's mark gives. A mark that we do not know holds it."""
    return {"": "open", "x": "done", "X": "done"}.get(box.mark, "held")


def item_from(box: Box, text: str | None = None) -> Item:
    """Return the box as a task.

    A dialect that has signs of its own passes the text that is left without them.
    """
    item = Item(line=box.line, end=box.end, title="", state="open", boxes={box.line: ""})
    _set_state(item, box)
    item.prose = _prose(box.headings)
    item.headers = tuple(heading.text for heading in box.headings)
    tags = list(filter(None, map(header_tag, item.headers)))

    if text is None:
        text = box.text
    title, *summary = _take_annotations(item, text, tags)
    item.title = title or " ".join(box.text.split())
    item.description = "\n".join([*summary, dedent("\n".join(box.body))]).strip()

    for token in _wrapped_tokens(box):
        if token["tag"]:
            tags.append(as_tag(token["tag"]))
        _annotate(item, token)
    item.tags = unique(tags)
    item.is_checkpoint = bool(CHECKPOINT.match(item.title))
    return item


def _set_state(item: Item, box: Box) -> None:
    """Make the item done, held or optional, as its box says."""
    if state_of(box) == "done":
        item.state = "done"
    elif state_of(box) == "held":
        item.state = "held"
        item.held_because = f"its mark is [{box.mark}], which tools read differently"
    elif box.text.startswith("~~"):
        item.state = "held"
        item.held_because = "it is struck out"
    if box.starred:
        item.make_optional()


def _take_annotations(item: Item, text: str, tags: list[str]) -> list[str]:
    """Move the text's annotations to the item, and its tags to `tags`.

    Return what is left: the title, and then the summary if a dash sets one off.
    """
    parts = [""]
    position = 0
    for token in _TOKEN.finditer(text):
        parts[-1] += text[position : token.start()]
        position = token.end()
        if token["literal"] or token["escaped"]:
            parts[-1] += token["literal"] or token["escaped"]
        elif token["dash"] and len(parts) == 1:
            parts.append("")
        elif token["dash"]:
            parts[-1] += token["dash"]
        elif token["tag"]:
            tags.append(as_tag(token["tag"]))
        else:
            _annotate(item, token)
    parts[-1] += text[position:]
    return [" ".join(part.split()) for part in parts]


def take_marks(item: Item, box: Box) -> None:
    """Give a task the `may-change` and `review` marks of a box in its checklist."""
    if not any("(" in line or "（" in line for line in (box.text, *box.body[: box.wrapped])):
        return
    step = item_from(box)
    item.may_change += step.may_change
    if step.review and item.review != "person":
        item.review = step.review


def _wrapped_tokens(box: Box) -> Iterator[re.Match[str]]:
    """Yield the annotations at the ends of a box's further lines, as when an editor wraps it."""
    for line in box.body[: box.wrapped]:
        end = len(line)
        trailing = []
        for token in reversed(list(_TOKEN.finditer(line))):
            touches_a_word = line[: token.start()][-1:].strip()
            text_after = line[token.end() : end].strip()
            is_annotation = token["field"] or token["tag"] or token["priority"]
            if touches_a_word or text_after or not is_annotation:
                break
            end = token.start()
            trailing.append(token)
        yield from reversed(trailing)


def _annotate(item: Item, token: re.Match[str]) -> None:
    """Set the item's field that one annotation, such as `!high` or `(after: x)`, names."""
    field = (token["field"] or "").lower()
    values = split_list(re.sub("[，、]", ",", token["value"] or "").replace("`", ""))
    if token["priority"]:
        item.priority = PRIORITIES.get(token["priority"].lower()) or int(token["priority"])
    elif token["numbers"]:
        item.after_ids += tuple(map(int, re.findall(r"\d+", token["numbers"])))
    elif field == "after":
        item.after += values
    elif field == "files":
        item.files += values
    elif field == "may-change":
        item.may_change += values
    elif field == "id" and values:
        item.key = values[0]
    elif field == "role" and values:
        item.role = values[0]
    elif field == "review":
        item.review = values[0].lower()


def header_tag(header: str) -> str:
    """Return the tag that a header gives its tasks, without its links and markup."""
    return as_tag(re.sub(r"\]\([^)]*\)|[\[\]*`,]", "", header))
