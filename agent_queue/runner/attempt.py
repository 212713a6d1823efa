"""One attempt at a task. It is judged by its worktree, never by the exit code alone."""

import logging
import posixpath
import time
from pathlib import Path

from agent_queue.core import relays
from agent_queue.core.callbacks import never
from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.landing import Route
from agent_queue.core.model.status import Failure, NeedsPerson
from agent_queue.core.model.task import Conversation, Task
from agent_queue.core.runs import conversations, outages, outcomes
from agent_queue.core.runs.outcomes import (
    AttemptResult,
    Failed,
    Finished,
    InfrastructureFailure,
    NoChange,
    Report,
    SentBack,
    Stopped,
    Unavailable,
    Waits,
)
from agent_queue.core.tasks import accounts, agent_verdicts, closing
from agent_queue.core.tasks.agent_verdicts import Statement
from agent_queue.core.text import listing, one_line
from agent_queue.git import private_work
from agent_queue.git.worktree import Worktree
from agent_queue.runner import agent_errors, brief, reviewer
from agent_queue.runner.agent import Agent, Assignment, usage_of
from agent_queue.runner.committer import Committer
from agent_queue.runner.presets import PLAIN
from agent_queue.runner.profiles import Profiles
from agent_queue.runner.reviewer import Reviewer
from agent_queue.runner.slots import Slot, Start
from agent_queue.runner.submitter import Submitter
from agent_queue.service import transaction
from agent_queue.service.checks import fixing, local_check
from agent_queue.service.gate import left_out
from agent_queue.service.processes import logs
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.tasks import land_task, orchestration, start_work
from agent_queue.service.worktrees import saving
from agent_queue.system import error_log

log = logging.getLogger(__name__)

_MAX_TITLE = 2000
_NO_VERDICT = NeedsPerson("help", "the agent did not say whether it had finished.")


class Attempt:
    """Runs an agent on a claimed task in a slot, and submits the work that it leaves."""

    def __init__(
        self,
        project: Project,
        slot: Slot,
        task: Task,
        route: Route,
        profiles: Profiles,
        job_record: Path,
        budget: float | None,
    ) -> None:
        self.project = project
        self.slot = slot
        self.task = task
        self.route = route
        self.profiles = profiles
        self.profile = profiles.for_role(task.claim.profile if task.claim else None)
        self.job_record = job_record
        self.budget = budget  # what is left of the run's
        self._answered_at: float | None = None
        self._conversation = task.work.conversation
        self.began = time.monotonic()
        self.agents: list[Agent] = []  # the author, then those that were asked about its work
        self.must_stop = False
        self._reviewer = Reviewer(
            profiles.for_role(reviewer.ROLE), self.agents, lambda: self.must_stop
        )
        is_by_preset = self.profile.preset is not PLAIN
        self._submitter = Submitter(
            project, task, route, self._reviewer, lambda: self.must_stop, is_by_preset
        )
        self._committer = Committer(project, task, route)
        self._brief = ""  # the last that its author was given
        self._stays_here = False  # Its saved work holds something that other machines must not get.
        # The state of the slot before the agent began.
        self._head_moves_before = 0
        self._uncommitted_before: dict[str, tuple[int, int]] = {}

    @property
    def last_line(self) -> str:
        """Return the latest line of output, for the live view."""
        return self.agents[-1].transcript.last_line if self.agents else "preparing"

    def run(self) -> Report:
        """Make the attempt, save its work, and record in the queue how it ended."""
        assert self.task.claim is not None
        try:
            routes.require_check(self.project, self.route)
            outcome = self._land_again() or self._work()
        except Exception as error:
            failure = error_log.caught(error, f"an attempt at task {self.task.id}")
            outcome = Stopped() if self.must_stop else outcomes.of_error(failure)

        troubled_reviewer = None
        if self._reviewer.trouble and not self.must_stop:
            outcome = self._reviewer.trouble
            troubled_reviewer = self._reviewer.profile.name
            log.info("The reviewer of task %d, %s, cannot work", self.task.id, troubled_reviewer)
        outcome = outcomes.redacted(outcome, self.project.redact)
        log.info("The attempt at task %d ends: %s", self.task.id, _in_words(outcome))

        usage = usage_of(self.agents)
        self.slot.try_to_save()
        if not isinstance(outcome, Finished | NoChange) and not self._stays_here:
            work_exchange.checkpoint(self.project, self.task.id)

        max_attempts = self.project.settings.max_attempts
        answered_ago = time.monotonic() - self._answered_at if self._answered_at else None
        described = self._committer.task.work
        report = Report(
            outcome, usage, described, self._conversation, answered_ago, troubled_reviewer
        )
        if self._reviewer.has_answered:
            transaction.decide(self.project, outages.record_review, self._reviewer.profile.name)
        transaction.decide(
            self.project, outcomes.conclude, self.task.id, self.task.claim, report, max_attempts
        )
        return report

    def _land_again(self) -> AttemptResult | None:
        """Submit work that an earlier attempt finished. Return None if an agent is needed."""
        head = self.task.work.finished_head
        if head is None:
            return None
        branch, latest = start_work.take_over_branch(self.project, self.task, self.slot.path)
        if latest != head:
            log.info("Task %d needs an agent again: its finished branch has moved", self.task.id)
            return None
        log.info("Task %d needs no agent: its finished work is submitted again", self.task.id)
        return self._submitter.again(branch, head)

    def _work(self) -> AttemptResult:
        """Prepare the slot, run the task's agent in it, and judge what it did."""
        project, task = self.project, self.task
        folder = routes.agent_folder(task, self.route)
        start = self.slot.prepare(task, self.route, folder, lambda: self.must_stop)
        if self.must_stop:
            return Stopped()

        # A plain command may itself be a Python program, which needs the user's packages.
        env = start.provisioner.environment(borrow_python=self.profile.preset is PLAIN) | {
            "AGENT_QUEUE_TASK_ID": str(task.id),
            "AGENT_QUEUE_TASK_TITLE": one_line(task.title, _MAX_TITLE),
            "AGENT_QUEUE_ATTEMPT": str(task.attempts + 1),
        }
        self._head_moves_before = start.tree.count_moves()
        self._uncommitted_before = start.uncommitted
        self._committer.begin(start)
        task = self._committer.task
        text = brief.write(project, project.store.read(), task, self.route, self.profile, start)
        check = routes.check_for_agents(project, self.route, folder)
        local_check.describe(start.provisioner, env, start.base)
        assignment = Assignment(
            text, start.tree, env, folder, edit=True, check=check, budget=self.budget
        )
        agent, agent_error = self._resume(start, assignment) or self._converse(assignment)
        if pattern := self.profile.preset.temporary_files:
            in_folder = posixpath.join(folder, pattern)
            start.tree.git("clean", "--quiet", "-fd", "--", pattern, in_folder)

        message = closing.without_folder(agent.transcript.message, str(start.tree.path))
        said = agent_verdicts.of_author(message, self._brief, project.redact)
        if agent_error is None and self.profile.preset is not PLAIN and said.verdict is None:
            did_nothing = not agent.transcript.tokens and not self._has_edited()
            if did_nothing and (trouble := agent_errors.account_trouble(agent, self._has_edited)):
                return trouble
            said, agent_error = self._ask_for_verdict(said, assignment)
        if self.must_stop:
            agent_error = Stopped()
        return self._by_verdict(agent, start, said, agent_error)

    def _resume(
        self, start: Start, assignment: Assignment
    ) -> tuple[Agent, AttemptResult | None] | None:
        """Go on with the task's earlier conversation, and return the agent and its error.

        Return None if there is none that the CLI can resume, so that the agent must start afresh.
        """
        earlier = conversations.to_resume(self.task, self.profile.name, self.project.clone)
        preset = self.profile.preset
        if not earlier or not preset.resumes or self.profile.command:
            return None
        if earlier.folder != str(start.tree.path) and not preset.resumes_elsewhere:
            return None

        log.info("Task %d resumes its agent's earlier conversation", self.task.id)
        text = brief.follow_up(self.project, self.task, self.route, self.profile, start)
        agent, agent_error = self._converse(assignment._replace(brief=text, resumes=earlier))
        has_reached_model = agent.transcript.has_worked or agent.transcript.is_outage
        if isinstance(agent_error, Unavailable) and not has_reached_model:
            log.info("Task %d starts afresh: its CLI has lost the conversation", self.task.id)
            return None
        return agent, agent_error

    def _converse(self, assignment: Assignment) -> tuple[Agent, AttemptResult | None]:
        """Run the task's author, remember its conversation, and return it with its error if any."""
        name = f"attempt-{self.task.attempts + 1}-{time.strftime('%H%M%S')}"
        if assignment.resumes:
            name += "-resumed"
        agent = Agent(self.project, self.profile, logs.new_path(self.project, name, self.task.id))
        self.agents.append(agent)
        self._brief = assignment.brief
        ending = agent.run(assignment, self.job_record, lambda: self.must_stop)
        if agent.transcript.has_worked:
            self._answered_at = time.monotonic()
        if agent.transcript.session and agent.transcript.has_worked:
            self._conversation = Conversation(
                agent.transcript.session,
                self.profile.name,
                str(assignment.tree.path),
                self.project.clone,
                conversations.wording(self.task),
                agent.totals,
                "" if self.profile.command else self.profile.preset.program,
            )
        return agent, agent_errors.of(agent, ending, self._has_edited)

    def _by_verdict(
        self, agent: Agent, start: Start, said: Statement, agent_error: AttemptResult | None
    ) -> AttemptResult:
        """Return the attempt's result: a need for a person, the agent's error, or else its work."""
        if said.need or agent_error:
            self._keep_ignored_files(start, said.summary)
        # A script that gives up may exit 1, so what it needs counts for more than its failure.
        if said.need and (agent_error is None or isinstance(agent_error, Failed)):
            return Waits(said.need, said.summary)

        # An edit of the list in the last second may have changed this task.
        orchestration.sync_changed_files(self.project)
        return agent_error or self._judge(agent, start, said)

    def _keep_ignored_files(self, start: Start, result: str) -> list[Finding]:
        """Save with the work those of the agent's files that git would leave out, and list them."""
        found = left_out.findings(start.tree, self.task, start.base, result)
        left_out.keep_with_the_work(start.tree, found)
        self._stays_here = bool(found)
        return found

    def _ask_for_verdict(
        self, said: Statement, assignment: Assignment
    ) -> tuple[Statement, AttemptResult | None]:
        """Have a read-only agent give the verdict that the author left out.

        Return the statement with a verdict, or else with the outage that kept one from us.
        """
        log.info("The agent of task %d gave no verdict, so it is asked for one", self.task.id)
        name = f"verdict-{time.strftime('%H%M%S')}"
        agent = Agent(self.project, self.profile, logs.new_path(self.project, name, self.task.id))
        self.agents.append(agent)
        text = brief.asking_for_verdict(self.task, said.summary)
        ending = agent.run(
            assignment._replace(brief=text, edit=False, check=()),
            self.job_record,
            lambda: self.must_stop,
        )
        trouble = agent_errors.of(agent, ending, never)
        if trouble and not isinstance(trouble, Failed):
            return said, trouble
        if not ending.succeeded:
            return said._replace(verdict=_NO_VERDICT), None
        answer = agent_verdicts.of_author(agent.transcript.message, text, self.project.redact)
        return said._replace(verdict=answer.verdict or _NO_VERDICT), None

    def _has_edited(self) -> bool:
        """Return whether the slot's uncommitted files differ from those that the agent found."""
        return Worktree(self.slot.path).fingerprints() != self._uncommitted_before

    def _judge(self, agent: Agent, start: Start, said: Statement) -> AttemptResult:
        """Commit and submit the work of an agent that ended properly, or say why that cannot be."""
        tree = start.tree
        result = said.summary
        if tree.unfinished_operation() or tree.git.current_branch() != self.slot.own_branch:
            reason = "the agent switched branch, or left a rebase or merge half done"
            return Failed(Failure("git_misused", reason), reason)
        if why := private_work.missing_work(tree):
            return Waits(NeedsPerson("help", f"its agent has finished, but {why}"), result)
        if why := relays.shortfall(self.project.store.read(), self.task, said.quality):
            return Failed(Failure(relays.LOW_QUALITY, f"{result}\n({why})"), why)

        base, own_messages = self._committer.undo_own_commits(
            tree, start.base, self._head_moves_before
        )
        is_prose = said.verdict is not None and not said.is_echo
        words = accounts.Words(result, agent.signature, is_prose, own_messages)
        result = self._committer.add_words(words, is_same_commit=start.resumed)

        if fixed := fixing.in_slot(start.provisioner, base):
            self.project.notify(
                f"The formatters and generators changed {listing(fixed)} for task {self.task.id}."
            )

        head = self._committer.commit(tree, base)
        may_have_pushed = not head and base != start.base
        if may_have_pushed and land_task.has_pushed(
            self.project, tree, start.base, self._head_moves_before
        ):
            self.project.notify(
                f"The agent of task {self.task.id} pushed to {self.route.target} itself, unchecked."
            )
            head = base

        left_behind = self._keep_ignored_files(start._replace(base=base), result)
        if head and start.resumed and self.task.notes and said.declares_no_change:
            doubt = (
                "its agent says that nothing needs to change, "
                "but the work of an earlier attempt is still there"
            )
            return Waits(NeedsPerson("help", doubt), result)
        if head or left_behind or self.task.work.takes_in_target:
            return self._submitter.commit(start, base, head or base, result, left_behind)
        return self._judge_unchanged(agent, said)

    def _judge_unchanged(self, agent: Agent, said: Statement) -> AttemptResult:
        """Return the result of an attempt that changed no file. It fails unless that was meant."""
        # A CLI without events, such as aider, may report its account's trouble and exit 0.
        if not agent.transcript.tokens:
            trouble = agent_errors.account_trouble(agent, self._has_edited)
            if trouble:
                return trouble
        if self.task.needs_no_change or said.declares_no_change:
            saving.release_slot(self.slot.path, None)
            return self._submitter.no_change(said.summary)
        explanation = closing.read(said.summary).gist
        return Failed(Failure("no_change", explanation), "the agent changed nothing")


def _in_words(outcome: AttemptResult) -> str:
    """Return how an attempt ended and why, in one line for the log."""
    match outcome:
        case Finished():
            return "its work passed the gate, and is to land"
        case NoChange():
            return "nothing needed to change"
        case Waits(need):
            return f"it needs a person's {need.kind}: {one_line(need.text)}"
        case SentBack(remarks):
            return f"the reviewer asks for changes: {one_line(remarks)}"
        case Failed(failure, reason):
            return f"it failed ({failure.kind}): {one_line(reason)}"
        case InfrastructureFailure(error):
            return f"the agent is not to blame ({error.code}): {one_line(error.message)}"
        case Unavailable(reason):
            return f"it counts as an outage: {one_line(reason)}"
        case _:
            return one_line(outcome.reason)
