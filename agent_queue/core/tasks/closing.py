"""What an agent's closing message says beside its verdict: a commit message, and notes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.text import one_line

CLOSING_LINES = 40  # A keyword counts only this near the end.
MAX_SUBJECT = 500
MAX_NOTE = 400

# Models wrap such a line in markdown, either the keyword alone or the whole line.
_KEYWORD = re.compile(
    r"(?:#+ |[-*] )?(?P<opening>[*`]*)(?P<word>COMMIT|REWORD|NOTE|QUALITY)"
    r"(?P<closing>[*`]*:(?:[*`]+(?=\s|$))?)\s*(?P<text>.*)"
)
_CONSENT = re.compile(r"[\W_]*(?i:(?:final )?(?:verdict|status|result)\W+)?DONE[\W_]*")
_NO_CHANGE = re.compile(r"[\W_]*NO CHANGE[*`]*(?::[*`]*\s*|$)")
_OTHER_VERDICT = re.compile(r"[\W_]*(?:QUESTION|BLOCKED)\b")
_SUBJECT_WORDS = ("COMMIT", "REWORD")
_EMPTY_NOTES = ("", "none", "n/a", "nothing", "-")


class Closing(NamedTuple):
    """These are the parts of a closing message."""

    description: str = ""  # the message without its keyword lines, notes, `DONE` and `NO CHANGE`
    subject: str | None = None
    body: str = ""  # what stands under the subject
    rewords: bool = False  # the subject and the body replace those of an earlier attempt
    notes: tuple[str, ...] = ()

    @property
    def gist(self) -> str:
        """Return the description, or the subject if that is all that the agent said."""
        return self.description or self.subject or ""


class _Part(NamedTuple):
    """A part is a keyword's line with the lines under it. Ordinary text has no keyword."""

    word: str
    text: str
    lines: list[str]


def read(message: str | None) -> Closing:
    """Split an agent's message into its parts. Of several commit messages, the last counts."""
    parts = _parts(_without_closing_fence((message or "").splitlines()))
    description = "\n".join(line for part in parts if part.word != "NOTE" for line in part.lines)
    notes = [" ".join([part.text, *part.lines]) for part in parts if part.word == "NOTE"]
    closing = Closing(
        re.sub(r"\n\s*\n", "\n\n", description).strip(),
        notes=tuple(one_line(note, MAX_NOTE) for note in notes if not _is_empty(note)),
    )

    for part in reversed(parts):
        if part.word in _SUBJECT_WORDS and part.text:
            return closing._replace(
                subject=one_line(part.text, MAX_SUBJECT),
                body="\n".join(part.lines).strip(),
                rewords=part.word == "REWORD",
            )
    return closing


def unless_it_asks(message: str | None) -> str | None:
    """Return the message, or None if it is a question or a call for help, and so no account."""
    if any(map(_OTHER_VERDICT.match, (message or "").splitlines())):
        return None
    return message


def without_folder(message: str, folder: str | None) -> str:
    """Make the paths in the agent's worktree relative, since no later reader has that folder."""
    if not folder:
        return message
    return re.sub(rf"{re.escape(folder)}(?![\w-])", ".", message.replace(f"{folder}/", ""))


def leading_up_to(message: str | None, question: str) -> str:
    """Return what the message says before this question, or nothing if it does not ask that."""
    description = read(message).description
    place = description.rfind(question.partition("\n")[0])
    return description[: max(0, place)].rpartition("\n")[0].strip()


def _parts(lines: Sequence[str]) -> list[_Part]:
    """Group the lines under their keywords. A note ends at a blank line, and any part at `DONE`."""
    filled = [index for index, line in enumerate(lines) if line.strip()]
    closing_starts = min(filled[-CLOSING_LINES:], default=0)

    parts = [_Part("", "", [])]
    for index, line in enumerate(lines):
        keyword = _KEYWORD.fullmatch(line.strip())
        ends_note = parts[-1].word == "NOTE" and not line.strip()
        if keyword and index >= closing_starts:
            parts.append(_Part(keyword["word"], _text_of(keyword), []))
        elif _CONSENT.fullmatch(line) or ends_note:
            parts.append(_Part("", "", [""]))
        elif verdict := _NO_CHANGE.match(line):
            parts.append(_Part("", "", [line[verdict.end() :]]))
        elif _OTHER_VERDICT.match(line):
            parts.append(_Part("", "", [line]))
        elif parts[-1].word in _SUBJECT_WORDS and not parts[-1].text:
            parts[-1] = parts[-1]._replace(text=line.strip())  # The keyword stood alone.
        else:
            parts[-1].lines.append(line)
    return parts


def _text_of(keyword: re.Match[str]) -> str:
    """Return what follows a keyword, without the markdown that encloses it or the whole line."""
    text = keyword["text"]
    if keyword["closing"] == ":":
        text = text.removesuffix(keyword["opening"])
    if text.count("`") == 2 and text[0] == text[-1] == "`":
        return text.strip("`")
    return text


def _without_closing_fence(lines: list[str]) -> list[str]:
    """Return the lines without the fences of a code block that only dresses a commit message."""
    fences = [index for index, line in enumerate(lines) if line.lstrip().startswith("```")]
    if len(fences) < 2:
        return lines
    start, end = fences[-2:]
    above = _KEYWORD.fullmatch("\n".join(lines[:start]).rstrip().rpartition("\n")[2].strip())
    is_announced = above and above["word"] in _SUBJECT_WORDS and not _text_of(above)
    if not is_announced and not _KEYWORD.fullmatch(lines[start + 1].strip()):
        return lines
    return [*lines[:start], "", *lines[start + 1 : end], "", *lines[end + 1 :]]


def _is_empty(note: str) -> bool:
    return note.strip().lower().rstrip(".") in _EMPTY_NOTES
