"""One run of an agent's CLI."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Usage
from agent_queue.lanes import line
from agent_queue.runner.presets import Grant, simple_commands
from agent_queue.runner.profiles import Profile
from agent_queue.runner.transcripts import Transcript
from agent_queue.service import command_launcher
from agent_queue.service.project.context import Project
from agent_queue.system import processes


def grant_for(project: Project, edit: bool, check: str | None, scratch: Path) -> Grant:
    if check and project.settings.check_lane:
        return Grant(edit, [check], scratch, line.default_folder())
    return Grant(edit, simple_commands(check) if check else [], scratch)


class Agent:
    def __init__(self, project: Project, profile: Profile, log: Path) -> None:
        self.project = project
        self.profile = profile
        self._log = processes.CappedLog(log)
        self.transcript: Transcript = profile.preset.transcript(self._log.write)

    @property
    def cost(self) -> float:
        return self.transcript.cost or self.transcript.tokens * self.profile.settings.usd_per_million_tokens / 1e6

    def run(
        self,
        brief: str,
        cwd: Path,
        env: dict[str, str],
        check: str | None = None,
        edit: bool = True,
        record: Path | None = None,
        should_stop: IsCancelled = never,
    ) -> processes.Ending:
        preset = self.profile.preset
        with closing(self._log), TemporaryDirectory(dir=self.project.subfolder("briefs")) as folder:
            brief_file, grant = (
                Path(folder, "brief.md"),
                grant_for(self.project, edit, check, Path(folder, "policy.toml")),
            )
            brief_file.write_bytes(brief.encode())
            grant.scratch.write_bytes(preset.scratch_text(grant).encode())
            placeholders = {"{prompt}": brief, "{prompt_file}": str(brief_file)}
            argv = [placeholders.get(word, word) for word in self.profile.argv(grant)]
            argv[0] = shutil.which(argv[0]) or argv[0]  # the one that we found, whatever the worktree puts on PATH
            env = env | {"PWD": str(cwd)} | preset.environment(grant)
            with open(brief_file, "rb") as stdin:
                command = command_launcher.Command(
                    argv, cwd, env, self.project.settings.agent_timeout, stdin, job_record=record
                )
                try:
                    return command_launcher.launch(
                        command, self.transcript.write, should_stop, self.transcript.read_stdout
                    )
                except OSError as error:
                    if error.filename != argv[0]:
                        raise
                    raise QueueError("no_agent", f"{argv[0]} cannot be started: {error.strerror}.") from error


def usage_of(agents: Sequence[Agent]) -> Usage:
    return Usage(sum(agent.transcript.tokens for agent in agents), sum(agent.cost for agent in agents))
