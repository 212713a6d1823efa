"""Finds out what a statement does, by following it into the targets and scripts that it runs."""

import re
import shlex

from agent_queue.core.toolchains.commands import run_in
from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows import hazards, installs, names, targets, tools, tox
from agent_queue.core.workflows.findings import WRITERS, Finding, Role, having
from agent_queue.core.workflows.launchers import unwrapped
from agent_queue.core.workflows.shell import (
    Command,
    Statement,
    expanded,
    operands,
    statements,
    without,
)
from agent_queue.core.workflows.targets import Body, Target

MAX_DEPTH = 8
MAX_COMMANDS = 20_000
_OTHER_TOOLCHAIN = re.compile(r"cargo (\+(?!stable)|miri|(.* )?-Z)|rustfmt \+")
_FOLDER_IN_VARIABLE = re.compile(r"^\$\{\w+\}(?=\w)|^\$\{?\w+\}?/")
_CARGO_PLUGINS = frozenset(("nextest", "llvm-cov", "machete", "sort"))
_KNOWN_SCRIPTS = ("manage.py", "gradlew", "mvnw")
_TOO_DEEP = Finding(Role.HAZARD, "script", why="its scripts are too many or too deep to read")


class Judge:
    """Finds out what shell commands do, and remembers each script that it has read."""

    def __init__(self) -> None:
        self.seen: list[str] = []  # every command that was looked at
        self._open: list[Body] = []
        self._judged: dict[Body, list[Finding]] = {}

    def statement(self, statement: Statement, folder: Folder) -> list[Finding]:
        """Return all that a shell statement does when it starts in this folder."""
        findings = []
        if why := hazards.of_statement(statement, folder):
            findings.append(Finding(Role.HAZARD, statement.text, why=why))
        if statement.is_malformed:
            why = "its shell text cannot be parsed"
            findings.append(Finding(Role.HAZARD, statement.text, why=why))
        if folder.has(*statement.written):
            findings.append(Finding(Role.REWRITER, statement.written[0]))

        here = folder
        for command in statement.commands:
            for finding in self.command(command, here):
                findings.append(_seen_from(folder, here, finding))
            here = after_cd(command, here)
        return findings

    def command(self, command: Command, folder: Folder) -> list[Finding]:
        """Return what one command does, each finding with the program that it needs on PATH."""
        if not command.typed:
            return []
        if len(self.seen) > MAX_COMMANDS:
            return [_TOO_DEEP]
        self.seen.append(command.text)

        launcher, inner = unwrapped(command)
        findings = self._program(launcher, inner, folder)
        if not having(findings, Role.CHECK, Role.DIFF):
            findings = [_as_writer(finding, command) for finding in findings]

        program = command.words[0]
        if program == "cargo" and _CARGO_PLUGINS.intersection(command.words[1:2]):
            program = f"cargo-{command.words[1]}"
        if not program or re.search(r"[/$]", program) or program in (".", "source"):
            return findings
        if program in ("make", "just", "sh", "bash"):
            return [finding._replace(program=finding.program or program) for finding in findings]
        return [finding._replace(program=program) for finding in findings]

    def _program(
        self, launcher: tuple[str, ...], command: Command, folder: Folder
    ) -> list[Finding]:
        """Return what a command does, once launchers such as `uv run` have been taken off it."""
        words = command.words
        words[0] = _FOLDER_IN_VARIABLE.sub("", words[0])
        program = words[0]
        label = " ".join(operands(words)[:2])

        is_own_script = "/" in program and folder.has(program)
        if is_own_script and not program.endswith(_KNOWN_SCRIPTS):
            return self._behind(words, launcher, folder)
        if why := hazards.of_command(words, folder):
            return [Finding(Role.HAZARD, label, why=why)]
        if installs.is_install(words):
            return [Finding(Role.INSTALL, " ".join(words[:2]))]
        if words[-1].endswith("/activate") or (program == "tox" and "--notest" in words):
            return []
        if _OTHER_TOOLCHAIN.match(" ".join(words)):
            why = "it needs another version of the toolchain"
            return [Finding(Role.UNFIT, " ".join(words[:3]), why=why)]

        plain = command._replace(typed=(shlex.quote(program), *command.typed[1:]))
        known = tools.recognize(launcher, plain)
        if known is None:
            return self._behind(words, launcher, folder)
        if words[:2] == ["go", "test"] and (why := _why_go_test_is_unfit(words)):
            return [Finding(Role.UNFIT, label, why=why)]
        return known

    def _behind(self, words: list[str], launcher: tuple[str, ...], folder: Folder) -> list[Finding]:
        """Return what the target or script behind a command does."""
        label = " ".join(operands(words)[:2]).partition("\n")[0]
        if target := tox.target_of(words, folder):
            findings = self._target(target, launcher, folder)
            # Tests of annotations must not stand for the project's suite.
            if names.kind_of(target.name) == "types":
                findings = [finding._replace(kind="types") for finding in findings]
            # What these install goes into their own environments.
            return [finding for finding in findings if finding.role is not Role.INSTALL]
        if target := targets.target_of(words, folder):
            if "--check" in words and not target.bodies and not names.says_publish(target.name):
                return [_in_check_mode(target.name, launcher, words)]
            return self._target(target, launcher, folder)
        if why := names.unfit(label):
            return [Finding(Role.UNFIT, label, why=why)]
        why = f"it runs `{label[:40]}`, which is not a known check"
        return [Finding(Role.UNKNOWN, words[0], why=why)]

    def _target(self, target: Target, launcher: tuple[str, ...], folder: Folder) -> list[Finding]:
        """Return what a make target, package script or the like does, by its text and name."""
        findings = []
        for body in target.bodies:
            for finding in self._body(body):
                starts_itself = finding.fix.startswith((*targets.MANAGERS, "npx", "node ", "("))
                if finding.fix and body.launcher and not starts_itself:
                    fix = " ".join([*launcher, body.launcher, finding.fix])
                    finding = finding._replace(fix=fix)
                findings.append(_seen_from(folder, body.folder, finding))
        findings = list(dict.fromkeys(findings))
        if not target.name:
            return findings
        if not target.bodies:
            findings = [Finding(Role.SCRIPT, target.name, why="it is not a known check")]
        return _in_light_of_name(target.name, findings)

    def _body(self, body: Body) -> list[Finding]:
        """Return what a target's script does. Each is judged once, and recursion is cut off."""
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
        """Return what a whole script does, with its variables written out and `cd` followed."""
        values: dict[str, str] = {}
        for statement in statements(script):
            for name, value in statement.assigned:
                if not re.search(r"[$`\n;&|<>()'\"]", value):
                    values.setdefault(name, value)
        written_out = statements(expanded(script, values))
        if any(statement.is_malformed for statement in written_out):
            written_out = statements(script)

        findings = []
        folder = start
        for statement in written_out:
            for finding in self.statement(statement, folder):
                findings.append(_seen_from(start, folder, finding))
            if statement.is_simple:
                folder = after_cd(statement.commands[0], folder)

        # A call of the script's own function is dropped, since its body has been judged.
        return [finding for finding in findings if f"{finding.name}()" not in values]


def after_cd(command: Command, folder: Folder) -> Folder:
    """Return the working folder after this command, which only a plain `cd` changes."""
    words = command.words
    if len(words) == 2 and words[0] in ("cd", "pushd") and not re.search(r"[$`]", words[1]):
        return folder.at(words[1])
    return folder


def _as_writer(finding: Finding, command: Command) -> Finding:
    """Return the finding with the command as its fix, for a `git diff` that may follow."""
    if finding.role in WRITERS:
        return finding._replace(fix=command.text)
    return finding


def _in_check_mode(name: str, launcher: tuple[str, ...], words: list[str]) -> Finding:
    """Return the finding for a script given `--check`. A generator's fix is to drop that flag."""
    finding = Finding(Role.CHECK, name, identity=" ".join(words))
    if names.says_generate(name) or names.says_write(name):
        return finding._replace(fix=" ".join([*launcher, shlex.join(without(words, ["--check"]))]))
    return finding


def _why_go_test_is_unfit(words: list[str]) -> str:
    """Return why a `go test` that fuzzes or benchmarks is not run, or nothing."""
    return names.unfit(" ".join(word for word in words if word.startswith(("-fuzz", "-bench"))))


def _seen_from(outer: Folder, inner: Folder, finding: Finding) -> Finding:
    """Return a finding from the `inner` folder with its fix and identity relative to `outer`."""
    if outer is inner:
        return finding
    identity = f"{outer.route_to(inner)}: {finding.identity}"
    return finding._replace(fix=run_in(inner, finding.fix, outer) or "", identity=identity)


def _in_light_of_name(name: str, findings: list[Finding]) -> list[Finding]:
    """Return a target's findings, revised by what its name says.

    A name such as `lint` vouches for commands that are not known, and one such as `deploy` rules
    the target out.
    """
    unclear = having(findings, Role.UNKNOWN, Role.SCRIPT)
    clear = [finding for finding in findings if finding not in unclear]
    if why := names.unfit(name):
        return [Finding(Role.UNFIT, name, why=why), *clear]
    if names.says_publish(name):
        return [Finding(Role.HAZARD, name, why=hazards.PUBLISHES), *clear]
    if names.says_generate(name) and not having(findings, Role.DIFF):
        return [Finding(Role.GENERATOR, name), *having(findings, Role.HAZARD, Role.UNFIT)]
    if unclear and names.says_write(name):
        return [Finding(Role.REWRITER, name), *clear]
    if findings and not unclear:
        return findings
    if unclear and having(findings, Role.DIFF):
        return [finding._replace(role=Role.GENERATOR) for finding in unclear] + clear
    if not names.says_check(name) or names.says_set_up(name):
        return [finding._replace(role=Role.SCRIPT) for finding in unclear] + clear
    identity = " ".join([name, *(finding.name for finding in unclear)])
    return [Finding(Role.CHECK, name, names.kind_of(name) or "lint", identity=identity), *clear]
