"""Trying the tools of the check and of `setup`, with the sandbox and variables that they get."""

from collections.abc import Iterator
from typing import NamedTuple

from agent_queue.core.confinement import refusals
from agent_queue.core.model.check import in_folder
from agent_queue.core.text import line_end
from agent_queue.core.workflows import programs
from agent_queue.core.workflows.programs import Program
from agent_queue.service.confinement import diagnosis
from agent_queue.service.confinement.sandboxed_command import Confinement
from agent_queue.service.processes import command_launcher
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.service.worktrees.shell import Shell
from agent_queue.system.settings import FILE_NAME

TIME_LIMIT = 30  # seconds for each probe
MKTEMP = 'file=$(mktemp) && folder=$(mktemp -d) && mv "$file" "$folder" && rm -r "$folder"'
WITHOUT_SANDBOX = f"set `sandbox: off` in {FILE_NAME}"
_LONGEST_QUOTE = 200
_NOT_FOUND = 127


class Probe(NamedTuple):
    """Something that was tried. One that failed has a problem and its fix."""

    name: str
    problem: str = ""
    fix: str = ""


class _Answer(NamedTuple):
    code: int | None  # None if it took too long
    output: str


def quoted(output: str) -> str:
    """Return the end of what a probe printed, as one line."""
    return line_end(" ".join(output.split()), _LONGEST_QUOTE) or "it printed nothing"


def allowance(project: Project, policy: Confinement | None, output: str) -> str:
    """Return how to allow what the sandbox refused, or "" if the output shows no refusal."""
    if policy and (entries := diagnosis.wanted(policy, output)):
        # The line replaces any that the file has, since a key may be set only once.
        whole = [*project.settings.sandbox_allow, *entries]
        return f"set in {FILE_NAME}: {refusals.setting(whole)}"
    return ""


class ToolProbes:
    """Probes the tools in a worktree that holds `commit`. Nothing is installed there."""

    def __init__(self, shell: Shell, commit: str) -> None:
        self._shell = shell
        self._provisioner = Provisioner(shell, commit)
        self._where = " in the sandbox" if shell.confinement else ""

    def run(self) -> Iterator[Probe]:
        """Yield a probe for `mktemp`, and one for each tool that can be tried before `setup`."""
        provisioner = self._provisioner
        provisioner.lend_python()
        yield self._mktemp()

        steps = Standings(self._shell.project.folder).due(provisioner.check)
        installs = [provisioner.setup or "", *(each for step in steps for each in step.installs)]
        commands = [step.command for step in steps]
        for program in programs.needed(list(filter(None, installs)), commands):
            if probe := self._program(program):
                yield probe
            if program.name == "uv" and probe and not probe.problem and self._shell.confinement:
                yield self._python_of_uv()

    def _mktemp(self) -> Probe:
        """Try to make and remove a temporary file and folder."""
        answer = self._ask(MKTEMP)
        if answer.code == 0:
            return Probe("mktemp")
        problem = f"`mktemp` fails for the check{self._where}: {quoted(answer.output)}"
        if self._shell.confinement:
            fix = allowance(self._shell.project, self._shell.confinement, answer.output)
            return Probe("mktemp", problem, fix or WITHOUT_SANDBOX)
        return Probe("mktemp", problem, "set TMPDIR to a folder that you can write to")

    def _program(self, program: Program) -> Probe | None:
        """Start a known tool, or look for any other. Return None if there is nothing to tell."""
        name, trial = program.name, program.trial
        if not trial and not program.is_required:
            return None

        answer = self._ask(f"command -v {name} >/dev/null || exit {_NOT_FOUND}\n{trial or ''}")
        if answer.code == 0:
            return Probe(name) if trial else None
        if answer.code == _NOT_FOUND and not answer.output:
            if not program.is_required:
                return None
            problem = f"{name} is not on PATH, and the check or `setup` needs it."
            return Probe(name, problem, f"install it, or set `setup` and `check` in {FILE_NAME}")

        if answer.code is None:
            problem = f"`{trial}` gave no answer within {TIME_LIMIT}s{self._where}."
        else:
            problem = f"`{trial}` fails{self._where}: {quoted(answer.output)}"
        # A version manager installs the pinned version on first use, which the sandbox refuses.
        fix = f"make `{trial}` work in your checkout"
        if setting := allowance(self._shell.project, self._shell.confinement, answer.output):
            fix += f". If it does, {setting}"
        return Probe(name, problem, fix)

    def _python_of_uv(self) -> Probe:
        """Ask uv for the project's Python, which it cannot download from inside the sandbox."""
        answer = self._ask("uv python find")
        if answer.code == 0:
            return Probe("uv's Python")
        problem = f"uv has no Python for this project in the sandbox: {quoted(answer.output)}"
        return Probe("uv's Python", problem, "uv python install")

    def _ask(self, script: str) -> _Answer:
        """Run a script in the check's folder, as a step of the check is run."""
        provisioner = self._provisioner
        chunks: list[bytes] = []
        line = in_folder(provisioner.folder, f"{{ {script}\n}}")
        with self._shell.prepared(line, provisioner.environment()) as (command, _):
            command = command._replace(timeout=TIME_LIMIT, spare_daemons=False)
            ending = command_launcher.launch(command, chunks.append)

        output = self._shell.project.redact(b"".join(chunks).decode(errors="replace"))
        if ending.timed_out:
            return _Answer(None, output)
        return _Answer(ending.code, output)
