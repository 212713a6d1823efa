"""The verdict that ends an agent's last message."""

import re
from typing import Literal, NamedTuple

from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.text import clipped, printable

# A command's output may quote anything, so only its very end counts. A model may list options under its question.
OF_A_COMMAND = 5
OF_A_MODEL = 40
MAX_TEXT = 4000

HOW_TO_END = """\
End with one of these lines, and be honest: giving up is always allowed, and costs nothing.
  `DONE` if the whole task is done.
  `NO CHANGE: why` if it was done already.
  `QUESTION: text` if a person must decide something. Your work is kept, and you get the answer.
  `BLOCKED: why` if it cannot be done, or only in part. Never leave a stub or weaken a test or the check."""

Word = Literal["DONE", "NO CHANGE", "QUESTION", "BLOCKED", "APPROVE", "CHANGES"]
_BARE: tuple[Word, ...] = ("DONE", "APPROVE")
_WITH_TEXT: tuple[Word, ...] = ("NO CHANGE", "QUESTION", "BLOCKED", "CHANGES")
_DECORATION = " \t*`#_"  # models wrap such lines in markdown


class Verdict(NamedTuple):
    word: Word
    text: str = ""


def verdicts(message: str | None, window: int = OF_A_MODEL) -> list[Verdict]:
    """Each with the lines that follow it, up to the next."""
    found: list[Verdict] = []
    goes_on = False
    for line in _prose_lines(message or "")[-window:]:
        if verdict := _verdict_in(line):
            found.append(verdict)
            goes_on = True
        elif line.lstrip(_DECORATION).startswith(("COMMIT:", "QUALITY:")):
            goes_on = False
        elif goes_on:
            found[-1] = Verdict(found[-1].word, f"{found[-1].text}\n{line}".strip())
    return [Verdict(word, clipped(printable(text), MAX_TEXT)) for word, text in found if not _is_nothing(word, text)]


def _prose_lines(message: str) -> list[str]:
    outside_code = re.sub(r"(?ms)^```[^\n]*\n.*?^```[ \t]*\n(?=.*\S)", "", message[-20 * MAX_TEXT :])
    return [line for line in outside_code.splitlines() if line.strip() and not line.startswith("```")]


def _verdict_in(line: str) -> Verdict | None:
    if line.startswith("  "):  # as when the brief is echoed
        return None
    bare = line.strip(_DECORATION)
    for word in _BARE:
        if re.match(rf"{word}[*`]*($|[.!:]| [-—–])", bare):
            return Verdict(word)
    for word in _WITH_TEXT:
        if found := re.match(rf"{word}[*`]*(:[*]*|$)(.*)", bare):
            return Verdict(word, found[2].strip())
    return None


def _is_nothing(word: Word, text: str) -> bool:
    """As in a form that is filled in with `BLOCKED: none`."""
    return word in ("QUESTION", "BLOCKED", "CHANGES") and text.lower().rstrip(".") in ("none", "n/a", "no", "-")


def need_in(message: str | None, window: int = OF_A_MODEL) -> NeedsPerson | None:
    """It outweighs a `DONE` beside it."""
    for word, text in verdicts(message, window):
        if word in ("QUESTION", "BLOCKED"):
            return NeedsPerson("answer" if word == "QUESTION" else "help", text or "it gave no reason")
    return None


def says(message: str | None, *words: Word, window: int = OF_A_MODEL) -> bool:
    return any(verdict.word in words for verdict in verdicts(message, window))


def has_verdict(message: str | None) -> bool:
    return says(message, "DONE", "NO CHANGE", "QUESTION", "BLOCKED")
