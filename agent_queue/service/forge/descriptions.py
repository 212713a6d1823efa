"""This module writes a pull request's title and description."""

from pathlib import Path
from typing import NamedTuple

from agent_queue.core import commit_messages, posts
from agent_queue.core.forge import next_step, pulls
from agent_queue.core.model.pull_request import PullRequest
from agent_queue.core.model.status import FINISHED
from agent_queue.core.queue import Queue, in_order
from agent_queue.core.text import digest, one_line
from agent_queue.core.views import Json, inbox, report, report_text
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
        entry = report.entry(queue, own, "to_be_merged")
        body = "\n".join(report_text.task_section(entry)).strip()
    elif pull.kind == "list":
        title = commit_messages.by_template(template, f"Tasks from {pull.subject}")
        body = report_text.markdown(_report_on_list(project, queue, pull))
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


def _report_on_list(project: Project, queue: Queue, pull: PullRequest) -> Json:
    """Return the report on the pull request's tasks, and on those that are still to come.

    It has their questions, but not what has gone wrong on this machine.
    """
    own = pulls.tasks_of(queue, pull)
    others = in_order(
        task
        for task in queue.tasks.values()
        if task.status not in FINISHED and not (task.goal or task.proposal)
    )
    items = [each for each in inbox.items(queue, inbox.Machine()) if each["kind"] in inbox.NEEDS]
    page = report.of_tasks(project.name, queue, [*own, *others], items)
    shown = {task.id for task in own} | {item["id"] for item in items}
    return page | {"tasks": [each for each in page["tasks"] if each["id"] in shown]}


def screened(project: Project, text: str) -> str:
    """Return the text fit to post: it holds no secret, mentions nobody and closes no issue.

    Nor does it name the user's home folder.
    """
    return posts.harmless(posts.without_home(project.redact(text), str(Path.home())))
