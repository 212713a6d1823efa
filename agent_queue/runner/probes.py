"""Trying what a run will need, in the sandboxes that its agent and its check would get."""

import os
import shlex
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.errors import QueueError
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.runs.outcomes import LoggedOut
from agent_queue.core.views import Json
from agent_queue.git.worktree import Worktree
from agent_queue.runner import agent_errors, preflight, reading_worktree
from agent_queue.runner.agent import Agent, Assignment, is_confined
from agent_queue.runner.presets import PLAIN, State
from agent_queue.runner.profiles import Profile, Profiles
from agent_queue.service.admin import tool_probes
from agent_queue.service.admin.tool_probes import Probe, ToolProbes, quoted
from agent_queue.service.processes import logs
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.worktrees.shell import Shell
from agent_queue.system import environment
from agent_queue.system.processes import Ending
from agent_queue.system.settings import FILE_NAME

_ROLE = "doctor"
_QUESTION = "Reply with the one word: ready. Use no tools."
_SECONDS_FOR_A_REPLY = 120
_LOGIN = "login's store"


class _Use(NamedTuple):
    """A script that uses a path as an agent's CLI would, and leaves it as it was."""

    verb: str
    path: Path
    script: str


class Probes:
    """The probes of one `doctor`. With `asks_agent`, the last of them spends model tokens."""

    def __init__(self, asks_agent: bool) -> None:
        self._asks_agent = asks_agent
        self.agent: str | None = None
        self.payers: list[Json] = []
        self.is_sandboxed = False

    def run(self, project: Project, route: Route) -> Iterator[Probe]:
        """Yield each probe once it has been tried, in a worktree that is removed afterwards."""
        commit = routes.target_commit(project)
        if commit is None:
            return

        profile = None
        try:
            # The report names the agent, so this project tells the user nothing.
            profiles = Profiles(Project(project.identity, config=project.config))
            profile = profiles.default
            self.payers = preflight.payers(project, profiles)
        except QueueError as error:
            if error.code != "no_agent":
                yield Probe("agent", error.message, error.hint)
            elif project.settings.agent or self._asks_agent:  # Workers need no preset.
                # The error's own hint names flags that only `run` has.
                yield Probe("agent", error.message, f"install it, or set `agent` in {FILE_NAME}")
        if profile:
            self.agent = profile.name
            route = replace(route, confined=is_confined(project, profile))

        with reading_worktree.opened(project, _ROLE, commit) as (tree, record):
            shell = Shell(project, tree, route, job_record=record)
            self.is_sandboxed = shell.confinement is not None
            yield from ToolProbes(shell, commit).run()
            if profile:
                yield from _AgentProbes(project, profile, tree, record).run(self._asks_agent)


class _AgentProbes:
    """Runs commands in place of an agent's CLI, with all that its preset would be given."""

    def __init__(self, project: Project, profile: Profile, tree: Worktree, record: Path) -> None:
        self._project = project
        self._profile = profile
        self._tree = tree
        self._record = record
        self._is_confined = is_confined(project, profile)
        self._where = " in the sandbox" if self._is_confined else ""
        self._log = logs.new_path(project, tree.path.name)
        self._env = environment.for_user_command(
            project.hidden_variables(), AGENT_QUEUE_ROOT=str(project.root)
        )

    def run(self, asks_agent: bool) -> Iterator[Probe]:
        """Yield the probes. A command of the user's own is started only to be asked."""
        if self._profile.preset is not PLAIN:
            yield self._login_store()
        if not self._profile.command:
            yield self._version()
        if asks_agent:
            yield self._reply()

    def _login_store(self) -> Probe:
        """Try that the CLI could read its login, save a renewed one, and make temporary files."""
        name = self._profile.name
        state = self._profile.preset.state(self._env)
        uses = list(_uses(state, self._is_confined))
        lines = [f"({use.script}) >/dev/null || exit {code}" for code, use in enumerate(uses, 10)]
        agent, ending = self._in_its_place("sh", "-c", "\n".join([*lines, tool_probes.MKTEMP]))

        if ending.succeeded:
            return self._copying_back(state)
        failed = dict(enumerate(uses, 10)).get(ending.code or 0)
        if failed is None:
            problem = f"`mktemp` fails for {name}{self._where}: {quoted(agent.transcript.recent)}"
            return Probe(_LOGIN, problem, tool_probes.WITHOUT_SANDBOX)

        fix = f"make it yours to {failed.verb}: ls -ld {shlex.quote(str(failed.path))}"
        if self._is_confined:
            fix += f". If it is, {tool_probes.WITHOUT_SANDBOX}"
        return Probe(_LOGIN, f"{name} cannot {failed.verb} {failed.path}{self._where}.", fix)

    def _copying_back(self, state: State) -> Probe:
        """Try that a renewed login could replace the user's own, which renewing has voided."""
        for login in state.logins[:1]:  # Any others are a cloud provider's.
            folder = login.resolve().parent
            if login.suffix == ".json" and login.is_file() and not os.access(folder, os.W_OK):
                problem = f"A renewed login of {self._profile.name} cannot be saved in {folder}."
                return Probe(_LOGIN, problem, shlex.join(["chmod", "u+w", str(folder)]))
        return Probe(_LOGIN)

    def _version(self) -> Probe:
        """Start the CLI itself, with a flag that calls no model."""
        program = self._profile.preset.program
        agent, ending = self._in_its_place(program, "--version")
        if ending.succeeded:
            return Probe(program)
        said = quoted(self._project.redact(agent.transcript.recent))
        problem = f"`{program} --version` fails{self._where}: {said}"
        fix = tool_probes.allowance(self._project, agent.confinement, agent.transcript.recent)
        return Probe(program, problem, fix or f"install it again, or see why: cat {self._log}")

    def _reply(self) -> Probe:
        """Ask the agent for one word, which shows that its login and its model work."""
        profile = self._profile
        agent, ending = self._start(profile, _SECONDS_FOR_A_REPLY)
        if ending.succeeded and not agent.transcript.error and agent.transcript.message:
            return Probe("a reply")

        fix = f"cat {self._log}"
        if isinstance(agent_errors.account_trouble(agent, lambda: False), LoggedOut):
            fix = profile.preset.login
        said = quoted(self._project.redact(agent.transcript.complaint))
        return Probe("a reply", f"{profile.name} gave no reply: {said}", fix)

    def _in_its_place(self, *argv: str) -> tuple[Agent, Ending]:
        """Run this command in place of the profile's own."""
        profile = self._profile._replace(command=list(argv), extra=[])
        return self._start(profile, tool_probes.TIME_LIMIT)

    def _start(self, profile: Profile, seconds: float) -> tuple[Agent, Ending]:
        """Run the profile as an agent that only reads, for at most this long."""
        deadline = time.monotonic() + seconds
        self._log.unlink(missing_ok=True)
        agent = Agent(self._project, profile, self._log)
        assignment = Assignment(_QUESTION, self._tree, self._env)
        return agent, agent.run(assignment, self._record, lambda: time.monotonic() > deadline)


def _uses(state: State, is_confined: bool) -> Iterator[_Use]:
    """Yield each use that a CLI makes of its state. No login is read or written, only opened."""
    for path in filter(os.path.isfile, state.logins):
        yield _Use("read", path, f"true < {shlex.quote(str(path))}")
    if not is_confined:  # The rest is what stands in for its own folder in the sandbox.
        return

    for path in filter(os.path.isfile, state.files):
        yield _Use("write", path, f"true >> {shlex.quote(str(path))}")
    for path in state.folders:  # A login is saved by renaming a new file over it.
        new = f"{shlex.quote(str(path))}/.agent-queue-$$"
        yield _Use("write", path, f"true > {new} && mv {new} {new}.new && rm {new}.new")
    for path in filter(os.path.isdir, state.lock_parents):
        if path.suffix == ".lock":  # A CLI holds it just now, and must be able to remove it.
            continue
        lock = f"{shlex.quote(str(path))}/.agent-queue-$$.lock"
        yield _Use("write", path, f"mkdir {lock} && rmdir {lock}")
