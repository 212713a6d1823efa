"""The verdict in an agent's last message.

A message is read once, whole and as it was written. Doubt is always resolved towards caution: a
refusal counts wherever it stands and however it is dressed, while consent must be plain and near
the end.
"""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from agent_queue.core.model.status import NeedsPerson
from agent_queue.core.tasks.completion import MAX_RESULT_BYTES
from agent_queue.core.text import clipped, printable, tail_of, unique

MAX_TEXT = 4000
CONSENT_LINES = 40  # consent counts only this near the end
_QUOTED_REVIEW_BYTES = 200

HOW_TO_END = """\
End with one of these lines, and be honest: giving up is always allowed, and costs nothing.
  `DONE` if the whole task is done. Put nothing else on that line.
  `NO CHANGE: why` if it was done already.
  `QUESTION: text` if a person must decide something. Your work is kept, and you get the answer.
  `BLOCKED: why` if it cannot be done, or only in part. \
Never leave a stub or weaken a test or the check."""

HOW_TO_END_A_REVIEW = """\
End with one of these lines:
  `APPROVE` if it may land as it is. Put nothing else on that line.
  `CHANGES: what the author must do` if it may not."""

Redact = Callable[[str], str]
_REFUSALS = ("BLOCKED", "QUESTION", "CHANGES")
_OTHER_KEYWORDS = ("COMMIT:", "REWORD:", "NOTE:", "QUALITY:")

_MARKDOWN = " \t*`#_"  # models wrap such lines in it
_ANY_WORD = re.compile("DONE|NO CHANGE|APPROVE|(?i:QUESTION|BLOCKED|CHANGES)")
_TEMPLATE = re.compile(
    "|".join(map(re.escape, re.findall(r"`[^`]+` if \w+ \w+", HOW_TO_END + HOW_TO_END_A_REVIEW)))
)
_LINE = re.compile(
    r"""
    (?P<lead> [^\w+"']{0,40} (?:\d{1,3}[.)] [^\w"']{1,9})?
              (?i:(?:final\ )?(?:verdict|status|result|outcome|conclusion|state) \W{1,9})? _{0,2} )
    (?P<qualifier> (?i:not|partly|partially|mostly|almost|half|requests?|requesting) [ _] )?
    (?P<word> DONE | NO\ CHANGE | QUESTIONS? | BLOCKED | APPROVE | CHANGES )
    (?![^\W_] | [._/-]\w | \s*=)
    (?P<rest> .* )
    """,
    re.VERBOSE,
)
_LATER_IN_A_LINE = re.compile(
    r"(?:[.!?;,] +[*`]*|\w +[*]*)(?P<word>BLOCKED|QUESTION|CHANGES)[*`]*:(?P<rest>.*)"
)
_IN_OTHER_CASE = re.compile(
    r"(?i)[*#_ ]{0,6}(?P<word>blocked|question|changes)[*_]*:[*_]*(?P<rest> +\S.*)"
)
_MENTIONED_REFUSAL = re.compile(r"\b(?:BLOCKED|QUESTION|CHANGES)\b(?![./-]\w)")
_EMPTY_ANSWERS = ("none", "n/a", "no", "false", "nothing")
_HEDGE = re.compile(
    r"(?i)^\W*(?:(?:no|false|n/a)\s*(?:$|[^\w\s])"
    r"|(?:not|nope|never|partial|partly|partially|mostly|almost|nearly)\b)"
    r"|(?<!nothing )\b(?:but|except|apart from)\b"
    r"|\b(?:not really|not yet|not quite|in part|half|a stub|stubbed)\b|^\?"
)
_QUALITY = re.compile(r"(?i)\W*quality\W*?:[\s*`]*(1(?:\.0*)?|0(?:\.\d*)?|\.\d+)\W*")


class Statement(NamedTuple):
    """This is what an author's message came to.

    Its texts are redacted, so nothing is ever decided from them.
    """

    verdict: Literal["DONE", "NO CHANGE"] | NeedsPerson | None
    quality: float | None
    summary: str
    is_echo: bool = False  # it repeats a part of its brief

    @property
    def need(self) -> NeedsPerson | None:
        """Return what the author needs from a person, if it asked a question or is blocked."""
        return self.verdict if isinstance(self.verdict, NeedsPerson) else None

    @property
    def declares_no_change(self) -> bool:
        return self.verdict == "NO CHANGE"


SILENCE = Statement(None, None, "")


class Review(NamedTuple):
    """What a reviewer's message came to."""

    verdict: Literal["APPROVE", "CHANGES"] | None
    text: str = ""  # what it asks for, or why it has given no verdict


class _Said(NamedTuple):
    """One line that holds a verdict's word."""

    word: str
    text: str  # the rest of the line
    is_plain: bool  # nothing but markdown or a label stands before the word


class _Entry(NamedTuple):
    """An entry is a verdict's line, with the lines under it and its place in the message."""

    said: _Said
    following: list[str]  # the lines under it, up to the next verdict
    is_quoted: bool
    is_near_end: bool

    @property
    def text(self) -> str:
        return "\n".join([self.said.text, *self.following]).strip()

    @property
    def answer(self) -> str:
        """Return the rest of its line or, if it is a heading, the next line."""
        return self.text.partition("\n")[0]

    @property
    def consents(self) -> bool:
        """Return whether it is a plain DONE, NO CHANGE or APPROVE near the end of the message."""
        if self.said.word in _REFUSALS or not self.said.is_plain or not self.is_near_end:
            return False
        return self.said.word == "NO CHANGE" or not self.said.text


def of_author(message: str | None, brief: str, redact: Redact) -> Statement:
    """Read the message of an agent that was given `brief`. Its most cautious verdict wins."""
    text = _plain_text(message or "")
    own_lines = _own_lines(text, brief)
    is_echo = len(own_lines) < sum(bool(_bare(line)) for line in text.splitlines())
    entries = _entries(own_lines)
    entries = [each for each in entries if each.said.word not in ("APPROVE", "CHANGES")]

    # A code block is a quotation, of a log say, only if the agent has given a verdict outside it.
    unquoted = [each for each in entries if not each.is_quoted]
    if any(each.consents or each.said.word in _REFUSALS for each in unquoted):
        entries = unquoted

    verdict = _most_cautious(entries, redact)
    return Statement(verdict, quality_in(text), tail_of(redact(text), MAX_RESULT_BYTES), is_echo)


def _most_cautious(
    entries: Sequence[_Entry], redact: Redact
) -> Literal["DONE", "NO CHANGE"] | NeedsPerson | None:
    """Return the verdict that wins: BLOCKED, then QUESTION, then NO CHANGE, then DONE."""
    entries = [each for each in entries if not _is_empty_answer(f"{each.said.word}: {each.answer}")]
    blocks = [each.text for each in entries if each.said.word == "BLOCKED"]
    questions = [each.text for each in entries if each.said.word == "QUESTION"]
    if blocks:
        return NeedsPerson("help", _shown([*blocks, *questions], redact) or "it gave no reason")
    if questions:
        return NeedsPerson("answer", _shown(questions, redact) or "it gave no reason")
    consents = {each.said.word for each in entries if each.consents}
    if "NO CHANGE" in consents:
        return "NO CHANGE"
    if "DONE" in consents:
        return "DONE"
    return None


def of_reviewer(message: str, brief: str, redact: Redact) -> Review:
    """Read a review. Only an unqualified APPROVE, with no word of refusal anywhere, approves."""
    lines = _own_lines(_plain_text(message), brief)
    entries = _entries(lines)
    if changes := [each.text for each in entries if each.said.word == "CHANGES"]:
        return Review("CHANGES", _shown(changes, redact) or "it did not say what")

    doubts = [
        line for line in lines if _MENTIONED_REFUSAL.search(line) and not _is_empty_answer(line)
    ]
    approvals = [each for each in entries if each.said.word == "APPROVE"]
    doubts += [f"APPROVE: {each.said.text}" for each in approvals if each.said.text]
    if doubts:
        return Review(None, _shown(doubts, redact))

    if any(each.consents and not each.is_quoted and not _is_taken_back(each) for each in approvals):
        return Review("APPROVE")
    if not lines:
        return Review(None, "it said nothing")
    return Review(None, tail_of(redact("\n".join(lines)), _QUOTED_REVIEW_BYTES))


def _is_taken_back(entry: _Entry) -> bool:
    """Return whether the line under the verdict takes it back, as a "no" under a heading does."""
    return bool(entry.following) and bool(_HEDGE.search(entry.following[0]))


def quality_in(message: str) -> float | None:
    """Return the score on the last line, or on the one before a verdict."""
    for line in reversed(message.splitlines()):
        if found := _QUALITY.fullmatch(line):
            return float(found[1])
        if line.strip() and not _LINE.match(line):
            return None
    return None


def may_refuse(line: str) -> bool:
    """Return whether this line must be kept when the rest of a long output is dropped."""
    said = _said_in(printable(line))
    if said is None:
        return False
    is_qualified_approval = said.word == "APPROVE" and bool(said.text)
    return said.word in _REFUSALS or is_qualified_approval


def _plain_text(message: str) -> str:
    """Return the message with Unix line ends and no control characters."""
    return printable(re.sub(r"\r\n?", "\n", message))


def _shown(texts: Sequence[str], redact: Redact) -> str:
    """Join the distinct texts, and then redact and clip them.

    Redacting comes first, since a secret that is cut in half is no longer recognised.
    """
    return clipped(redact("\n".join(unique(texts)).strip()), MAX_TEXT)


def _own_lines(text: str, brief: str) -> list[str]:
    """Return the lines that are neither blank nor an echo of the brief."""
    lines = [line for line in text.splitlines() if _bare(line)]
    told = [_bare(line) for line in _plain_text(brief).splitlines() if _bare(line)]
    echoed = _echoed([_bare(line) for line in lines], told)
    return [
        line
        for index, line in enumerate(lines)
        if index not in echoed and not _TEMPLATE.match(_bare(line))
    ]


def _bare(line: str) -> str:
    """Return the line without quotation marks (`>`) before it or whitespace around it."""
    return line.lstrip("> \t").rstrip()


def _echoed(lines: Sequence[str], told: Sequence[str]) -> set[int]:
    """Return the indexes of the lines that repeat the brief, whose lines are `told`.

    An agent may truly say what its brief also says. So a line is an echo only between the
    neighbours that it has in the brief, or in an unbroken run from the brief's first line or one of
    its headings.
    """
    passages = set(zip(told, told[1:], told[2:], strict=False))
    echoed = {
        index
        for index in range(1, len(lines) - 1)
        if tuple(lines[index - 1 : index + 2]) in passages
    }

    starts = {
        line: place for place, line in enumerate(told) if place == 0 or line.startswith("## ")
    }
    expected = None
    for index, line in enumerate(lines):
        if expected is not None and expected < len(told) and line == told[expected]:
            echoed.add(index)
            expected += 1
        elif line in starts:
            expected = starts[line] + 1
        else:
            expected = None
    return echoed


def _entries(lines: Sequence[str]) -> list[_Entry]:
    """Return each line that holds a verdict, together with the lines that continue it."""
    quoted = _in_code_blocks(lines)
    entries: list[_Entry] = []
    goes_on = False
    for index, line in enumerate(lines):
        if said := _said_in(line):
            is_near_end = index >= len(lines) - CONSENT_LINES
            entries.append(_Entry(said, [], is_quoted=index in quoted, is_near_end=is_near_end))
            goes_on = True
        elif line.lstrip(_MARKDOWN).startswith(_OTHER_KEYWORDS) or _is_empty_answer(line):
            goes_on = False
        elif goes_on and not _is_fence(line):
            entries[-1].following.append(line)
    return entries


def _is_fence(line: str) -> bool:
    """Return whether the line opens or closes a markdown code block."""
    return re.fullmatch(r"\s*`{3,}[^`]*", line) is not None


def _in_code_blocks(lines: Sequence[str]) -> set[int]:
    """Return the indexes of the lines that a code block quotes.

    A block that is never closed quotes nothing. Nor does one that ends the message, which is only a
    way to dress a verdict.
    """
    fences = [index for index, line in enumerate(lines[:-1]) if _is_fence(line)]
    quoted: set[int] = set()
    for start, end in zip(fences[::2], fences[1::2], strict=False):
        quoted.update(range(start, end))
    return quoted


def _said_in(line: str) -> _Said | None:
    """Return the verdict in a line, if any. A refusal counts even mid-line or in lower case."""
    if not _ANY_WORD.search(line):
        return None
    opening = _opening_of(line)
    if opening and opening.word in _REFUSALS and not _is_empty_answer(line):
        return opening
    later = _LATER_IN_A_LINE.search(line) or _IN_OTHER_CASE.match(line)
    if later and not _is_empty_answer(f"{later['word'].upper()}:{later['rest']}"):
        return _Said(later["word"].upper(), _text_after_word(later["rest"]), is_plain=False)
    if _is_empty_answer(line):
        return None
    return opening


def _opening_of(line: str) -> _Said | None:
    """Return the verdict that the line begins with. A DONE that is taken back counts as BLOCKED."""
    found = _LINE.match(line)
    if found is None:
        return None
    word = found["word"].replace("QUESTIONS", "QUESTION")
    rest = found["rest"]
    qualifier = found["qualifier"]
    text = _text_after_word(rest)
    whole = line.strip(_MARKDOWN)

    if word == "DONE" and (qualifier or _HEDGE.search(text)):
        return _Said("BLOCKED", f"it said: {whole}", is_plain=False)
    if word == "APPROVE" and qualifier:
        return _Said(word, whole, is_plain=False)
    if word == "BLOCKED" and qualifier and qualifier.lower().startswith("not"):
        return None

    is_named = found["lead"].lstrip().startswith(("- ", "* ")) or (rest.startswith("`") and text)
    if word in _REFUSALS and is_named and not rest.lstrip("*`").startswith((":", " -", " —")):
        return None  # a summary that lists a state of that name
    if word == "NO CHANGE" and (qualifier or (text and not rest.lstrip(_MARKDOWN).startswith(":"))):
        return None

    is_indented = line.startswith(("  ", "\t"))
    has_plain_lead = re.fullmatch(r"[\w\s*`#:]*", found["lead"]) is not None
    return _Said(word, text, is_plain=has_plain_lead and not is_indented)


def _text_after_word(rest: str) -> str:
    """Return what follows a verdict's word, without the punctuation and markdown around it."""
    return rest.lstrip(f"{_MARKDOWN}:.!-—–").rstrip(_MARKDOWN)


def _is_empty_answer(line: str) -> bool:
    """Return whether it is a field of a form that was left empty, such as `BLOCKED: none`."""
    found = _LINE.match(line)
    if found is None or found["word"] in ("DONE", "APPROVE"):
        return False
    is_dash = re.fullmatch(r"[*`]*:[*` ]*-[*` ]*", found["rest"]) is not None
    return is_dash or _text_after_word(found["rest"]).lower().rstrip(".") in _EMPTY_ANSWERS
