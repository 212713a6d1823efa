"""This module sends a pull request back to an agent, to fix CI, a review or a conflict."""

import logging
import re
from collections.abc import Sequence

from agent_queue.core import attempt_blame
from agent_queue.core.forge import pulls
from agent_queue.core.forge.facts import FailedJob, Look, Review
from agent_queue.core.model.landing import CheckFailed, Conflicted, LandingResult
from agent_queue.core.model.pull_request import Proposal, PullRequest
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import FINISHED, NeedsPerson
from agent_queue.core.model.task import Task, Wording
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import editing, inbox, steering
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.tasks.transitions import transition
from agent_queue.core.text import clipped, listing, one_line, printable, tail_of

log = logging.getLogger(__name__)

ACTOR = "forge"
MAX_ROUNDS = 3
MAX_JOBS = 5
LOG_BYTES = 3000
MAX_REVIEW = 15_000
URGENT = 9
_PRAISE = re.compile(
    r"lgtm|looks (good|great|fine)( to me)?|ship it|thanks|thank you|(nice|good|great)( work| job)?"
    r"|approved?|ok(ay)?|\+1|:\w+:",
    re.IGNORECASE,
)


def is_under_way(queue: Queue, pull: PullRequest) -> bool:
    """Return whether a task of the pull request is being worked on. Further news waits for it."""
    return any(
        not task.awaits_merge and task.status not in FINISHED
        for task in pulls.tasks_of(queue, pull)
    )


def own_failures(jobs: Sequence[FailedJob], on_target: Sequence[FailedJob]) -> list[FailedJob]:
    """Return those of a pull request's red jobs that an agent should look into.

    A job that ran out of time reads as cancelled. So does one that another's failure has stopped,
    and one that never began, which has no log.
    """
    suspects = [job for job in jobs if not job.is_cancelled]
    if not suspects:
        suspects = [job for job in jobs if job.log]
    red_anyway = {(job.name, job.is_cancelled) for job in on_target}
    return [job for job in suspects if (job.name, job.is_cancelled) not in red_anyway]


def is_left_red(queue: Queue, pull: PullRequest) -> bool:
    """Return whether CI is red on the pull request, and no agent is going to see to that."""
    return pull.is_red and not is_under_way(queue, pull)


def for_red_jobs(queue: Queue, branch: str, head: str, jobs: Sequence[FailedJob]) -> None:
    """Send the pull request back with the logs of the CI jobs that fail, once for each head.

    `jobs` are those that pass on the target.
    """
    pull = queue.ledger.pulls[branch]
    if pull.answered_head == head or is_under_way(queue, pull):
        return
    pull = queue.put_pull(replace(pull, answered_head=head))

    lines = ["CI fails on the pull request."]
    for job in jobs[:MAX_JOBS]:
        lines.append(f"{one_line(job.name)} {one_line(job.url)}")
        if job.is_cancelled:
            lines.append("It was cancelled, as a job is that hangs or runs out of time.")
        lines.append(_indented(tail_of(job.log, LOG_BYTES)))
    why = f"CI is red: {listing(one_line(job.name) for job in jobs)}"
    _next_round(queue, pull, "Fix what CI found", why, "\n".join(lines))


def unanswered_reviews(pull: PullRequest, look: Look) -> list[int]:
    """Return the ids of the reviews that may ask for something, and have not been read yet."""
    return sorted({*look.objections, *look.comments} - set(pull.answered_reviews))


def asks_for_something(review: Review) -> bool:
    """Return whether a review needs an answer, as all do but a comment of mere praise."""
    if not review.is_comment:
        return True
    texts = [review.text, *(remark.text for remark in review.remarks)]
    return any(re.search(r"[\w?]", _PRAISE.sub("", text)) for text in texts)


def for_reviews(queue: Queue, branch: str, reviews: dict[int, Review]) -> None:
    """Send the pull request back with those reviews that no agent has been given yet."""
    pull = queue.ledger.pulls[branch]
    fresh = [review for number, review in reviews.items() if number not in pull.answered_reviews]
    if not fresh or is_under_way(queue, pull):
        return
    pull = queue.put_pull(replace(pull, answered_reviews=(*pull.answered_reviews, *reviews)))
    fresh = [review for review in fresh if asks_for_something(review)]
    if not fresh:
        return

    lines = []
    if any(review.is_comment for review in fresh):
        lines.append("Change only what is asked for. If that is nothing, answer NO CHANGE.")
    for review in fresh:
        verb = "comments on" if review.is_comment else "asks for changes to"
        lines.append(f"{review.author} {verb} the pull request: {review.text}".strip())
        for path, line, text in review.remarks:
            place = f"{path}:{line}" if line else path
            lines.append(f"- {place}: {text}")
    why = f"{listing(dict.fromkeys(review.author for review in fresh))} asks for changes"
    note = clipped(printable("\n".join(lines)), MAX_REVIEW)
    _next_round(queue, pull, "Make the changes that a review asks for", why, note)


def for_failed_update(queue: Queue, branch: str | None, outcome: LandingResult) -> None:
    """Send the pull request back if it conflicts with the newest target, or fails with it."""
    pull = queue.ledger.pulls.get(branch or "")
    if pull is None or pull.state != "open" or is_under_way(queue, pull):
        return
    target = pull.route.target
    if isinstance(outcome, Conflicted) and outcome.clash:
        why = f"it clashes with {target} in {listing(outcome.files)}"
        note = f"The newest {target} is merged in here, and now:\n{_indented(outcome.clash)}"
    elif isinstance(outcome, Conflicted):
        why = f"it conflicts with {target} in {listing(outcome.files)}"
        note = (
            f"The newest {target} is merged in here, and {why}. "
            "Keep the intent of both sides, and remove every marker."
        )
    elif isinstance(outcome, CheckFailed):
        why = f"the check fails with the newest {target}"
        failure = _indented(attempt_blame.what_failed(outcome.log))
        note = f"The newest {target} is merged in here, and the check now fails:\n{failure}"
    else:
        return

    if pull.last_update:
        pull = replace(pull, last_update=replace(pull.last_update, is_final=True))
    pull = queue.put_pull(pull)
    task = _send_back(queue, pull, f"Bring the pull request up to date with {target}", why, note)
    queue.change(task.id, work=replace(task.work, takes_in_target=True))
    log.info("Sending %s back as task %d, since %s", pull.url, task.id, why)


def _next_round(queue: Queue, pull: PullRequest, title: str, why: str, note: str) -> None:
    """Send the pull request back and count the round. After too many, ask a person instead."""
    task = _send_back(queue, pull, title, why, note)
    updated = queue.ledger.pulls[pull.branch]
    if pull.rounds < MAX_ROUNDS:
        queue.put_pull(replace(updated, rounds=pull.rounds + 1))
        return
    queue.put_pull(replace(updated, rounds=0))
    text = f"{pull.url} has been sent back {MAX_ROUNDS} times, and now {why}"
    inbox.wait_for_person(queue, task.id, Caller(), NeedsPerson("help", text))


def _send_back(queue: Queue, pull: PullRequest, title: str, why: str, note: str) -> Task:
    """Requeue the pull request's own task, or else create an urgent one, and return it.

    The text goes in a note, so that a file which a log names is not thereby allowed.
    """
    own = pulls.own_task(queue, pull)
    if own and own.awaits_merge:
        task = transition(queue, own.id, "pending", reason=why, despite_goals=True)
    else:
        task = editing.create(queue, ACTOR, Wording(title=title, priority_level=URGENT))
        work = replace(task.work, confined=pull.route.confined)
        queue.change(task.id, reason=why, proposal=Proposal(pull.branch, pull.url), work=work)
        queue.put_pull(replace(pull, repairs=(*pull.repairs, task.id)))
    queue.log("sent_back", task.id, ACTOR, why)
    return steering.add_note(queue, task.id, note)


def _indented(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())
