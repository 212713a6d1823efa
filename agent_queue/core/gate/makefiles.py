"""This module finds the part of a Makefile that some targets reach."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

_VARIABLE = re.compile(r"(?:(?:export|override) +)*([\w.-]+) *[:?+!]*=(.*)")
_RULE = re.compile(r"([^:=\t][^:=]*)::?(.*)")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)")
_PLAIN_REFERENCE = re.compile(r"\$[({]([\w.-]+)[)}]")
_FOR_EVERY_RULE = re.compile(
    r"(?:export|-?include|SHELL|MAKEFLAGS|\.(?:SHELLFLAGS|IGNORE|ONESHELL|DEFAULT\w*))\b"
)
_SOURCE = re.compile(r"[ \t](?!\S*test)[\w./-]+\.(?:[cho]|cc|cpp|hpp)\b")


class Reached(NamedTuple):
    """Making some goals uses these lines, runs these commands and includes these files."""

    lines: list[str]
    commands: list[str]
    included: list[str]


class _Makefile:
    """This is a rough parse of a Makefile, which is enough to follow goals to their commands."""

    def __init__(self, text: str) -> None:
        self.rules: dict[str, list[str]] = {}  # the lines of each target
        self.assignments: dict[str, list[str]] = {}  # the lines that set each variable
        self.values = {"MAKE": "make"}
        self.for_every_rule: list[str] = []
        self._parse(text)
        self._expand_target_names()

    def expanded(self, line: str) -> str:
        """Return the line with each known variable replaced by its value."""
        return _PLAIN_REFERENCE.sub(lambda found: self.values.get(found[1], found[0]), line)

    def default_goals(self) -> list[str]:
        """Return what `make` builds when it is given no goal."""
        if named := self.values.get(".DEFAULT_GOAL", "").split():
            return named
        return [name for name in self.rules if not name.startswith(".")][:1]

    def _parse(self, text: str) -> None:
        """File each line under the variable that it sets, or the targets that it belongs to."""
        targets: list[str] = []
        for line in _logical_lines(text):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            if not line.startswith("\t"):
                line = line.partition("#")[0].strip()
                if _FOR_EVERY_RULE.match(line):
                    self.for_every_rule.append(line)
                if variable := _VARIABLE.match(line):
                    self.assignments.setdefault(variable[1], []).append(line)
                    self.values[variable[1]] = variable[2]
                    continue
                if rule := _RULE.match(line):
                    targets = rule[1].split()
            for target in targets:
                self.rules.setdefault(target, []).append(line)

    def _expand_target_names(self) -> None:
        """Resolve targets that a variable names, such as a tool that is installed on demand."""
        with_variables = [name for name in self.rules if "$" in name]
        for name in with_variables:
            for target in self.expanded(name).split():
                if target != name:
                    self.rules[target] = [*self.rules.get(target, ()), *self.rules[name]]


def reached(text: str, goals: Sequence[str]) -> Reached:
    """Return what of a Makefile is used to make these goals, or its default goal."""
    makefile = _Makefile(text)
    lines = list(makefile.for_every_rule)
    commands = []
    seen = set()
    waiting = list(goals or makefile.default_goals())
    while waiting:
        goal = waiting.pop()
        for target, rule in makefile.rules.items():
            if target in seen or not fnmatchcase(goal, target.replace("%", "*")):
                continue
            seen.add(target)
            for line in rule:
                lines.append(line)
                prerequisites, recipe = _prerequisites_and_recipe(line)
                waiting += makefile.expanded(prerequisites).split()
                commands.append(makefile.expanded(recipe).lstrip("\t @+-"))

    # The list grows during the loop, as variables refer to others.
    for line in lines:
        for name in _REFERENCE.findall(line):
            lines += makefile.assignments.pop(name, [])

    included = []
    for line in lines:
        if line.startswith(("include ", "-include ")):
            included += line.split()[1:]
    return Reached([_plain(line) for line in lines], commands, included)


def among(text: str, lines: Sequence[str]) -> list[str]:
    """Return those of the reached lines that are in this file's text."""
    own = {_plain(line) for line in _logical_lines(text)}
    return [line for line in lines if line in own]


def _logical_lines(text: str) -> list[str]:
    """Split a Makefile into lines, joining those that end with a backslash."""
    return text.replace("\r", "").replace("\\\n", " ").splitlines()


def _prerequisites_and_recipe(line: str) -> tuple[str, str]:
    """Split a line of a rule, which is `target: prerequisites; recipe` or an indented recipe."""
    if line.startswith("\t"):
        return "", line
    prerequisites, _, recipe = line.partition(":")[2].partition(";")
    return prerequisites, recipe


def _plain(line: str) -> str:
    """Return the line without its comment, extra spaces and C source files, for comparison.

    One more source file to compile is ordinary work.
    """
    if not line.startswith("\t"):
        line = line.partition("#")[0]
    return " ".join(_SOURCE.sub("", line).split())
