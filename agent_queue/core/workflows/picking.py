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
    step: Step
    identities: frozenset[str]  # what it checks, of its own kind
    besides: frozenset[str]  # the cheaper checks that it also runs


class Picker:
    def __init__(
        self, job: Job, root: Folder, machine: Machine, judge: Judge, installer: installs.Installer
    ) -> None:
        self.picks: list[Pick] = []
        self.left_out: list[LeftOut] = []
        self.untested: set[str] = set()
        self.publishes = False
        self._job, self._root, self._machine, self._judge, self._installer = (
            job,
            root,
            machine,
            judge,
            installer,
        )
        self._installs: list[tuple[Folder, str]] = []
        self._preparations: list[tuple[Folder, str]] = []
        self._writers: list[Line] = []  # they wait for a `git diff`
        self._last_build: Line | None = None
        self._exported: dict[str, str] = {}
        self._has_python_install = False
        self._first_refusal = ""

    def pick(self) -> None:
        for step in self._job.steps:
            count, noted = len(self._installs), self._noted
            self._step(step)
            if self._noted == noted and (found := _SAYS_CHECK.search(step.run)):
                self.left_out.append(
                    LeftOut(step.title[:50] or found[0][:50], "it is not a known check")
                )
            if step.is_for_other_row or step.why_not:
                del self._installs[count:]
        for line in self._writers:
            self._name_if_check(line, having(line.findings, *WRITERS)[0])
        if self._first_refusal and not self.picks and not self.left_out:
            self.left_out.append(LeftOut(self._job.name, self._first_refusal))

    @property
    def _noted(self) -> tuple[int, int, int]:
        return len(self.picks), len(self.left_out), len(self._writers)

    def _step(self, step: JobStep) -> None:
        script, folder = step.run, self._root.at(step.folder)
        if step.uses:
            self.publishes |= actions.publishes(step.uses)
            script = actions.script_of(step.uses, step.inputs) or ""
            folder = folder.at(step.inputs.get("working-directory", ""))
            if not script and (why := actions.why_not_taken(step.uses)):
                self.left_out.append(LeftOut(actions.name_of(step.uses), why))
        if not step.is_for_other_row and any(
            map(environment.starts_a_service, script.splitlines())
        ):
            self._job = self._job._replace(services=(*self._job.services, script))
        if "rust-toolchain" in step.uses and "nightly" in step.uses + step.inputs.get(
            "toolchain", ""
        ):
            self._job = self._job._replace(is_on_nightly=True)
        route = folder.route_to(self._root)
        env = {
            name: value.replace("$GITHUB_WORKSPACE", route)
            for name, value in (self._exported | step.env).items()
        }
        for statement in statements(re.sub(r"\$\{?GITHUB_WORKSPACE\b\}?", route, script)):
            if exported := _EXPORTED.match(statement.text):
                self._exported[exported[1]] = exported[2]
            elif statement.assigned and not statement.commands:
                env = env | {name: expanded(value, env) for name, value in statement.assigned}
            elif statement.is_simple and statement.commands[0].words[0] in ("cd", "pushd"):
                folder = folder.at("".join(operands(statement.commands[0].words)[1:]) or "~")
            else:
                self._statement(Line(step, statement, folder, env))

    def _statement(self, line: Line) -> None:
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
        folder = line.folder
        if installs.is_install(words) or installs.is_python_install(words):
            self._has_python_install |= installs.is_python_install(words)
            if not obstacles.of_folder(folder) and (
                install := self._installer.rewritten(words, folder)
            ):
                self._installs.append((folder, install))
            return True
        preparation = repeatable(words, folder)
        if preparation and not line.step.why_not and not obstacles.of_folder(folder):
            self._preparations.append((folder, preparation))
        return bool(preparation)

    def _line(self, line: Line) -> None:
        findings = self._judge.statement(line.statement, line.folder)
        if (
            dearest_kind(findings) == "tests"
        ):  # a threshold can be held where the same command measures it
            findings = [finding for finding in findings if finding.why != tools.THRESHOLD]
        line = line._replace(findings=findings)
        is_compared = bool(having(findings, Role.DIFF))
        blocking = having(findings, Role.HAZARD, Role.UNFIT) or having(findings, Role.UNKNOWN)
        if blocking:
            self.publishes |= any(finding.why == hazards.PUBLISHES for finding in blocking)
            self._first_refusal = self._first_refusal or blocking[0].why
            self._name_if_check(line, blocking[0])
            if not having(findings, Role.UNFIT):
                self._note_untested(line, dearest_kind(findings))
        elif (
            having(findings, Role.CHECK) and not having(findings, Role.SCRIPT, Role.REWRITER)
        ) or (is_compared and having(findings, *WRITERS)):
            self._take([line])
        elif is_compared:
            self._compare(line)
        elif having(findings, *WRITERS):
            self._writers.append(line)
        elif _ASSERTS.search(line.statement.text) and is_known(line.statement.text):
            self._name_if_check(line, Finding(Role.UNKNOWN, ""))

    def _compare(self, diff: Line) -> None:
        """Take a `git diff` together with the commands before it that write files."""
        if not _FAILS_ON_A_DIFF.search(diff.statement.text) and not diff.runs_a_target:
            return  # it only prints
        writers, self._writers = self._writers, []
        if not writers and self._last_build:
            writers = [self._last_build]
        if writers:
            self._take(
                [*writers, diff], fix=chain(writer.run_from(diff.folder) for writer in writers)
            )
        else:
            self._leave_out(diff, "the command that writes the compared files is not taken")

    def _name_if_check(self, line: Line, finding: Finding) -> None:
        if not line.may_be_a_check(finding):
            return
        if finding.role is Role.UNKNOWN and line.label.startswith(finding.name):
            self._leave_out(line, "it is not a known check")
        else:
            self._leave_out(line, finding.why or hazards.REWRITES)

    def _note_untested(self, line: Line, kind: Kind) -> None:
        if kind == "tests" and not obstacles.is_for_elsewhere(line, self._job):
            self.untested.add(line.folder.path)

    def _leave_out(self, line: Line, why: str) -> None:
        self.left_out.append(LeftOut(line.label, line.step.why_not or why))

    def _take(self, lines: list[Line], fix: str | None = None) -> None:
        last = lines[-1]
        findings = [finding for line in lines for finding in line.findings]
        kind = "lint" if fix else dearest_kind(findings)
        own = [(line.folder, line.install) for line in lines if line.install]
        for line in lines:
            why = obstacles.of_line(line, kind, self._job, self._machine) or self._missing_program(
                line, bool(own)
            )
            why = why or obstacles.of_shared_venv(line, self._installer)
            if why:
                self._leave_out(line, why)
                self._note_untested(line, kind)
                return
        folder = last.folder
        if kind == "build":
            self._last_build = last
        commands = [
            run_in(place, text, folder) or ""
            for place, text in self._preparations
            if kind != "lint"
        ]
        commands += [line.run_from(folder) for line in lines]
        step = Step(
            name=lines[0].name
            + ("-current" if kind == "lint" and having(findings, *WRITERS) else ""),
            command="\n".join(dict.fromkeys(commands)),
            kind=kind,
            folder=folder.path,
            source=last.step.source,
            env=tuple(environment.kept(lines[0].env).items()),
            installs=tuple(
                dict.fromkeys(
                    run_in(place, text, folder) or "" for place, text in self._installs + own
                )
            ),
            fix=fix or _fix_of(findings),
        )
        checks = {
            f"{folder.path}: {each.identity}".removeprefix(": "): each
            for each in having(findings, Role.CHECK)
        }
        identities = {identity for identity, check in checks.items() if check.kind == kind}
        if having(findings, Role.DIFF) or last.statement.text.startswith("case "):
            identities.add(f"{folder.path}: {lines[0].statement.text}")
        self.picks.append(Pick(step, frozenset(identities), frozenset(checks.keys() - identities)))

    def _missing_program(self, line: Line, has_own_install: bool) -> str:
        has_install = self._has_python_install or has_own_install
        for finding in having(line.findings, Role.CHECK, *WRITERS):
            if not obstacles.is_available(
                finding.program, line.folder, self._installer, has_install=has_install
            ):
                return f"{finding.program} is not installed"
        return ""


def _fix_of(findings: list[Finding]) -> str | None:
    """Return the fixes as one command. Each runs whatever came before, as a linter fails if anything is left."""
    if not having(findings, Role.DIFF):
        findings = having(findings, Role.CHECK)
    return "; ".join(dict.fromkeys(finding.fix for finding in findings if finding.fix)) or None
