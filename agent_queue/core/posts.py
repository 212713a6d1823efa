"""This module keeps what we write on a forge from mentioning people or closing issues."""

import re

from agent_queue.core.text import clipped

MAX_BODY = 60_000
_UNSEEN = "\u200b"
_KEYWORD = r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(:?\s+)"
_NEGATION = r"(?i)(\bnot|n['’]t|\bnever|\bwithout)\b[^.\n]*"
_REFERENCE = r"((?:[\w.-]+/[\w.-]+)?[#!]\d+|GH-\d+|https?://\S+/(?:issues|pulls?)/\d+)"


def harmless(text: str) -> str:
    """Return text that reads the same, but mentions nobody and closes no issue."""

    def break_keyword(found: re.Match[str]) -> str:
        keyword, gap = found[1], found[2]
        return f"{keyword[:2]}{_UNSEEN}{keyword[2:]}{gap}"

    text = re.sub(r"(?<!\w)@(?=\w)", f"@{_UNSEEN}", text[: MAX_BODY + 1])
    text = re.sub(f"{_KEYWORD}(?=[\\\\[(<]*{_REFERENCE})", break_keyword, text)
    return clipped(text, MAX_BODY)  # The unseen characters count too.


def without_home(text: str, home: str) -> str:
    """Return the text with `~` for the home folder, whose name is often its user's."""
    if home == "/":
        return text
    return re.sub(rf"(?<![\w.-]){re.escape(home)}(?![\w-]|\.\w)", "~", text)


def closing_only(message: str, task_text: str) -> str:
    """Return the commit message, reworded so that it closes only the issues that it should.

    Those are the issues that its task names, and does not say to leave open.
    """

    def defused(found: re.Match[str]) -> str:
        keyword, gap, reference = found.groups()
        mention = rf"{re.escape(reference)}(?!\d)"
        is_named = re.search(mention, task_text)
        is_forbidden = re.search(rf"{_NEGATION}{mention}", task_text)
        if is_named and not is_forbidden:
            return found[0]
        return f"{keyword}{gap}(see {reference})"

    return re.sub(_KEYWORD + _REFERENCE, defused, message)
