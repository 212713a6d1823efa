"""Goes through one job, command by command, and picks its checks."""

import re
from typing import NamedTuple

from agent_queue.core.model.check import Kind, LeftOut, Step
from agent_queue.core.toolchains.commands import chain, run_in
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows import actions, environment, hazards, installs, obstacles, tools
from agent_queue.core.workflows.adapting import adapt
from agent_queue.core.workflows.expressions import is_known
from agent_queue.core.workflows.findings import WRITERS, Finding, Role, dearest_kind, having
from agent_queue.core.workflows.jobs import Job, JobStep
from agent_queue.core.workflows.judging import Judge
from agent_queue.core.workflows.launchers import unwrapped
from agent_queue.core.workflows.machine import Machine
from agent_queue.core.workflows.obstacles import Line
from agent_queue.core.workflows.preparations import repeatable
from agent_queue.core.workflows.shell import expanded, operands, statements

_EXPORTED = re.compile(r"""echo ["']?(\w+)=([^"'\n]*)["']? *>> *"?\$\{?GITHUB_ENV""")
_ASSERTS = re.compile(r"\sexit [1-9]|^(! |diff |cmp |grep |test )")
_SAYS_CHECK = re.compile(r"(?m)^ *(?!echo\b|#)(\w[\w -]*[ -]check\b|jq (empty|-e)\b|\[ .* \]$)")
_FAILS_ON_A_DIFF = re.compile(
    r"--exit-code|--quiet|\bexit [1-9]|(?m:^(test |\[|!))|\| *grep|\bfalse\b"
)


class Pick(NamedTuple):
    """A step that was taken from a job, with what is needed to tell its repeats."""

    step: Step
    identities: frozenset[str]  # what it checks, of its own kind
    besides: frozenset[str]  # the cheaper checks that it also runs


class Picker:
    """Sorts the commands of one job into checks that are taken and checks that are left out."""

    def __init__(
        self, job: Job, root: Folder, machine: Machine, judge: Judge, installer: installs.Installer
    ) -> None:
        self.picks: list[Pick] = []
        self.left_out: list[LeftOut] = []
        self.untested: set[str] = set()
        self.publishes = False
        self._job = job
        self._root = root
        self._machine = machine
        self._judge = judge
        self._installer = installer
        self._installs: list[tuple[Folder, str]] = []
        self._preparations: list[tuple[Folder, str]] = []
        self._writers: list[Line] = []  # they wait for a `git diff`
        self._last_build: Line | None = None
        self._exported: dict[str, str] = {}
        self._has_python_install = False
        self._first_refusal = ""

    def pick(self) -> None:
        """Go through the job's steps, and fill in `picks`, `left_out` and `untested`."""
        for step in self._job.steps:
            installs_before = len(self._installs)
            noted_before = self._noted
            self._step(step)
            if self._noted == noted_before and (found := _SAYS_CHECK.search(step.run)):
                name = step.title or found[0]
                self.left_out.append(LeftOut(name[:50], "it is not a known check"))
            if step.is_for_other_row or step.why_not:
                del self._installs[installs_before:]

        for line in self._writers:
            self._name_if_check(line, having(line.findings, *WRITERS)[0])
        if self._first_refusal and not self.picks and not self.left_out:
            self.left_out.append(LeftOut(self._job.name, self._first_refusal))

    @property
    def _noted(self) -> tuple[int, int, int]:
        """Return counts that change whenever a command is taken, left out or put aside."""
        return len(self.picks), len(self.left_out), len(self._writers)

    def _step(self, step: JobStep) -> None:
        """Pick the checks of one step, and note the services and toolchain that it sets up."""
        script = step.run
        folder = self._root.at(step.folder)
        if step.uses:
            self.publishes |= actions.publishes(step.uses)
            script = actions.script_of(step.uses, step.inputs) or ""
            folder = folder.at(step.inputs.get("working-directory", ""))
            if not script and (why := actions.why_not_taken(step.uses)):
                self.left_out.append(LeftOut(actions.name_of(step.uses), why))

        starts_a_service = any(map(environment.starts_a_service, script.splitlines()))
        if starts_a_service and not step.is_for_other_row:
            self._job = self._job._replace(services=(*self._job.services, script))
        toolchain = step.uses + step.inputs.get("toolchain", "")
        if "rust-toolchain" in step.uses and "nightly" in toolchain:
            self._job = self._job._replace(is_on_nightly=True)

        self._script(step, script, folder)

    def _script(self, step: JobStep, script: str, folder: Folder) -> None:
        """Pick the checks of a step's script, keeping track of its variables and its folder."""
        route = folder.route_to(self._root)
        env = {
            name: value.replace("$GITHUB_WORKSPACE", route)
            for name, value in (self._exported | step.env).items()
        }
        script = re.sub(r"\$\{?GITHUB_WORKSPACE\b\}?", route, script)

        for statement in statements(script):
            if exported := _EXPORTED.match(statement.text):
                self._exported[exported[1]] = exported[2]
            elif statement.assigned and not statement.commands:
                env = env | {name: expanded(value, env) for name, value in statement.assigned}
            elif statement.is_simple and statement.commands[0].words[0] in ("cd", "pushd"):
                destination = "".join(operands(statement.commands[0].words)[1:])
                folder = folder.at(destination or "~")
            else:
                self._statement(Line(step, statement, folder, env))

    def _statement(self, line: Line) -> None:
        """Judge a statement. A simple one is first fitted to this machine, or kept as setup."""
        statement = line.statement
        if not statement.is_simple:
            self._line(line)
            return

        # A variable may hold the program or its flags, so it has to be seen to be judged.
        values = {
            name: value for name, value in line.env.items() if re.fullmatch(r"[\w =.,:/+-]*", value)
        }
        written_out = statements(expanded(statement.text, values))
        if len(written_out) != 1 or not written_out[0].is_simple:
            self._line(line)
            return

        command = written_out[0].commands[0]
        if self._takes_as_setup(unwrapped(command)[1].words, line):
            return
        adapted = adapt(command, line.folder, line.env, self._installer, self._machine)
        for each in adapted.commands:
            own = written_out[0]._replace(text=each.text, commands=(each,))
            self._line(line._replace(statement=own, install=adapted.install))

    def _takes_as_setup(self, words: list[str], line: Line) -> bool:
        """Return whether a command only installs or prepares, and keep it for later checks."""
        folder = line.folder
        if installs.is_install(words) or installs.is_python_install(words):
            self._has_python_install |= installs.is_python_install(words)
            if not obstacles.of_folder(folder):
                install = self._installer.rewritten(words, folder)
                if install:
                    self._installs.append((folder, install))
            return True

        preparation = repeatable(words, folder)
        if not preparation:
            return False
        if not line.step.why_not and not obstacles.of_folder(folder):
            self._preparations.append((folder, preparation))
        return True

    def _line(self, line: Line) -> None:
        """Judge a line, and take it, leave it out, or put it aside for a later `git diff`."""
        findings = self._judge.statement(line.statement, line.folder)
        if dearest_kind(findings) == "tests":
            # A threshold can be held where the same command measures it.
            findings = [finding for finding in findings if finding.why != tools.THRESHOLD]
        line = line._replace(findings=findings)

        is_compared = bool(having(findings, Role.DIFF))
        writes = bool(having(findings, *WRITERS))
        may_rewrite = bool(having(findings, Role.SCRIPT, Role.REWRITER))
        is_plain_check = bool(having(findings, Role.CHECK)) and not may_rewrite
        blocking = having(findings, Role.HAZARD, Role.UNFIT) or having(findings, Role.UNKNOWN)
        if blocking:
            self.publishes |= any(finding.why == hazards.PUBLISHES for finding in blocking)
            self._first_refusal = self._first_refusal or blocking[0].why
            self._name_if_check(line, blocking[0])
            if not having(findings, Role.UNFIT):
                self._note_untested(line, dearest_kind(findings))
        elif is_plain_check or (is_compared and writes):
            self._take([line])
        elif is_compared:
            self._compare(line)
        elif writes:
            self._writers.append(line)
        elif _ASSERTS.search(line.statement.text) and is_known(line.statement.text):
            self._name_if_check(line, Finding(Role.UNKNOWN, ""))

    def _compare(self, diff: Line) -> None:
        """Take a `git diff` together with the commands before it that write files."""
        if not _FAILS_ON_A_DIFF.search(diff.statement.text) and not diff.runs_a_target:
            return  # it only prints

        writers = self._writers
        self._writers = []
        if not writers and self._last_build:
            writers = [self._last_build]
        if writers:
            fix = chain(writer.run_from(diff.folder) for writer in writers)
            self._take([*writers, diff], fix)
        else:
            self._leave_out(diff, "the command that writes the compared files is not taken")

    def _name_if_check(self, line: Line, finding: Finding) -> None:
        """List a line that is not taken among those left out, if it looks like a check."""
        if not line.may_be_a_check(finding):
            return
        if finding.role is Role.UNKNOWN and line.label.startswith(finding.name):
            self._leave_out(line, "it is not a known check")
        else:
            self._leave_out(line, finding.why or hazards.REWRITES)

    def _note_untested(self, line: Line, kind: Kind) -> None:
        """Record the folder of tests that are not taken, so that guessed ones run there."""
        if kind == "tests" and not obstacles.is_for_elsewhere(line, self._job):
            self.untested.add(line.folder.path)

    def _leave_out(self, line: Line, why: str) -> None:
        self.left_out.append(LeftOut(line.label, line.step.why_not or why))

    def _take(self, lines: list[Line], fix: str | None = None) -> None:
        """Make one step of these lines, unless something keeps one of them from running here."""
        last = lines[-1]
        findings = [finding for line in lines for finding in line.findings]
        kind = "lint" if fix else dearest_kind(findings)
        own_installs = [(line.folder, line.install) for line in lines if line.install]

        for line in lines:
            why = (
                obstacles.of_line(line, kind, self._job, self._machine)
                or self._missing_program(line, bool(own_installs))
                or obstacles.of_shared_venv(line, self._installer)
            )
            if why:
                self._leave_out(line, why)
                self._note_untested(line, kind)
                return

        if kind == "build":
            self._last_build = last

        folder = last.folder
        commands = []
        if kind != "lint":
            commands = _run_from(folder, self._preparations)
        commands += [line.run_from(folder) for line in lines]
        name = lines[0].name
        if kind == "lint" and having(findings, *WRITERS):
            name += "-current"

        step = Step(
            name=name,
            command="\n".join(dict.fromkeys(commands)),
            kind=kind,
            folder=folder.path,
            source=last.step.source,
            env=tuple(environment.kept(lines[0].env).items()),
            installs=tuple(dict.fromkeys(_run_from(folder, self._installs + own_installs))),
            fix=fix or _fix_of(findings),
        )
        self.picks.append(_pick_of(step, lines, findings))

    def _missing_program(self, line: Line, has_own_install: bool) -> str:
        """Return a reason that names a program which the line needs and lacks, or nothing."""
        has_install = self._has_python_install or has_own_install
        for finding in having(line.findings, Role.CHECK, *WRITERS):
            if not obstacles.is_available(
                finding.program, line.folder, self._installer, has_install=has_install
            ):
                return f"{finding.program} is not installed"
        return ""


def _run_from(folder: Folder, commands: list[tuple[Folder, str]]) -> list[str]:
    """Return commands that each have a folder of their own, written to start in this one."""
    return [run_in(place, text, folder) or "" for place, text in commands]


def _pick_of(step: Step, lines: list[Line], findings: list[Finding]) -> Pick:
    """Return the step with the identities of what it checks, by which repeats are told."""
    checks = {
        f"{step.folder}: {each.identity}".removeprefix(": "): each
        for each in having(findings, Role.CHECK)
    }
    identities = {identity for identity, check in checks.items() if check.kind == step.kind}
    if having(findings, Role.DIFF) or lines[-1].statement.text.startswith("case "):
        identities.add(f"{step.folder}: {lines[0].statement.text}")
    return Pick(step, frozenset(identities), frozenset(checks.keys() - identities))


def _fix_of(findings: list[Finding]) -> str | None:
    """Return the findings' fixes as one command.

    They are joined by `;`, since a linter's fix fails if anything is left, and the next must still
    run.
    """
    if not having(findings, Role.DIFF):
        findings = having(findings, Role.CHECK)
    return "; ".join(dict.fromkeys(finding.fix for finding in findings if finding.fix)) or None
