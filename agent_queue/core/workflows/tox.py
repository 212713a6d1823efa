"""Finds the commands behind the environments of tox and the sessions of nox."""

import ast
import configparser
import re
import shlex

from agent_queue.core.toolchains.folder import Folder, strings, table
from agent_queue.core.toolchains.python_needs import pyproject
from agent_queue.core.workflows import names
from agent_queue.core.workflows.shell import option
from agent_queue.core.workflows.targets import Body, Target

_COMMANDS = ("commands_pre", "commands", "commands_post")


def target_of(words: list[str], folder: Folder) -> Target | None:
    """Return what a tox or nox command runs, or None for any other command."""
    if words[0] == "tox" and runs_environments(words):
        return _tox_target(words, folder)
    if words[0] == "nox":
        sessions = option(words, "-s", "-e", "--session", "--sessions")
        bodies = [Body(folder, line) for line in _nox_commands(folder, sessions)]
        return Target(" ".join(sessions) or "tests", bodies)
    return None


def _tox_target(words: list[str], folder: Folder) -> Target:
    """Return the commands of the environments that tox is asked for, by name or by factor."""
    name = "".join(option(words, "-e", "-f", "-m")[:1]) or "py"
    if option(words, "-f"):
        declared = [title.removeprefix("testenv:") for title in _parser(folder).sections()]
        declared += table(_settings(folder), "env")
        environments = [each for each in declared if name in each.split("-")]
        launched = "".join(environments[:1])
    else:
        environments = name.split(",")
        launched = name

    launcher = f"tox exec -e {shlex.quote(launched)} --"
    bodies = []
    for environment in environments:
        lines = _toml_commands(folder, environment) or _ini_commands(folder, environment)
        bodies += [Body(folder, _filled(line), launcher) for line in lines]
    return Target(name, bodies)


def runs_environments(words: list[str]) -> bool:
    """Return whether tox is asked to run, and not to list, prepare or lend its environments."""
    if "--notest" in words:
        return False
    verb = "".join(words[1:2])
    return verb in ("", "run", "r", "run-parallel", "p") or verb.startswith("-")


def default_environments(folder: Folder) -> list[str]:
    """Return the environments that a bare `tox` stands for here.

    They are the machine's own Python, and the lint and type checks of the project's list.
    """
    settings = _settings(folder)
    parser = _parser(folder)
    listed = strings(settings.get("env_list") or settings.get("envlist"))
    for key in ("envlist", "env_list"):
        without_braces = re.sub(r"\S*\{.*?\}\S*", "", parser.get("tox", key, fallback=""))
        listed += re.split(r"[,\s]+", without_braces)
    return ["py", *(name for name in listed if names.kind_of(name) in ("lint", "types"))]


def _settings(folder: Folder) -> dict[str, object]:
    """Return tox's settings in TOML, from `tox.toml` or else `pyproject.toml`."""
    return folder.data("tox.toml") or pyproject(folder, "tool", "tox")


def _parser(folder: Folder) -> configparser.ConfigParser:
    """Return tox's settings in INI form, which are empty if they are malformed."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(
            folder.text("tox.ini") or str(_settings(folder).get("legacy_tox_ini", ""))
        )
    except configparser.Error:
        parser.clear()
    return parser


def _toml_commands(folder: Folder, name: str) -> list[str]:
    """Return the commands of a tox environment that is declared in TOML."""
    settings = table(_settings(folder), "env_run_base") | table(_settings(folder), "env", name)
    lines = []
    for key in _COMMANDS:
        if isinstance(settings.get(key), list):
            lines += [shlex.join(strings(command)) for command in settings[key]]
    return lines


def _ini_commands(folder: Folder, name: str) -> list[str]:
    """Return the commands of a tox environment in INI, less those for other factors."""
    parser = _parser(folder)
    section = next((title for title in parser.sections() if _is_section_of(title, name)), "testenv")
    factors = set(name.split("-"))

    lines = []
    for key in _COMMANDS:
        text = parser.get(section, key, fallback=parser.get("testenv", key, fallback=""))
        for line in text.replace("\\\n", " ").splitlines():
            condition = re.match(r"([\w,!{}.-]+): +", line)
            if not condition:
                lines.append(line.removeprefix("- "))
            elif "!" in condition[1] or set(re.findall(r"\w+", condition[1])) & factors:
                lines.append(line[condition.end() :])
    return lines


def _is_section_of(section: str, environment: str) -> bool:
    """Return whether a title such as `testenv:docs-{build,links}` is that of the environment."""
    if section == f"testenv:{environment}":
        return True
    if section.count("{") != section.count("}"):
        return False
    pattern = re.escape(section.replace(" ", ""))
    pattern = pattern.replace(r"\{", "(").replace(r"\}", ")").replace(",", "|")
    return bool(re.fullmatch(pattern, f"testenv:{environment}"))


def _filled(line: str) -> str:
    """Return a command with tox's usual substitutions, such as `{posargs}`, written out."""
    line = re.sub(r"\{env_?python\}", "python", line)
    line = re.sub(r"\{(tox_?ini_?dir|tox_root|env_?tmp_?dir|env_?dir)\}", ".", line)
    return re.sub(r"\{posargs:?([^{}]*)\}", r"\1", line)


def _nox_commands(folder: Folder, sessions: list[str]) -> list[str]:
    """Return the commands that these nox sessions spell out, or all if none is named."""
    try:
        module = ast.parse(folder.text("noxfile.py"))
    except (SyntaxError, ValueError):
        return []
    wanted = [re.split(r"-\d|\(", name)[0].replace("-", "_") for name in sessions]

    lines = []
    for function in module.body:
        if isinstance(function, ast.FunctionDef) and (function.name in wanted or not wanted):
            lines += _run_calls(function)
    return lines


def _run_calls(function: ast.FunctionDef) -> list[str]:
    """Return the literal arguments of each `session.run(...)` in a function, as a command."""
    lines = []
    for call in ast.walk(function):
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
            continue
        if call.func.attr == "run":
            words = [str(word.value) for word in call.args if isinstance(word, ast.Constant)]
            lines.append(shlex.join(words))
    return lines
