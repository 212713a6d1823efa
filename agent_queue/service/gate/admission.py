"""Gathering what the gate needs to know, and recording what it decides."""

from collections.abc import Sequence

from agent_queue.core.checks import steps
from agent_queue.core.errors import QueueError
from agent_queue.core.gate import decision, permissions, records
from agent_queue.core.gate.decision import MEND_OR_INSIST, Admit, Decision, Facts, Refuse, Revise
from agent_queue.core.gate.findings import Finding, Terms
from agent_queue.core.landing import requests
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import LandingRequest, Merged
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import steering
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.text import digest
from agent_queue.git import objects
from agent_queue.service.gate import inspection, list_marks
from agent_queue.service.project.context import Project, Reviewer, Submission


def assess(
    project: Project,
    task: Task | None,
    request: LandingRequest | None,
    caller: Caller,
    result: str | None,
    left_out: Sequence[Finding] = (),
    reviewer: Reviewer | None = None,
) -> Decision:
    """Without a request, the task's agent says that nothing needs to change."""
    assert task or request
    queue = project.store.read()
    branch = request.branch if request else ""
    subject: records.Subject = task.id if task else branch
    span = _span(project, queue, request) if request else None
    if request and not span and not left_out:
        return Admit(must_prove=False)
    record = records.of(queue, subject)
    findings = [*left_out, *(_findings(project, queue, task, request, *span) if request and span else ())]
    if task:
        findings = permissions.applied(queue, task, findings)
    reviews = records.reviews_of(queue, subject, project.settings.review)
    change = _change_id(project, task, span, findings) if findings or reviews else ""
    facts = Facts(request, change, findings, reviews)
    if decision.needs_reviewer(facts, record) and (reviewer := reviewer or project.reviewer):
        facts = facts._replace(opinion=reviewer(project, Submission(task, span, result)))
    decided, new_record = decision.decide(facts, record)
    if new_record != record:
        project.store.update(lambda queue: records.keep(queue, subject, new_record, caller))
    return decided


def admitted(request: LandingRequest, decided: Admit) -> LandingRequest:
    return replace(request, route=replace(request.route, prove=decided.must_prove))


def as_error(decided: Refuse | Revise) -> QueueError:
    """For a worker, who keeps its claim and mends the fault."""
    again = "mend that, then run the same command again"
    if isinstance(decided, Revise):
        return QueueError("changes_requested", f"The reviewer asks: {decided.remarks}", again)
    return QueueError("gate_refused", f"{decided.text}\n{MEND_OR_INSIST}", again)


def _span(project: Project, queue: Queue, request: LandingRequest) -> tuple[str, str] | None:
    """The commits that have not landed. None if there are none, or if the lander will refuse the branch as foreign."""
    git, since = project.repository.git, request.since
    earlier = requests.last_merge(queue, request.branch, project.clone)
    tip = project.repository.last_known_tip(request.route)
    has_landed = earlier and isinstance(earlier.outcome, Merged) and tip and git.contains(tip, earlier.outcome.commit)
    if earlier and since and has_landed and git.contains(request.head, earlier.request.head):
        since = since if git.contains(since, earlier.request.head) else earlier.request.head
    if since is None:
        since = git.attempt("merge-base", project.repository.tip(request.route), request.head).out or None
    return (since, request.head) if since and since != request.head else None


def _findings(
    project: Project, queue: Queue, task: Task | None, request: LandingRequest, since: str, head: str
) -> list[Finding]:
    git, settings = project.repository.git, project.settings
    wording = f"{task.title}\n{task.description}" if task else ""
    check = request.route.check or Check()
    commands = [*steps.commands_of(check), *filter(None, [settings.fix, settings.services.up, settings.services.down])]
    terms = Terms(check.command or None, settings.setup, settings.protected, wording, commands)
    found = inspection.findings(git, since, head, terms)
    found += list_marks.findings(git, queue, since, head)
    commits = objects.commits(git, f"{since}..{head}")
    found += inspection.in_messages(commits)
    if [commit.parents for commit in commits] != [[since]]:  # one commit may hold what a later one takes out
        known = set(map(decision.key_of, found))
        in_history = (
            each for each in inspection.unfit_to_publish(git, since, head) if decision.key_of(each) not in known
        )
        found += [each._replace(text=f"{each.text}, in an earlier commit of the branch") for each in in_history]
    return found


def _change_id(project: Project, task: Task | None, span: tuple[str, str] | None, findings: Sequence[Finding]) -> str:
    """One line of context ties a change to its place, and survives a rebase that meets no conflict."""
    patch_id = ""
    if span:
        git = project.repository.git
        patch = git.must("diff-tree", "--patch", "--unified=1", "--no-renames", "--full-index", *span).raw
        patch_id = git("patch-id", "--verbatim", stdin=patch).partition(" ")[0]
    wording = steering.meaning(task) if task else ""
    return digest(patch_id, wording, sorted(decision.key_of(each) for each in findings if each.kind != "ignored_file"))
