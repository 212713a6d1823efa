"""A status that is written as a word or a sign, where a list has no box."""

import re
import unicodedata

from agent_queue.core.tasklists.items import Item, Slot
from agent_queue.taskfile.not_now import PUT_OFF

_WHOLLY = r"\b(?! (?:when|except|in part)\b)"
DONE_WORD = rf"(?:done|completed?|finished|shipped|merged|implemented){_WHOLLY}"
DONE_SIGNS = "✅✔✓☑"
_DONE = re.compile(rf"{DONE_WORD}|(yes|true|x){_WHOLLY}")
_OPEN = re.compile(r"to ?do|pending|not (yet )?started|open|ready|planned|new|backlog|no")
_DROPPED = re.compile(rf"(?:{PUT_OFF}|skipped)\b")
_OPEN_SIGNS = " \ufe0f⬜☐🔲◻□⚪[]-–—*_`"


def _words(status: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", status).lower()))


def is_done(status: str) -> bool:
    is_sign = status.strip(_OPEN_SIGNS).startswith(tuple(DONE_SIGNS)) and not re.search(
        r"[^\W\d_]", status
    )
    return is_sign or bool(_DONE.match(_words(status)))


def apply(item: Item, status: str) -> None:
    """A status that we do not know is held, like a mark that we do not know."""
    words, signs = _words(status), status.strip(_OPEN_SIGNS)
    if is_done(status):
        item.state, item.held_because = "done", None
    elif item.state != "done" and signs and not _OPEN.fullmatch(words):
        item.state, item.held_because = "held", f"its status is {status}"
        item.optional = bool(_DROPPED.match(words))


def slot(start: int, status: str) -> Slot:
    """The place of a status in markdown. What we write there follows its style."""
    end = start + len(status)
    if re.fullmatch(r"\[.?\]", status):
        return Slot(start, end, "[x]", "[ ]")
    if status.strip("-–—") and not re.search(r"\w", status):
        return Slot(start, end, "✅", "⬜")
    done, undone = ("yes", "no") if status.lower() in ("yes", "no") else ("done", "todo")
    style = str.upper if status.isupper() else str.lower if status.islower() else str.capitalize
    return Slot(start, end, style(done), style(undone))
