"""One run of an agent's CLI."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Conversation, Usage
from agent_queue.core.text import unique
from agent_queue.git import private_repository
from agent_queue.git.private_repository import Borrower
from agent_queue.git.worktree import Worktree
from agent_queue.lanes import line
from agent_queue.runner.clis.payers import Launch
from agent_queue.runner.clis.preset import State
from agent_queue.runner.presets import PLAIN, Grant, simple_commands
from agent_queue.runner.profiles import COMMAND, Profile
from agent_queue.runner.silence import Silence
from agent_queue.runner.transcripts import Transcript
from agent_queue.service.checks import local_check
from agent_queue.service.confinement import confining, diagnosis, sandboxed_command
from agent_queue.service.confinement.sandboxed_command import Confinement, SandboxedCommand
from agent_queue.service.processes import command_launcher
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees import saving
from agent_queue.system import environment, processes
from agent_queue.system.masked_log import MaskedLog
from agent_queue.system.settings import FILE_NAME

_SECONDS_TO_SAVE_A_LOGIN = 3


def with_state(policy: Confinement, state: State) -> Confinement:
    """Return a worktree's policy, widened by what one CLI needs."""
    state_folders = [f"{folder}/" for folder in state.folders]
    return replace(
        policy,
        writable=(*policy.writable, *state_folders, *map(str, state.files)),
        readable=(*policy.readable, *map(str, state.logins)),
        settings=(*policy.settings, *map(str, state.settings)),
        lock_parents=tuple(map(str, state.lock_parents)),
        own_login=state.variables,
    )


class Assignment(NamedTuple):
    """What an agent is told to do, where, and with which rights."""

    brief: str
    tree: Worktree
    env: Mapping[str, str]
    folder: str = ""  # of the worktree, in which it starts
    edit: bool = False
    check: Sequence[str] = ()  # the commands that it may run even with narrow permissions
    resumes: Conversation | None = None
    budget: float | None = None


def is_confined(project: Project, profile: Profile) -> bool:
    """Return whether this profile's agents run in our sandbox."""
    return confining.is_in_force(project, profile.preset is not PLAIN)


def grant_for(
    project: Project, profile: Profile, edit: bool, check: Sequence[str], scratch: Path
) -> Grant:
    """Return what an agent may do: whether it edits, and which commands of the check it runs."""
    confined = is_confined(project, profile)
    if not check:
        return Grant(edit, [], scratch, confined=confined)

    whole_check = local_check.command()
    if project.settings.check_lane:
        return Grant(edit, [*check, whole_check], scratch, line.default_folder(), confined)
    parts = [part for step in check for part in simple_commands(step)]
    return Grant(edit, [*unique(parts), whole_check], scratch, confined=confined)


class Agent:
    """One start of an agent's CLI, with its log, its transcript and its watch for hangs."""

    def __init__(self, project: Project, profile: Profile, log: Path) -> None:
        self.project = project
        self.profile = profile
        self._log = MaskedLog(log, project.secret_values())
        self.transcript: Transcript = profile.preset.transcript(self._log.write)
        limit = project.settings.idle_timeout if self.transcript.reports_events else inf
        self.silence = Silence(limit, lambda: self.transcript.is_in_tool)
        self._counted = Usage()  # in earlier runs of the same conversation
        self._must_not_ask = False  # it was told to run any command unasked
        self._logins_at_start: dict[Path, int] = {}
        self.confinement: Confinement | None = None  # of its run, if that was in the sandbox

    @property
    def totals(self) -> Usage:
        """Return the tokens and cost as the CLI reports them, perhaps with earlier runs."""
        return Usage(self.transcript.tokens, self.transcript.cost)

    @property
    def usage(self) -> Usage:
        """Return what this run alone used. If the CLI gives no cost, it comes from the tokens."""
        tokens = max(0, self.totals.tokens - self._counted.tokens)
        cost = max(0, self.totals.cost - self._counted.cost)
        if not cost:
            cost = tokens * self.profile.settings.usd_per_million_tokens / 1e6
        return Usage(tokens, cost)

    @property
    def signature(self) -> str | None:
        """Return the agent's name for a commit, with its model if we know it."""
        profile = self.profile
        if profile.name == COMMAND:
            return None
        name = profile.name if profile.preset is PLAIN else profile.preset.program
        if model := self.transcript.model or profile.model:
            return f"{name} ({model})"
        return name

    @property
    def _is_held_back(self) -> bool:
        """Return whether the CLI did not take the mode that a confined author needs."""
        transcript = self.transcript
        return self._must_not_ask and (
            transcript.asks_permission or transcript.was_refused_its_mode
        )

    def has_newer_login(self) -> bool:
        """Return whether the CLI's login has changed since this agent began.

        It waits a moment, since the process that renewed the login may not have saved it yet.
        """
        deadline = time.monotonic() + _SECONDS_TO_SAVE_A_LOGIN
        while self._logins() == self._logins_at_start:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True

    def _logins(self) -> dict[Path, int]:
        """Return when each of the files that hold the CLI's login was last changed."""
        changed = {}
        for path in self.profile.preset.state(os.environ).logins:
            with suppress(OSError):
                changed[path] = path.stat().st_mtime_ns
        return changed

    def run(
        self, assignment: Assignment, record: Path | None = None, should_stop: IsCancelled = never
    ) -> processes.Ending:
        """Run the CLI until it exits, times out, hangs or is stopped.

        Its processes are noted in `record`, so that they can be ended if we are killed.
        """
        if assignment.resumes and self.transcript.reports_totals:
            self._counted = assignment.resumes.totals

        timeout = self.project.settings.agent_timeout
        if not self.profile.command:  # A command of the user's own may have another login.
            variables = environment.for_user_command(self.project.hidden_variables())
            launch = Launch(variables, self.project.root)
            self.profile.preset.renew_login(launch, timeout, should_stop)
        self._logins_at_start = self._logins()

        borrower: Borrower = "agent" if assignment.edit else "check"
        with (
            closing(self._log),
            saving.in_private_repository(self.project, assignment.tree, borrower) as private,
            self._surroundings(assignment) as (folder, confined),
        ):
            brief_file = folder / "brief.md"
            brief_file.write_bytes(assignment.brief.encode())
            argv, env = self._command(assignment, brief_file)
            if confined:
                self.confinement = confined.terms
                # The sandbox goes by the user's variables, or the CLI's home would be half hidden.
                moved = self.profile.preset.state(env).environment
                argv, env = confined.command(argv, env)
                env |= moved

            reads_stdin = self.profile.preset.brief_on_stdin or self.profile.command
            with open(brief_file if reads_stdin else os.devnull, "rb") as stdin:
                cwd = assignment.tree.path / assignment.folder
                if not confined:  # A confined agent cannot write the user's own repository.
                    env |= private_repository.variables(private)
                command = command_launcher.Command(
                    argv, cwd, env, timeout, stdin, job_record=record
                )
                ending = self._launch(command, should_stop)
            if confined and not ending.succeeded:
                self._log.write(diagnosis.note(confined.terms, self.transcript.recent).encode())

        if self._is_held_back:
            raise QueueError(
                "no_agent",
                f"A policy of {self.profile.preset.program} forbids it to skip its permission "
                "prompts, as it must in the sandbox.",
                f"set `sandbox: off` in {FILE_NAME}, which gives it narrow permissions",
            )
        if self.transcript.error:
            # It becomes the task's reason, and a CLI may quote the key that was refused.
            self.transcript.error = self.project.redact(self.transcript.error)
        if self.silence.was_too_long:
            return ending._replace(stopped=False)
        return ending

    @contextmanager
    def _surroundings(
        self, assignment: Assignment
    ) -> Iterator[tuple[Path, SandboxedCommand | None]]:
        """Yield a temporary folder for the agent's brief, and its sandbox if it has one."""
        policy = None
        if is_confined(self.project, self.profile):
            policy = confining.prepare(self.project, assignment.tree, True)
        if policy is None:
            with TemporaryDirectory(dir=self.project.subfolder("briefs")) as folder:
                yield Path(folder), None
            return

        policy = replace(
            with_state(policy, self.profile.preset.state(assignment.env)),
            only_reads=not assignment.edit and self.profile.preset is not PLAIN,
        )
        with sandboxed_command.opened(policy) as confined:
            yield confined.temporary, confined

    def _command(
        self, assignment: Assignment, brief_file: Path
    ) -> tuple[list[str], dict[str, str]]:
        """Write the preset's scratch file, and return the CLI's command line and environment."""
        preset = self.profile.preset
        scratch = brief_file.with_name("policy.toml")
        session = assignment.resumes.id if assignment.resumes else None
        grant = grant_for(self.project, self.profile, assignment.edit, assignment.check, scratch)
        grant = grant._replace(session=session, budget=assignment.budget)
        has_own_mode = self.profile.command or "--permission-mode" in " ".join(self.profile.extra)
        self._must_not_ask = grant.runs_anything and not has_own_mode
        scratch.write_bytes(preset.scratch_text(grant).encode())

        placeholders = {"{prompt}": assignment.brief, "{prompt_file}": str(brief_file)}
        program, *arguments = (placeholders.get(word, word) for word in self.profile.argv(grant))
        found = shutil.which(program)  # whatever the worktree puts on PATH
        if found is None:
            raise QueueError(
                "no_agent", f"{program} cannot be started: it is missing, or not executable."
            )
        own = {"PWD": str(assignment.tree.path / assignment.folder), self.silence.job.tag: "1"}
        return [found, *arguments], {**assignment.env, **own, **preset.environment(grant)}

    def _launch(
        self, command: command_launcher.Command, should_stop: IsCancelled
    ) -> processes.Ending:
        """Run the command, feed its output to the transcript, and end it if it hangs."""

        def read_stdout(chunk: bytes) -> None:
            self.silence.broken()
            self.transcript.read_stdout(chunk)

        self.silence.broken()
        try:
            return command_launcher.launch(
                command,
                self.transcript.write,
                lambda: should_stop() or self._is_held_back or self.silence.is_too_long(),
                read_stdout,
            )
        except OSError as error:
            if error.filename != command.argv[0]:
                raise
            raise QueueError(
                "no_agent", f"{command.argv[0]} cannot be started: {error.strerror}."
            ) from error


def usage_of(agents: Sequence[Agent]) -> Usage:
    tokens = sum(agent.usage.tokens for agent in agents)
    cost = sum(agent.usage.cost for agent in agents)
    return Usage(tokens, cost)
