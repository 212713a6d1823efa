"""What a person has written on a pull request stands. We own only our part of its description."""

import re
from typing import NamedTuple

from agent_queue.core.forge.facts import Look
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.posts import MAX_BODY
from agent_queue.core.queue import Queue
from agent_queue.core.text import clipped

BEGIN = "<!-- agent-queue rewrites what follows. Write above or below it. -->"
END = "<!-- agent-queue's part ends here. -->"
DRAFT_PREFIX = "WIP: "  # This is how a forge without a flag for it shows a draft.

_FORGE_LIMIT = 65_536  # GitHub refuses a longer description.
_HOLDS = re.compile(
    r"(?i)^\W*(?:wip|draft|dnm|hold|on hold)\b|\[(?:wip|draft|dnm)\]|(?:do ?n[o']?t|not to) merge"
)


class Heading(NamedTuple):
    title: str
    is_draft: bool


def marked(body: str) -> str:
    """Return the body between our marks. A mark that it quotes is broken, so as not to count."""
    for mark in (BEGIN, END):
        body = body.replace(mark, mark.replace("<!--", "<!\u200b--"))
    return f"{BEGIN}\n\n{body}\n\n{END}"


def with_our_part(description: str, body: str) -> str:
    """Return the description with `body` in our part. If a mark is gone, all of it is theirs.

    Our part is cut short where the whole would be too long for the forge. Theirs never is.
    """
    start = description.rfind(BEGIN)
    end = description.find(END, start)
    if start >= 0 and end >= 0:
        before, after = description[:start], description[end + len(END) :]
    else:
        before, after = f"{description.rstrip()}\n\n".lstrip(), ""

    room = MAX_BODY - len(before) - len(after)
    whole = before + marked(clipped(body, max(room, 0))) + after
    if len(whole) > _FORGE_LIMIT:
        return before + after
    return whole


def _is_our_title(pull: PullRequest, look: Look) -> bool:
    if look.is_draft and look.title == DRAFT_PREFIX + pull.posted_title:
        return True
    return look.title == pull.posted_title


def is_held_by_title(pull: PullRequest, look: Look) -> bool:
    """Return whether a person has retitled the pull request to say that it must not be merged."""
    return not _is_our_title(pull, look) and bool(_HOLDS.search(look.title))


def heading(pull: PullRequest, look: Look, wanted: Heading) -> Heading:
    """Return the title and draft state to show: ours, except where a person has changed them."""
    if not pull.posted_title:  # It was opened before titles were recorded.
        pull = replace(pull, posted_title=wanted.title)

    is_draft = look.is_draft
    if _is_our_title(pull, look):
        if look.is_draft == pull.posted_draft:
            is_draft = wanted.is_draft
        return Heading(wanted.title, is_draft)

    # Making it a draft could change their title, so it is only ever marked as ready.
    if look.is_draft == pull.posted_draft and not is_held_by_title(pull, look):
        is_draft = look.is_draft and wanted.is_draft
    return Heading(look.title, is_draft)


def record(queue: Queue, branch: str, look: Look, title: str, is_draft: bool, digest: str) -> None:
    """Record what we have posted. Once a person has changed the draft state, it stays theirs."""
    pull = queue.ledger.pulls[branch]
    posted_draft = is_draft if look.is_draft == pull.posted_draft else None
    queue.put_pull(replace(pull, posted=digest, posted_title=title, posted_draft=posted_draft))
