"""Running the user's shell commands in one of our worktrees."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.checks.scripts import every_line_counts
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.git import private_repository
from agent_queue.git.worktree import Worktree
from agent_queue.service.confinement import confining, diagnosis
from agent_queue.service.processes import command_launcher
from agent_queue.service.processes.command_launcher import Command
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees import saving
from agent_queue.service.worktrees.isolation import Isolation
from agent_queue.system import capped_log, files, processes


class Shell:
    """Runs commands with a worktree's environment, its sandbox and a repository of their own."""

    def __init__(
        self,
        project: Project,
        tree: Worktree,
        route: Route,
        variables: dict[str, str] | None = None,
        cancelled: IsCancelled = never,
        job_record: Path | None = None,
    ) -> None:
        self.project = project
        self.tree = tree
        self.route = route
        self.variables = variables or {}
        self.cancelled = cancelled
        # The end of this job also ends what the shell's commands leave running.
        self.daemons: processes.Job | None = None
        self.isolation = Isolation(project, tree, self.variables, project.hidden_variables(route))
        self.confinement = confining.prepare(project, tree, route.confined)
        self._job_record = job_record

    def run(self, script: str, env: Mapping[str, str], lane: str | None, log: Path) -> bool:
        """Run the script, in a lane if one is named, and return whether it succeeded."""
        return self.ending_of(script, env, lane, log).succeeded

    def ending_of(
        self, script: str, env: Mapping[str, str], lane: str | None, log: Path
    ) -> processes.Ending:
        """Run the script, in a lane if one is named, and return how it ended."""
        with self.prepared(script, env) as (command, _):
            ending = command_launcher.in_lane(lane, command, log, self.cancelled)
        if not ending.succeeded:
            self.note_refusals(log)
        return ending

    @contextmanager
    def prepared(
        self, script: str, env: Mapping[str, str], shown: tuple[str, ...] = ()
    ) -> Iterator[tuple[Command, Path]]:
        """Yield the script as a command that is ready to launch, and its private git folder.

        The sandbox hides none of the variables in `shown`.
        """
        text = every_line_counts(self.isolation.rewritten(script))
        timeout = self.project.settings.check_timeout

        with saving.in_private_repository(self.project, self.tree, "check") as private:
            policy = self.confinement
            if policy:
                policy = replace(policy, variables=(*policy.variables, *shown))
            else:
                env = {**env, **private_repository.variables(private)}

            command = command_launcher.shell(text, self.tree.path, env, timeout, self._job_record)
            command = command._replace(
                confinement=policy, within=self.daemons, secrets=self.project.secret_values()
            )
            yield command, private

    def note_refusals(self, log: Path) -> None:
        """Add to a failed command's log what the sandbox refused it."""
        if self.confinement and log.exists():
            output = files.read_tail(log, capped_log.LOG_LIMIT)
            with open(log, "a") as file:
                file.write(diagnosis.note(self.confinement, output))
