"""This module writes a pull request's title and description."""

from typing import NamedTuple

from agent_queue.core import commit_messages, posts
from agent_queue.core.forge import next_step, pulls
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.queue import Queue
from agent_queue.core.text import digest, one_line
from agent_queue.core.views import Json, report
from agent_queue.service.project.context import Project

TICKS = "Tick the boxes of merged tasks"
_MAX_TITLE = 240


class Description(NamedTuple):
    title: str
    body: str
    is_draft: bool

    @property
    def digest(self) -> str:
        return digest(*self)


def of(project: Project, queue: Queue, pull: PullRequest) -> Description:
    """Return the title, body and draft state that the pull request should have now."""
    template = project.settings.commit_message
    own = pulls.own_task(queue, pull)
    if own:
        proposed = own.work.account.subject or own.work.message
        title = commit_messages.for_task(own, proposed, template).partition("\n")[0]
        entry = report.entry(own, None) | {"status": "merging"}
        body = "\n".join(report.task_section(entry)).strip()
    elif pull.kind == "list":
        title = commit_messages.by_template(template, f"Tasks from {pull.subject}")
        entries = [report.entry(task, None) for task in pulls.tasks_of(queue, pull)]
        page: Json = report.page(project.name, queue, 0, entries) | {"pull_requests": []}
        body = report.markdown(page | {"not_started": _not_started(queue)})
    elif pull.kind == "ticks":
        title = commit_messages.by_template(template, TICKS)
        body = "Their own pull requests leave the list alone, so that they never conflict over it."
    else:
        title = str(pull.subject)
        body = "This branch has passed the check."

    # A squash makes the title a commit's subject, where an invisible character would be in the way.
    task_text = f"{own.title} {own.description}" if own else ""
    title = posts.closing_only(one_line(project.redact(title), _MAX_TITLE), task_text)
    return Description(title, screened(project, body), next_step.is_draft(queue, pull))


def _not_started(queue: Queue) -> int:
    """Count the pending tasks that are no goals, and have no work in a pull request."""
    return sum(
        task.status == "pending" and not (task.goal or task.proposal)
        for task in queue.tasks.values()
    )


def screened(project: Project, text: str) -> str:
    """Return the text fit to post: it holds no secret, mentions nobody and closes no issue."""
    return posts.harmless(project.redact(text))
