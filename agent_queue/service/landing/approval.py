"""Carries out `approve`, which lets the work that was shown go on with no further agent run."""

import shlex
from collections.abc import Sequence

from agent_queue.core.errors import QueueError
from agent_queue.core.forge import proposals
from agent_queue.core.gate import records
from agent_queue.core.gate.records import Subject
from agent_queue.core.model.landing import Landing, LandingRequest
from agent_queue.core.model.record import replace
from agent_queue.core.runs import kept_flags
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.text import listing
from agent_queue.core.views import Json
from agent_queue.git.worktree import Worktree
from agent_queue.service import transaction
from agent_queue.service.landing import submission
from agent_queue.service.project.caller import require_person
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.submit import task_guards
from agent_queue.service.tasklists import list_sync
from agent_queue.system.settings import NONE


def approve(project: Project, subjects: Sequence[Subject], wait: float) -> list[Json]:
    """Approve these tasks and branches, and return how each one's landing went.

    All are submitted before any is waited for, so that they can share a check.
    """
    require_person(project, "approve")
    subjects = list(dict.fromkeys(subjects))
    for subject in subjects:
        if isinstance(subject, int):  # its line may have been reworded or deleted since the run
            list_sync.sync_if_it_steers(project, project.store.read().get(subject))

    draft = project.store.read()
    for subject in subjects:
        records.approve(draft, subject)  # a wrong id approves nothing

    submitted = [_submit(project, subject) for subject in subjects]
    answers = []
    for each in submitted:
        if isinstance(each, Landing):
            answers.append(_outcome(project, each, wait))
        else:
            answers.append(each)
    return answers


def _submit(project: Project, subject: Subject) -> Landing | Json:
    """Record the approval and submit the work.

    Return its landing, or else the final answer. It goes through the gate as it is now, so that new
    work on its branch voids the approval.
    """
    request = transaction.decide(project, records.approve, subject).request
    if request is None:
        return {"status": "completed", "id": subject}

    route = request.route
    project = project.with_settings(
        target=route.target, remote=route.remote or NONE, land=route.land
    )
    head = _current_head(project, request)
    if not project.repository.git.commit_of(head):
        message = f"That work is only on {request.host}."
        raise QueueError("work_missing", message, "run the same command there")
    if request.task:
        task_guards.require_current(project, request.task)

    answer = submission.submit(project, replace(request, head=head, awaited=False), Caller())
    if isinstance(answer, dict) and request.task:
        # The gate has stopped it again, and its own hint is for an agent.
        hint = f"agent-queue diff {request.task}; agent-queue approve {request.task}"
        return answer | {"hint": f"it has changed since it was stopped: {hint}"}
    return answer


def _current_head(project: Project, request: LandingRequest) -> str:
    """Return the commit at which the approved work now is.

    Raise if its branch is gone and it is no task's, or if a task's worktree has unseen edits.
    """
    if not project.owns(request.clone):
        if not request.task:
            return request.head
        task = project.store.read().get(request.task)
        return work_exchange.pushed_work(project, task) or request.head

    head = project.repository.git.branch_head(request.branch)
    if not request.task and not head:
        hint = f"agent-merge cancel {shlex.quote(request.branch)}"
        raise QueueError("no_branch", f"{request.branch} has been deleted.", hint)

    path = project.repository.checkout_of(request.branch)
    if request.task and path and path != project.root:
        edits = Worktree(path).uncommitted()
        if edits:
            message = f"{path} has edits that were not shown: {listing(edits)}."
            hint = "commit or discard them there, then run the same command again"
            raise QueueError("uncommitted", message, hint)
    return head or request.head


def _outcome(project: Project, landing: Landing, wait: float) -> Json:
    """Wait for an approved landing, and return its answer with a hint. An error is one too."""
    try:
        outcome = submission.see_through(project, landing, Caller(), wait)
    except QueueError as error:
        outcome = {"status": "error", "branch": landing.request.branch} | error.as_json()

    status = outcome["status"]
    if status == "queued":
        return outcome | {"hint": "it goes on without you: agent-merge status"}
    if landing.request.task and status not in ("merged", "needs_approval", proposals.WAITS):
        command = kept_flags.run_command(project.store.read().get(landing.request.task))
        return outcome | {"hint": f"the task is back in the queue: {command}"}
    return outcome
