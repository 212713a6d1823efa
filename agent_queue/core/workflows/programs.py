"""Which programs a check or a `setup` needs, and how each can be tried without doing any work."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from agent_queue.core.workflows import shell

_NAME = re.compile(r"\w[\w.+-]*")
# After one of these, a later command may be found where we do not look.
_MAY_PROVIDE = re.compile(r"PATH=|\b(source|eval|alias|install|sync|activate)\b|(^|\s)\.\s|\(\)")
# Only these are started. Any other program might ignore `--version`, and do its work.
_ANSWER_VERSION = (
    "bun bundle cargo cc clang cmake composer deno dotnet gcc git gradle just make mvn node npm "
    "npx pdm php pipenv pnpm poetry python python3 ruby uv uvx yarn"
)
_TRIALS = {name: f"{name} --version" for name in _ANSWER_VERSION.split()} | {
    "go": "go version",
    "java": "java -version",
}
_WRAPPERS = {"gradlew": "java", "mvnw": "java"}  # Each may download its tool, so it is not started.
_IN_A_VENV = ("python", "python3")


class Program(NamedTuple):
    """A program that a script names."""

    name: str
    is_required: bool  # whether it must be there before anything is installed

    @property
    def trial(self) -> str | None:
        """Return a harmless command that starts the program, or None if we know of none."""
        if self.name in _IN_A_VENV and not self.is_required:
            return None
        return _TRIALS.get(self.name)


def needed(installs: list[str], steps: list[str]) -> list[Program]:
    """Return the programs of these scripts, each once. What is installed may provide the rest."""
    found: list[Program] = []
    for position, script in enumerate(installs):
        found += _named_in(script, is_bare=position == 0, installs=True)
    for script in steps:
        found += _named_in(script, is_bare=not installs, installs=False)

    required = {program.name for program in found if program.is_required}
    names = dict.fromkeys(program.name for program in found)
    return [Program(name, name in required) for name in names]


def _named_in(script: str, is_bare: bool, installs: bool) -> Iterator[Program]:
    """Yield the programs of one script. `is_bare` says that nothing was installed before it."""
    for statement in shell.statements(script):
        # A command inside a condition or a loop may never run.
        is_required = is_bare and statement.is_simple and "PATH=" not in statement.text
        names = [command.words[0] for command in statement.commands if command.typed]
        for name in names:
            if runtime := _WRAPPERS.get(name.rpartition("/")[2]):
                yield Program(runtime, False)  # JAVA_HOME may name it.
            elif _NAME.fullmatch(name):
                yield Program(name, is_required)

        is_install = installs and names not in ([], ["cd"])
        if is_install or _MAY_PROVIDE.search(statement.text):
            is_bare = False
