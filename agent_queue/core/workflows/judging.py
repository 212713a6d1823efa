"""Finds out what a statement does, by following it into the targets and scripts that it runs."""

import re
import shlex

from agent_queue.core.toolchains.commands import run_in
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows import hazards, installs, names, targets, tools, tox
from agent_queue.core.workflows.findings import Finding, Role, having
from agent_queue.core.workflows.launchers import unwrapped
from agent_queue.core.workflows.shell import Command, Statement, expanded, operands, statements
from agent_queue.core.workflows.targets import Body, Target

MAX_DEPTH = 8
MAX_COMMANDS = 20_000
_OTHER_TOOLCHAIN = re.compile(r"cargo (\+(?!stable)|miri|(.* )?-Z)|rustfmt \+")
_TOO_DEEP = Finding(Role.HAZARD, "script", why="its scripts are too many or too deep to read")


class Judge:
    def __init__(self) -> None:
        self.seen: list[str] = []  # every command that was looked at
        self._open: list[Body] = []
        self._judged: dict[Body, list[Finding]] = {}

    def statement(self, statement: Statement, folder: Folder) -> list[Finding]:
        findings = []
        if why := hazards.of_statement(statement, folder):
            findings.append(Finding(Role.HAZARD, statement.text, why=why))
        if statement.is_malformed:
            findings.append(Finding(Role.HAZARD, statement.text, why="its shell text cannot be parsed"))
        if folder.has(*statement.written):
            findings.append(Finding(Role.REWRITER, statement.written[0]))
        here = folder
        for command in statement.commands:
            findings += [_seen_from(folder, here, finding) for finding in self.command(command, here)]
            here = after_cd(command, here)
        return findings

    def command(self, command: Command, folder: Folder) -> list[Finding]:
        if not command.typed:
            return []
        if len(self.seen) > MAX_COMMANDS:
            return [_TOO_DEEP]
        self.seen.append(command.text)
        launcher, inner = unwrapped(command)
        findings = self._program(launcher, inner, folder)
        program = command.words[0]
        if not program or re.search(r"[/$]", program) or program in (".", "source"):
            return findings
        if program in ("make", "just", "sh", "bash"):
            return [finding._replace(program=finding.program or program) for finding in findings]
        return [finding._replace(program=program) for finding in findings]

    def _program(self, launcher: tuple[str, ...], command: Command, folder: Folder) -> list[Finding]:
        words = command.words
        words[0] = re.sub(r"^\$\{\w+\}(?=\w)|^\$\{?\w+\}?/", "", words[0])  # a folder held in a variable
        label = " ".join(operands(words)[:2])
        if why := hazards.of_command(words, folder):
            return [Finding(Role.HAZARD, label, why=why)]
        if installs.is_install(words):
            return [Finding(Role.INSTALL, label)]
        if words[0] in (".", "source") and words[-1].endswith("/activate"):
            return []
        if _OTHER_TOOLCHAIN.match(" ".join(words)):
            return [Finding(Role.UNFIT, " ".join(words[:3]), why="it needs another version of the toolchain")]
        known = tools.recognize(launcher, command._replace(typed=(shlex.quote(words[0]), *command.typed[1:])))
        if known is not None:
            if words[:2] == ["go", "test"] and (why := _go_mode(words)):
                return [Finding(Role.UNFIT, label, why=why)]
            return known
        target = tox.target_of(words, folder) or targets.target_of(words, folder)
        if target:
            return self._target(target, launcher, folder)
        if why := names.unfit(label):
            return [Finding(Role.UNFIT, label, why=why)]
        return [Finding(Role.UNKNOWN, words[0], why=f"`{label[:40]}` is not a known check")]

    def _target(self, target: Target, launcher: tuple[str, ...], folder: Folder) -> list[Finding]:
        findings = []
        for body in target.bodies:
            for finding in self._body(body):
                if finding.fix and body.launcher and not finding.fix.startswith((*targets.MANAGERS, "npx", "(")):
                    finding = finding._replace(fix=" ".join([*launcher, body.launcher, finding.fix]))
                findings.append(_seen_from(folder, body.folder, finding))
        findings = list(dict.fromkeys(findings))
        if not target.name:
            return findings
        if not target.bodies:
            findings = [Finding(Role.SCRIPT, target.name, why="it is not known to be a check")]
        return _in_light_of_name(target.name, findings)

    def _body(self, body: Body) -> list[Finding]:
        if body in self._open:
            return []
        if len(self._open) >= MAX_DEPTH:
            return [_TOO_DEEP]
        if body not in self._judged:
            self._open.append(body)
            try:
                self._judged[body] = self._script(body.script, body.folder)
            finally:
                self._open.pop()
        return self._judged[body]

    def _script(self, script: str, start: Folder) -> list[Finding]:
        values: dict[str, str] = {}
        for statement in statements(script):
            for name, value in statement.assigned:
                if not re.search(r"[$`\n;&|<>()'\"]", value):
                    values.setdefault(name, value)
        findings = []
        folder = start
        for statement in statements(expanded(script, values)):
            findings += [_seen_from(start, folder, finding) for finding in self.statement(statement, folder)]
            if statement.is_simple:
                folder = after_cd(statement.commands[0], folder)
        return [finding for finding in findings if f"{finding.name}()" not in values]


def after_cd(command: Command, folder: Folder) -> Folder:
    words = command.words
    if len(words) == 2 and words[0] in ("cd", "pushd") and not re.search(r"[$`]", words[1]):
        return folder.at(words[1])
    return folder


def _go_mode(words: list[str]) -> str:
    return names.unfit(" ".join(word for word in words if word.startswith(("-fuzz", "-bench"))))


def _seen_from(outer: Folder, inner: Folder, finding: Finding) -> Finding:
    if outer is inner:
        return finding
    identity = f"{outer.route_to(inner)}: {finding.identity}"
    return finding._replace(fix=run_in(inner, finding.fix, outer) or "", identity=identity)


def _in_light_of_name(name: str, findings: list[Finding]) -> list[Finding]:
    """Return the findings of a target. A name such as `lint` vouches for commands that are not known."""
    unclear = having(findings, Role.UNKNOWN, Role.SCRIPT)
    clear = [finding for finding in findings if finding not in unclear]
    if why := names.unfit(name):
        return [Finding(Role.UNFIT, name, why=why), *clear]
    if unclear and names.says_publish(name):
        return [Finding(Role.HAZARD, name, why=hazards.PUBLISHES), *clear]
    if names.says_generate(name) and not having(findings, Role.DIFF):
        return [Finding(Role.GENERATOR, name), *having(findings, Role.HAZARD, Role.UNFIT)]
    if unclear and re.search(r"(?<![a-z])(fix|write|update)\b", name):
        return [Finding(Role.REWRITER, name), *clear]
    if not unclear:
        return findings
    if not names.says_check(name) or names.says_set_up(name):
        return [finding._replace(role=Role.SCRIPT) for finding in unclear] + clear
    identity = " ".join([name, *(finding.name for finding in unclear)])
    return [Finding(Role.CHECK, name, names.kind_of(name) or "lint", identity=identity), *clear]
