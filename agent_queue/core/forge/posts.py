"""What we write on a forge."""

import re

from agent_queue.core.text import clipped

MAX_BODY = 60_000
_UNSEEN = "\u200b"
_KEYWORD = r"(?i)\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?|reopen(?:s|ed)?)(:?\s+)"
_REFERENCE = r"((?:[\w.-]+/[\w.-]+)?[#!]\d+|GH-\d+|https?://\S+/(?:issues|pulls?)/\d+)"


def harmless(text: str) -> str:
    """It reads the same, but mentions nobody and closes no issue."""
    text = re.sub(r"(?<!\w)@(?=\w)", f"@{_UNSEEN}", clipped(text, MAX_BODY))
    return re.sub(
        f"{_KEYWORD}(?=[\\\\[(<]*{_REFERENCE})",
        lambda found: f"{found[1][:2]}{_UNSEEN}{found[1][2:]}{found[2]}",
        text,
    )


def closing_only(message: str, task_text: str) -> str:
    """A commit message that closes no issue but those that its task names, and does not say to leave open."""

    def defused(found: re.Match[str]) -> str:
        is_named = re.search(rf"{re.escape(found[3])}(?!\d)", task_text)
        is_forbidden = re.search(
            rf"(?i)(\bnot|n['’]t|\bnever|\bwithout)\b[^.\n]*{re.escape(found[3])}(?!\d)", task_text
        )
        return (
            found[0] if is_named and not is_forbidden else f"{found[1]}{found[2]}(see {found[3]})"
        )

    return re.sub(_KEYWORD + _REFERENCE, defused, message)
