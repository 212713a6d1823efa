"""Finds the reasons why a command that is a check still cannot be taken."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agent_queue.core.model.check import Kind
from agent_queue.core.toolchains.commands import run_in
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows import environment, names
from agent_queue.core.workflows.expressions import SECRET, UNRESOLVED, is_known
from agent_queue.core.workflows.findings import Finding, Role, having
from agent_queue.core.workflows.installs import Installer
from agent_queue.core.workflows.jobs import Job, JobStep
from agent_queue.core.workflows.launchers import PYTHON, unwrapped
from agent_queue.core.workflows.machine import Machine
from agent_queue.core.workflows.shell import Statement, operands
from agent_queue.core.workflows.targets import FOLDER_OPTIONS, MANAGERS
from agent_queue.core.workflows.tools import PYTHON_TOOLS

_RUNNERS = (*MANAGERS, "make", "just", "tox", "nox", "sh", "bash", "node")
_INSTALLS_BY_ITSELF = "it installs Python packages by itself"
_CHOOSES_PYTHON = re.compile(r"\btox\b|\buv run .*(--python|-p|--exact)\b")
_IGNORES_FAILURE = re.compile(r"\|\| *(true|:|exit 0|echo [^;&|]*)\s*$|--exit-zero")


class Line(NamedTuple):
    """One statement of a step, with where and how it runs."""

    step: JobStep
    statement: Statement
    folder: Folder
    env: dict[str, str]
    install: str | None = None
    findings: Sequence[Finding] = ()

    def run_from(self, folder: Folder) -> str:
        """Return the statement as a command for `sh` that starts in another folder."""
        return run_in(self.folder, self.statement.posix, folder) or ""

    @property
    def _words(self) -> list[str]:
        """Return the program and its known operands, or nothing for a compound statement."""
        if not self.statement.is_simple:
            return []
        words = unwrapped(self.statement.commands[0])[1].words
        return [word for word in operands(words, (*FOLDER_OPTIONS, "--filter")) if is_known(word)]

    @property
    def runs_a_target(self) -> bool:
        """Return whether the statement runs a task runner or one of the project's scripts."""
        return any(word in _RUNNERS or self.folder.has(word) for word in self._words[:1])

    def may_be_a_check(self, obstacle: Finding) -> bool:
        """Return whether a statement that is not taken is worth naming to the user.

        Set-up and deployment are not.
        """
        if having(self.findings, Role.UNFIT, Role.CHECK):
            return True
        if obstacle.role is Role.GENERATOR or names.says_set_up(self.step.title or self.label):
            return False
        if obstacle.role is not Role.HAZARD:
            return True
        if re.search(r"\b(docker\b.*|cross) (build|run|exec|test)\b", self.statement.text):
            return True
        is_named_for_one = names.says_check(self.label) and not names.says_set_up(self.label)
        return self.runs_a_target and (is_named_for_one or names.starts_as_check(self.step.title))

    @property
    def label(self) -> str:
        """Return the short text by which the user knows this statement."""
        if self._words:
            return " ".join(self._words[:3]).partition("\n")[0][:50]
        title = self.step.title or self.statement.text.partition("\n")[0]
        return title.replace(UNRESOLVED, "…").replace(SECRET, "…")[:50]

    @property
    def name(self) -> str:
        """Return a name for the step, after the target that it runs or else the tool."""
        given = [word for word in self._words if word not in (*_RUNNERS, "run")]
        if self.runs_a_target and given and "manage.py" not in given[0]:
            file_name = given[0].rpartition("/")[2]
            name = re.sub(r"\.\w\w$", "", file_name) or given[0]
            if self._words[0] == "tox":
                name = f"tox-{name}"
            return names.slug(name)

        known = having(self.findings, Role.CHECK) or self.findings
        return names.slug(known[0].name)


def of_folder(folder: Folder) -> str:
    """Return why no command can run in this folder, or nothing."""
    if not folder.files:
        return "its folder is not in the repository"
    return ""


def of_line(line: Line, kind: Kind, job: Job, machine: Machine) -> str:
    """Return why a check of CI's cannot run on this machine, or nothing."""
    text = line.statement.text
    kept = environment.kept(line.env)
    missing = sorted(line.statement.needed - {*kept, "PWD", "PATH"})
    if line.step.why_not:
        return line.step.why_not
    if SECRET in text or any(SECRET in line.env.get(name, "") for name in missing):
        return "it needs a secret"
    if UNRESOLVED in text + line.folder.path:
        return "it has a ${{ }} whose value only CI knows"
    if missing:
        return f"it needs ${missing[0]}, which only CI sets"
    if _IGNORES_FAILURE.search(text):
        return "CI lets it fail"
    if environment.names_a_database(text):
        return "it names a fixed database"
    for name, value in line.statement.assigned:
        if environment.is_redirecting(name) and value.startswith("/"):
            return "it points at a folder of CI's machine"
    if line.env.get("GOOS", "") not in ("linux", ""):
        return "it is for another platform"
    if line.env.get("GOARCH", "") not in ("amd64", ""):
        return "it is for another platform"
    if why := names.unfit(job.name):
        return why
    if kind == "tests":
        return _of_tests(line, job, machine) or of_folder(line.folder)
    return of_folder(line.folder)


def is_for_elsewhere(line: Line, job: Job) -> bool:
    """Return whether these tests are an extra, such as those for a browser or another version."""
    if names.unfit(job.name) or names.unfit(line.step.title):
        return True
    if "GOOS" in line.env or "GOARCH" in line.env:
        return True
    return bool(line.step.why_not) or line.step.is_for_other_row or job.is_on_nightly


def _of_tests(line: Line, job: Job, machine: Machine) -> str:
    """Return why a step that runs tests cannot run on this machine, or nothing."""
    if line.step.is_for_other_row:
        return "it is for another row of the matrix"
    if job.services and not machine.has_services:
        return "it needs the job's services, and the settings have no `services` or `env`"
    if secrets := environment.secrets_in(line.env):
        return f"it needs the secret {secrets[0]}"
    if job.is_on_nightly:
        return "it needs another version of the toolchain"
    browser_flags = re.findall(r"--(?:browser|playwright)\b", line.statement.text)
    return names.unfit(" ".join([line.step.title, *browser_flags]))


def of_shared_venv(line: Line, installer: Installer) -> str:
    """Return why a command would harm the `.venv` that all steps use, or install outside it."""
    for install in having(line.findings, Role.INSTALL):
        if install.name == "uv sync":
            return _INSTALLS_BY_ITSELF
        if "pip" in install.name and (installer.venv_is_uvs or not installer.has_venv):
            return _INSTALLS_BY_ITSELF

    # Only a plain command is fitted to the machine.
    if not line.statement.is_simple and _CHOOSES_PYTHON.search(line.statement.text):
        return "it chooses its Python as it runs"
    return ""


def is_available(program: str, folder: Folder, installer: Installer, *, has_install: bool) -> bool:
    """Return whether a program is here already, or is a Python tool that an install brings."""
    if not program or folder.is_installed(program) or folder.has(program):
        return True
    if PYTHON.fullmatch(program):
        return True
    return program in PYTHON_TOOLS and (has_install or installer.declares(program, folder))
