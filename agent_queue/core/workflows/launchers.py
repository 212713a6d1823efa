"""Sees through the programs that only start another, such as `uv run`, `npx` and `timeout`."""

import re

from agent_queue.core.workflows.shell import Command

PYTHON = re.compile(r"(.*/)?python[\d.]*")
UV_OPTIONS = (
    "--with",
    "--with-requirements",
    "--with-editable",
    "--group",
    "--only-group",
    "--no-group",
    "--extra",
    "--from",
    "--python",
    "-p",
    "--package",
    "--project",
    "--directory",
    "--resolution",
    "--env-file",
    "--spec",
)
# Each launcher is given with those of its options that take a value.
_LAUNCHERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("uv run", "uvx", "uv tool run", "pipx run"), UV_OPTIONS),
    **dict.fromkeys(("poetry run", "pdm run", "pipenv run", "bundle exec", "go tool"), ()),
    **dict.fromkeys(
        ("npx", "bunx", "pnpx", "npm exec", "pnpm exec", "pnpm dlx", "yarn dlx"),
        ("-p", "--package"),
    ),
    **dict.fromkeys(
        ("yarn exec", "bun x", "time", "exec", "nice", "nohup", "cross-env", "xvfb-run"), ()
    ),
    **dict.fromkeys(("c8", "nyc"), ("--reporter", "-r", "--lines")),
    "env": ("-u",),
    "dotenv": ("-e",),
    "timeout": ("-s", "-k"),
    "xargs": ("-n", "-I", "-P"),
    "coverage run": ("--source", "--rcfile", "--omit", "--include", "--data-file"),
}
_NO_LAUNCHER = ("", 0)
_NOT_A_PROGRAM = re.compile(r"-.*|\w+=.*|\d+[smh]?")


def launcher_of(command: Command) -> tuple[str, int]:
    """Return the launcher that the command starts with, and how many words it takes up."""
    words = command.words
    if words[0] == "find" and "-exec" in words[:-1] and not {"-delete", "rm"} & set(words):
        return "find", words.index("-exec") + 1

    options: tuple[str, ...]
    if PYTHON.fullmatch(words[0]):
        if re.match(r"-\w*c$", "".join(words[1:2])):
            return _NO_LAUNCHER
        name = "python"
        options = ("-W", "-X")
    else:
        name = _listed_launcher(words)
        if not name or words[:3] == ["go", "tool", "cover"]:
            return _NO_LAUNCHER
        options = _LAUNCHERS[name]

    count = len(name.split())
    while count < len(words) and _NOT_A_PROGRAM.fullmatch(words[count]):
        count += 2 if words[count] in options else 1
    if count >= len(words):
        return _NO_LAUNCHER
    return name, count


def _listed_launcher(words: list[str]) -> str:
    """Return the longest name of a known launcher that the words start with, or nothing."""
    program = words[0].rpartition("/")[2]
    for count in (3, 2, 1):
        name = " ".join([program, *words[1:count]])
        if name in _LAUNCHERS:
            return name
    return ""


def unwrapped(command: Command) -> tuple[tuple[str, ...], Command]:
    """Return the words of all the launchers, and the command that they start."""
    inner = command
    while count := launcher_of(inner)[1]:
        inner = inner.after(count)
    return command.typed[: len(command.typed) - len(inner.typed)], inner
