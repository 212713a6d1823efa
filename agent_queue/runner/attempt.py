"""One attempt at a task. It is judged by its worktree, never by the exit code alone."""

import posixpath
import time
from pathlib import Path

from agent_queue.core import commit_messages, relays
from agent_queue.core.callbacks import never
from agent_queue.core.errors import QueueError
from agent_queue.core.forge import posts
from agent_queue.core.gate.findings import Finding
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.status import Failure, NeedsPerson
from agent_queue.core.model.task import Conversation, Task
from agent_queue.core.runs import conversations, outages, outcomes
from agent_queue.core.runs.outcomes import (
    AttemptResult,
    Failed,
    Finished,
    NoChange,
    Report,
    Stopped,
    Unavailable,
    Waits,
)
from agent_queue.core.tasks import agent_verdicts
from agent_queue.core.tasks.agent_verdicts import Statement
from agent_queue.core.text import listing, one_line
from agent_queue.git import objects, private_work
from agent_queue.git.worktree import Worktree
from agent_queue.runner import agent_errors, brief, reviewer
from agent_queue.runner.agent import Agent, Assignment, usage_of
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
from agent_queue.service.worktrees import saving, validation
from agent_queue.system import error_log

_NO_VERDICT = NeedsPerson("help", "the agent did not say whether it had finished.")


class Attempt:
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
        self._hand_in = Submitter(
            project, task, route, self._reviewer, lambda: self.must_stop, is_by_preset
        )
        self._message = task.work.message
        self._brief = ""  # the last that its author was given
        self._stays_here = False  # its saved work holds something that other machines must not get
        self._moves = 0  # of the slot's HEAD, before the agent began
        self._found: dict[str, tuple[int, int]] = {}  # what was uncommitted before the agent began

    @property
    def last_line(self) -> str:
        return self.agents[-1].transcript.last_line if self.agents else "preparing"

    def run(self) -> Report:
        assert self.task.claim is not None
        try:
            routes.require_check(self.project, self.route)
            outcome = self._land_again() or self._work()
        except Exception as error:
            failure = error_log.caught(error, f"an attempt at task {self.task.id}")
            outcome = Stopped() if self.must_stop else outcomes.of_error(failure)
        troubled = None
        if self._reviewer.trouble and not self.must_stop:
            outcome, troubled = self._reviewer.trouble, self._reviewer.profile.name
        outcome = outcomes.redacted(outcome, self.project.redact)
        usage = usage_of(self.agents)
        self.slot.try_to_save()
        if not isinstance(outcome, Finished | NoChange) and not self._stays_here:
            work_exchange.checkpoint(self.project, self.task.id)
        max_attempts = self.project.settings.max_attempts
        answered_ago = time.monotonic() - self._answered_at if self._answered_at else None
        report = Report(outcome, usage, self._message, self._conversation, answered_ago, troubled)
        if self._reviewer.has_answered:
            transaction.decide(self.project, outages.record_review, self._reviewer.profile.name)
        transaction.decide(
            self.project, outcomes.conclude, self.task.id, self.task.claim, report, max_attempts
        )
        return report

    def _land_again(self) -> AttemptResult | None:
        head = self.task.work.finished_head
        if head is None:
            return None
        branch, latest = start_work.take_over_branch(self.project, self.task, self.slot.path)
        return self._hand_in.again(branch, head) if latest == head else None

    def _work(self) -> AttemptResult:
        project, task = self.project, self.task
        folder = routes.agent_folder(task, self.route)
        start = self.slot.prepare(task, self.route, folder, lambda: self.must_stop)
        if self.must_stop:
            return Stopped()
        # A plain command may itself be a Python program, which needs the user's packages.
        env = start.provisioner.environment(borrow_python=self.profile.preset is PLAIN) | {
            "AGENT_QUEUE_TASK_ID": str(task.id),
            "AGENT_QUEUE_TASK_TITLE": one_line(task.title, 2000),
            "AGENT_QUEUE_ATTEMPT": str(task.attempts + 1),
        }
        self._moves = start.tree.count_moves()
        self._found = start.found
        text = brief.write(
            project,
            project.store.read(),
            task,
            self.route,
            self.profile,
            start.resumed,
            start.marked,
        )
        check = routes.check_for_agents(project, self.route, folder)
        local_check.describe(start.provisioner, env, start.base)
        assignment = Assignment(
            text, start.tree, env, folder, edit=True, check=check, budget=self.budget
        )
        agent, mishap = self._resume(start, assignment) or self._converse(assignment)
        if litter := self.profile.preset.litter:
            start.tree.git("clean", "--quiet", "-fd", "--", litter, posixpath.join(folder, litter))
        said = agent_verdicts.of_author(agent.transcript.message, self._brief, project.redact)
        if mishap is None and self.profile.preset is not PLAIN and said.verdict is None:
            if (
                not agent.transcript.tokens
                and not self._has_edited()
                and (trouble := agent_errors.account_trouble(agent, self._has_edited))
            ):
                return trouble
            said, mishap = self._ask_for_verdict(said, assignment)
        return self._by_verdict(agent, start, said, Stopped() if self.must_stop else mishap)

    def _resume(
        self, start: Start, assignment: Assignment
    ) -> tuple[Agent, AttemptResult | None] | None:
        """None if the agent must start afresh."""
        earlier = conversations.to_resume(self.task, self.profile.name, self.project.clone)
        preset = self.profile.preset
        if not earlier or not preset.resumes or self.profile.command:
            return None
        if earlier.folder != str(start.tree.path) and not preset.resumes_elsewhere:
            return None
        text = brief.follow_up(self.project, self.task, self.route, self.profile, start)
        agent, mishap = self._converse(assignment._replace(brief=text, resumes=earlier))
        has_lost_it = isinstance(mishap, Unavailable) and not (
            agent.transcript.has_worked or agent.transcript.is_outage
        )
        return None if has_lost_it else (agent, mishap)

    def _converse(self, assignment: Assignment) -> tuple[Agent, AttemptResult | None]:
        name = f"attempt-{self.task.attempts + 1}-{time.strftime('%H%M%S')}" + (
            "-resumed" if assignment.resumes else ""
        )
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
            )
        return agent, agent_errors.of(agent, ending, self._has_edited)

    def _by_verdict(
        self, agent: Agent, start: Start, said: Statement, mishap: AttemptResult | None
    ) -> AttemptResult:
        need, result = said.need, said.summary
        if need or mishap:
            self._keep_ignored_files(start, result)
        if need and (
            mishap is None or isinstance(mishap, Failed)
        ):  # a script that gives up may exit 1
            return Waits(need, result)
        orchestration.sync_changed_files(
            self.project
        )  # an edit of the last second may have changed this task
        return mishap or self._judge(agent, start, said)

    def _keep_ignored_files(self, start: Start, result: str) -> list[Finding]:
        found = left_out.findings(start.tree, self.task, start.base, result)
        left_out.keep_with_the_work(start.tree, found)
        self._stays_here = bool(found)
        return found

    def _ask_for_verdict(
        self, said: Statement, assignment: Assignment
    ) -> tuple[Statement, AttemptResult | None]:
        """Return the statement with a verdict, or else with the outage that kept one from us."""
        agent = Agent(
            self.project,
            self.profile,
            logs.new_path(self.project, f"verdict-{time.strftime('%H%M%S')}", self.task.id),
        )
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
        return Worktree(self.slot.path).fingerprints() != self._found

    def _judge(self, agent: Agent, start: Start, said: Statement) -> AttemptResult:
        tree, base, result = start.tree, start.base, said.summary
        if tree.unfinished_operation() or tree.git.current_branch() != self.slot.own_branch:
            reason = "the agent switched branch, or left a rebase or merge half done"
            return Failed(Failure("git_misused", reason), reason)
        if why := private_work.missing_work(tree):
            return Waits(NeedsPerson("help", f"its agent has finished, but {why}"), result)
        if why := relays.shortfall(self.project.store.read(), self.task, said.quality):
            return Failed(Failure(relays.LOW_QUALITY, f"{result}\n({why})"), why)
        own_messages: list[str] = []
        if (left_at := tree.git("rev-parse", "HEAD")) != base:  # it committed, and may have pulled
            start_work.starting_point(self.project, self.task)  # it fetches
            task = replace(self.task, work=replace(self.task.work, base=base))
            is_agents = left_at in tree.commits_made(self._moves)
            base = validation.own_work_begins(self.project, task, left_at, is_agents) or base
            own_messages = [
                self.project.redact(commit.message)
                for commit in objects.commits(tree.git, "--no-merges", f"{base}..HEAD")
            ]
            tree.git("reset", "--quiet", "--soft", base)
        if proposed := commit_messages.proposal(result, own_messages):
            self._message = posts.closing_only(
                proposed, f"{self.task.title}\n{self.task.description}"
            )
        if fixed := fixing.in_slot(start.provisioner, base):
            self.project.notify(
                f"The formatters and generators changed {listing(fixed)} for task {self.task.id}."
            )
        head = self._commit(tree, base)
        if (
            not head
            and base != start.base
            and land_task.has_pushed(self.project, tree, start.base, self._moves)
        ):
            self.project.notify(
                f"The agent of task {self.task.id} pushed to {self.route.target} itself, unchecked."
            )
            head = base
        left_behind = self._keep_ignored_files(start._replace(base=base), result)
        if head and start.resumed and self.task.notes and said.declares_no_change:
            doubt = "its agent says that nothing needs to change, but the work of an earlier attempt is still there"
            return Waits(NeedsPerson("help", doubt), result)
        if head or left_behind or self.task.work.takes_in_target:
            return self._hand_in.commit(start, base, head or base, result, left_behind)
        # A CLI without events, such as aider, may report its account's trouble and exit 0.
        if not agent.transcript.tokens and (
            outcome := agent_errors.account_trouble(agent, self._has_edited)
        ):
            return outcome
        if self.task.needs_no_change or said.declares_no_change:
            saving.release_slot(self.slot.path, None)
            return self._hand_in.no_change(result)
        return Failed(Failure("no_change", result), "the agent changed nothing")

    def _commit(self, tree: Worktree, base: str) -> str | None:
        try:
            return land_task.commit_work(self.project, tree, self.task, base, self._message)
        except QueueError as error:
            if error.code == "commit_refused":
                validation.require_working_hook(self.project, self.route, base, tree.path, error)
            if error.code != commit_messages.MESSAGE_REFUSED or self._message is None:
                raise
            self._message = None
            raise QueueError(
                "commit_refused", error.message
            ) from error  # its own message, so its own fault
