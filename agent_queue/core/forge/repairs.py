"""Sending a pull request back to an agent."""

from collections.abc import Sequence

from agent_queue.core import attempt_blame
from agent_queue.core.forge import pulls
from agent_queue.core.forge.facts import FailedJob, Review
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

ACTOR = "forge"
MAX_ROUNDS = 3
MAX_JOBS = 5
LOG_BYTES = 3000
MAX_REVIEW = 15_000
URGENT = 9


def is_under_way(queue: Queue, pull: PullRequest) -> bool:
    """The next news waits until this has been seen to."""
    return any(
        not task.awaits_merge and task.status not in FINISHED
        for task in pulls.tasks_of(queue, pull)
    )


def for_red_jobs(queue: Queue, branch: str, head: str, jobs: Sequence[FailedJob]) -> None:
    """`jobs` are those that pass on the target."""
    pull = queue.ledger.pulls[branch]
    if pull.answered_head == head or is_under_way(queue, pull):
        return
    pull = queue.put_pull(replace(pull, answered_head=head))
    logs = [
        f"{one_line(job.name)} {one_line(job.url)}\n{_indented(tail_of(job.log, LOG_BYTES))}"
        for job in jobs
    ]
    note = "\n".join(["CI fails on the pull request.", *logs[:MAX_JOBS]])
    _next_round(
        queue,
        pull,
        "Mend what CI found",
        f"CI is red: {listing(one_line(job.name) for job in jobs)}",
        note,
    )


def for_reviews(queue: Queue, branch: str, reviews: dict[int, Review]) -> None:
    pull = queue.ledger.pulls[branch]
    fresh = [review for number, review in reviews.items() if number not in pull.answered_reviews]
    if not fresh or is_under_way(queue, pull):
        return
    pull = queue.put_pull(replace(pull, answered_reviews=(*pull.answered_reviews, *reviews)))
    lines = []
    for review in fresh:
        lines.append(f"{review.author} asks for changes to the pull request: {review.text}".strip())
        lines += [
            f"- {path}{f':{line}' if line else ''}: {text}" for path, line, text in review.remarks
        ]
    why = f"{listing(review.author for review in fresh)} asks for changes"
    _next_round(
        queue,
        pull,
        "Make the changes that a review asks for",
        why,
        clipped(printable("\n".join(lines)), MAX_REVIEW),
    )


def for_failed_update(queue: Queue, branch: str | None, outcome: LandingResult) -> None:
    pull = queue.ledger.pulls.get(branch or "")
    if pull is None or pull.state != "open" or is_under_way(queue, pull):
        return
    target = pull.route.target
    if isinstance(outcome, Conflicted):
        why = f"it conflicts with {target} in {listing(outcome.files)}"
        note = f"The newest {target} is merged in here, and {why}. Keep the intent of both sides, and remove every marker."
    elif isinstance(outcome, CheckFailed):
        why = f"the check fails with the newest {target}"
        failure = _indented(attempt_blame.what_failed(outcome.log))
        note = f"The newest {target} is merged in here, and the check now fails:\n{failure}"
    else:
        return
    pull = queue.put_pull(
        replace(pull, last_update=pull.last_update and replace(pull.last_update, is_final=True))
    )
    task = _send_back(queue, pull, f"Bring the pull request up to date with {target}", why, note)
    queue.change(task.id, work=replace(task.work, takes_in_target=True))


def _next_round(queue: Queue, pull: PullRequest, title: str, why: str, note: str) -> None:
    task = _send_back(queue, pull, title, why, note)
    is_spent = pull.rounds >= MAX_ROUNDS
    queue.put_pull(
        replace(queue.ledger.pulls[pull.branch], rounds=0 if is_spent else pull.rounds + 1)
    )
    if is_spent:
        text = f"{pull.url} has been sent back {MAX_ROUNDS} times, and now {why}"
        inbox.wait_for_person(queue, task.id, Caller(), NeedsPerson("help", text))


def _send_back(queue: Queue, pull: PullRequest, title: str, why: str, note: str) -> Task:
    """To its own task, if it has one. The text is a note, so that a file which a log names is not thereby allowed."""
    own = next(
        (
            task
            for task in pulls.tasks_of(queue, pull)
            if task.id == pull.subject and task.awaits_merge
        ),
        None,
    )
    if own:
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
