"""Reads and writes a status that is a word or a sign, where a list has no box."""

import re
import unicodedata

from agent_queue.core.tasklists.items import Item, Slot
from agent_queue.taskfile.not_now import PUT_OFF

_WHOLLY = r"\b(?! (?:when|except|in part)\b)"
DONE_WORD = rf"(?:done|completed?|finished|shipped|merged|implemented){_WHOLLY}"
DONE_SIGNS = "✅✔✓☑"
_DONE = re.compile(rf"{DONE_WORD}|(yes|true|x|closed|passed){_WHOLLY}")
_OPEN = re.compile(r"to ?do|pending|not (yet )?started|open|ready|planned|new|backlog|no")
_DROPPED = re.compile(rf"(?:{PUT_OFF}|skipped)\b")
_ENDS_AS_DONE = re.compile(
    rf"(?:[{DONE_SIGNS}]\ufe0f? ?[*_]{{0,2}}(?i:{DONE_WORD})|[(\[](?i:{DONE_WORD})[)\]]"
    r"|\s[-–—] [*_]{0,2}(?:DONE|COMPLETED?))[*_]{0,2}(?: \([^()]*\)| [\d/-]+)?[*_.!\s]*$"
)
_OPEN_SIGNS = " \ufe0f⬜☐🔲◻□⚪[]-–—*_`"


def _words(status: str) -> str:
    """Return the status in lower case, without its signs and markup."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", status).lower()))


def is_done(status: str) -> bool:
    """Return whether the status is a tick with no letters, or begins with a word like "done"."""
    has_tick = status.strip(_OPEN_SIGNS).startswith(tuple(DONE_SIGNS))
    if has_tick and not re.search(r"[^\W\d_]", status):
        return True
    return bool(_DONE.match(_words(status)))


def is_open(status: str) -> bool:
    """Return whether the status is blank, an empty box, or a word like "pending"."""
    return not status.strip(_OPEN_SIGNS) or bool(_OPEN.fullmatch(_words(status)))


def is_dropped(status: str) -> bool:
    """Return whether the status begins with a word like "skipped" or "deferred"."""
    return bool(_DROPPED.match(_words(status)))


def apply(item: Item, status: str) -> None:
    """Set the item's state from a status. One that we do not know holds it, as a mark would."""
    if is_done(status):
        item.state = "done"
        item.held_because = None
    elif item.state != "done" and not is_open(status):
        item.state = "held"
        item.held_because = f"its status is {status}"
        item.optional = is_dropped(status)


def hold_if_disputed(item: Item, text: str) -> None:
    """Hold an open box whose text ends by saying that it is done. It then blocks nothing."""
    if item.state == "open" and _ENDS_AS_DONE.search(text):
        item.state = "held"
        item.held_because = "its box is open, but its text says that it is done"
        item.optional = True


def slot(start: int, status: str) -> Slot:
    """Return the place of a status in markdown, with what to write there in the same style."""
    end = start + len(status)
    if re.fullmatch(r"\[.?\]", status):
        return Slot(start, end, "[x]", "[ ]")
    if status.strip("-–—") and not re.search(r"\w", status):
        return Slot(start, end, "✅", "⬜")

    done, undone = "done", "todo"
    if status.lower() in ("yes", "no"):
        done, undone = "yes", "no"
    if status.isupper():
        return Slot(start, end, done.upper(), undone.upper())
    if status.islower():
        return Slot(start, end, done, undone)
    return Slot(start, end, done.capitalize(), undone.capitalize())
