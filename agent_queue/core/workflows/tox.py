"""The environments of tox and the sessions of nox."""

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
    if words[0] == "tox" and runs_environments(words):
        name = "".join(option(words, "-e", "-f", "-m")[:1]) or "py"
        launcher = f"tox exec -e {shlex.quote(name)} --"
        environments = name.split(",")
        if option(words, "-f"):
            titles = [title.removeprefix("testenv:") for title in _parser(folder).sections()]
            environments = [
                each
                for each in (*titles, *table(_settings(folder), "env"))
                if name in each.split("-")
            ]
            launcher = f"tox exec -e {shlex.quote(''.join(environments[:1]))} --"
        lines = [
            _filled(line)
            for env in environments
            for line in _toml(folder, env) or _ini(folder, env)
        ]
        return Target(name, [Body(folder, line, launcher) for line in lines])
    if words[0] == "nox":
        sessions = option(words, "-s", "-e", "--session", "--sessions")
        return Target(
            " ".join(sessions) or "tests", [Body(folder, line) for line in _nox(folder, sessions)]
        )
    return None


def runs_environments(words: list[str]) -> bool:
    """Return whether tox is asked to run, and not to list, prepare or lend its environments."""
    verb = "".join(words[1:2])
    return "--notest" not in words and (
        verb in ("", "run", "r", "run-parallel", "p") or verb.startswith("-")
    )


def default_environments(folder: Folder) -> list[str]:
    """Return what a bare `tox` stands for here: the machine's Python, and the lint and type checks of its list."""
    settings, parser = _settings(folder), _parser(folder)
    listed = strings(settings.get("env_list") or settings.get("envlist"))
    for key in ("envlist", "env_list"):
        listed += re.split(
            r"[,\s]+", re.sub(r"\S*\{.*?\}\S*", "", parser.get("tox", key, fallback=""))
        )
    return ["py", *(name for name in listed if names.kind_of(name) in ("lint", "types"))]


def _settings(folder: Folder) -> dict[str, object]:
    return folder.data("tox.toml") or pyproject(folder, "tool", "tox")


def _parser(folder: Folder) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(
            folder.text("tox.ini") or str(_settings(folder).get("legacy_tox_ini", ""))
        )
    except configparser.Error:
        parser.clear()
    return parser


def _toml(folder: Folder, name: str) -> list[str]:
    settings = table(_settings(folder), "env_run_base") | table(_settings(folder), "env", name)
    commands = [
        command
        for key in _COMMANDS
        if isinstance(settings.get(key), list)
        for command in settings[key]
    ]
    return [shlex.join(strings(command)) for command in commands]


def _ini(folder: Folder, name: str) -> list[str]:
    parser = _parser(folder)
    section = next((title for title in parser.sections() if _names(title, name)), "testenv")
    lines = []
    for key in _COMMANDS:
        text = parser.get(section, key, fallback=parser.get("testenv", key, fallback=""))
        for line in text.replace("\\\n", " ").splitlines():
            condition = re.match(r"([\w,!{}.-]+): +", line)
            if not condition:
                lines.append(line.removeprefix("- "))
            elif "!" in condition[1] or set(re.findall(r"\w+", condition[1])) & set(
                name.split("-")
            ):
                lines.append(line[condition.end() :])
    return lines


def _names(section: str, environment: str) -> bool:
    """Return whether a title such as `testenv:docs-{build,links}` is that of the environment."""
    if section == f"testenv:{environment}":
        return True
    pattern = (
        re.escape(section.replace(" ", ""))
        .replace(r"\{", "(")
        .replace(r"\}", ")")
        .replace(",", "|")
    )
    return section.count("{") == section.count("}") and bool(
        re.fullmatch(pattern, f"testenv:{environment}")
    )


def _filled(line: str) -> str:
    line = re.sub(r"\{env_?python\}", "python", line)
    line = re.sub(r"\{(tox_?ini_?dir|tox_root|env_?tmp_?dir|env_?dir)\}", ".", line)
    return re.sub(r"\{posargs:?([^{}]*)\}", r"\1", line)


def _nox(folder: Folder, sessions: list[str]) -> list[str]:
    """Return the commands that the sessions spell out. Without a name, those of every session count."""
    try:
        module = ast.parse(folder.text("noxfile.py"))
    except (SyntaxError, ValueError):
        return []
    wanted = [re.split(r"-\d|\(", name)[0].replace("-", "_") for name in sessions]
    lines = []
    for function in module.body:
        if isinstance(function, ast.FunctionDef) and (function.name in wanted or not wanted):
            for call in ast.walk(function):
                if (
                    isinstance(call, ast.Call)
                    and isinstance(call.func, ast.Attribute)
                    and call.func.attr == "run"
                ):
                    lines.append(
                        shlex.join(
                            str(word.value) for word in call.args if isinstance(word, ast.Constant)
                        )
                    )
    return lines
