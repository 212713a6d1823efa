"""The part of a Makefile that some targets reach."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

_VARIABLE = re.compile(r"(?:(?:export|override) +)*([\w.-]+) *[:?+!]*=(.*)")
_RULE = re.compile(r"([^:=\t][^:=]*)::?(.*)")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)")
_FOR_EVERY_RULE = re.compile(
    r"(?:export|-?include|SHELL|MAKEFLAGS|\.(?:SHELLFLAGS|IGNORE|ONESHELL|DEFAULT\w*))\b"
)
_SOURCE = re.compile(r"[ \t](?!\S*test)[\w./-]+\.(?:[cho]|cc|cpp|hpp)\b")


class Reached(NamedTuple):
    lines: list[str]
    commands: list[str]
    included: list[str]


def reached(text: str, goals: Sequence[str]) -> Reached:
    rules: dict[str, list[str]] = {}
    variables: dict[str, list[str]] = {}
    values = {"MAKE": "make"}
    lines: list[str] = []
    targets: list[str] = []
    for line in text.replace("\r", "").replace("\\\n", " ").splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if not line.startswith("\t"):
            line = line.partition("#")[0].strip()
            if _FOR_EVERY_RULE.match(line):
                lines.append(line)
            if variable := _VARIABLE.match(line):
                variables.setdefault(variable[1], []).append(line)
                values[variable[1]] = variable[2]
                continue
            if rule := _RULE.match(line):
                targets = rule[1].split()
        for target in targets:
            rules.setdefault(target, []).append(line)

    def expanded(line: str) -> str:
        return re.sub(r"\$[({]([\w.-]+)[)}]", lambda name: values.get(name[1], name[0]), line)

    for name in [
        name for name in rules if "$" in name
    ]:  # such as the path of a tool that is installed on demand
        for target in expanded(name).split():
            rules[target] = (
                rules[name] if target == name else [*rules.get(target, ()), *rules[name]]
            )
    default = (
        values.get(".DEFAULT_GOAL", "").split()
        or [name for name in rules if not name.startswith(".")][:1]
    )
    waiting, seen, commands = list(goals or default), set(), []
    while waiting:
        goal = waiting.pop()
        for target in [
            name for name in rules if name not in seen and fnmatchcase(goal, name.replace("%", "*"))
        ]:
            seen.add(target)
            for line in rules[target]:
                lines.append(line)
                needs, _, recipe = (
                    ("", "", line)
                    if line.startswith("\t")
                    else line.partition(":")[2].partition(";")
                )
                waiting += expanded(needs).split()
                commands.append(expanded(recipe).lstrip("\t @+-"))
    for line in lines:  # it grows, as variables refer to others
        for name in _REFERENCE.findall(line):
            lines += variables.pop(name, [])
    included = [name for line in lines if re.match("-?include ", line) for name in line.split()[1:]]
    return Reached([_plain(line) for line in lines], commands, included)


def among(text: str, lines: Sequence[str]) -> list[str]:
    """Those of the reached lines that are in this file."""
    own = {_plain(line) for line in text.replace("\r", "").replace("\\\n", " ").splitlines()}
    return [line for line in lines if line in own]


def _plain(line: str) -> str:
    """One more source file to compile is ordinary work."""
    return " ".join(
        _SOURCE.sub("", line if line.startswith("\t") else line.partition("#")[0]).split()
    )
