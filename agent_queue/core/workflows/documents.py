"""Finds the files that describe CI, and loads their YAML within safe limits."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

import yaml

from agent_queue.core.toolchains.folder import strings, table

PRE_COMMIT = ".pre-commit-config.yaml"
MAX_CHARACTERS = 256_000
MAX_NODES = 50_000  # with aliases written out
MAX_DEPTH = 40

_WORKFLOW = re.compile(r"\.(github|gitea|forgejo)/workflows/[^/]+\.ya?ml")
_ACTION = re.compile(r"(?!.*node_modules/)(.*/)?action\.ya?ml")
_OTHER_CI = {
    ".gitlab-ci.yml": "GitLab CI",
    ".circleci/config.yml": "CircleCI",
    ".travis.yml": "Travis CI",
    "azure-pipelines.yml": "Azure Pipelines",
    "bitbucket-pipelines.yml": "Bitbucket Pipelines",
    "Jenkinsfile": "Jenkins",
    ".drone.yml": "Drone",
    ".woodpecker.yml": "Woodpecker",
    ".woodpecker.yaml": "Woodpecker",
    ".buildkite/pipeline.yml": "Buildkite",
    ".cirrus.yml": "Cirrus CI",
    "appveyor.yml": "AppVeyor",
    ".appveyor.yml": "AppVeyor",
}
# The base loader keeps each scalar as text, so `on` stays a word and 3.10 does not become 3.1.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class UnreadableError(Exception):
    """A CI file is malformed or too large. The message says which."""


def workflow_files(paths: Iterable[str]) -> list[str]:
    """Return the paths that are GitHub, Gitea or Forgejo workflows, sorted."""
    return sorted(path for path in paths if path.startswith(".") and _WORKFLOW.fullmatch(path))


def is_ci_file(path: str) -> bool:
    """Return whether the path is a workflow, a local action or pre-commit's settings."""
    if not path.endswith((".yml", ".yaml")):
        return False
    return path == PRE_COMMIT or bool(_WORKFLOW.fullmatch(path) or _ACTION.fullmatch(path))


def other_ci(paths: Iterable[str]) -> dict[str, str]:
    """Return the files of the CI systems that are not read, each with its system's name."""
    return {path: _OTHER_CI[path] for path in paths if path in _OTHER_CI}


def load(text: str) -> dict[str, Any]:
    """Parse a YAML mapping with every scalar left as a string, or raise `UnreadableError`."""
    if len(text) > MAX_CHARACTERS:
        raise UnreadableError(f"it is longer than {MAX_CHARACTERS:,} characters")
    try:
        _refuse_if_too_large(text)
        document = yaml.load(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UnreadableError(f"it is not valid YAML (line {line}: {error.problem})") from error
    except (yaml.YAMLError, ValueError) as error:
        raise UnreadableError("it is not valid YAML in UTF-8") from error
    if document and not isinstance(document, dict):
        raise UnreadableError("it is not a YAML mapping")
    return table(document)


def _refuse_if_too_large(text: str) -> None:
    """Refuse nesting that would overflow the C loader's stack, and aliases that multiply."""
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in yaml.parse(text, _LOADER):
        count += 1
        if isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        if count > MAX_NODES or len(opened) > MAX_DEPTH:
            raise UnreadableError("it has too many values, or nests them too deeply")


def listed(value: object) -> list[str]:
    """Return the strings of a value that may be one string or a list."""
    if isinstance(value, str):
        return [value]
    return strings(value)


def text_of(mapping: object, key: str) -> str:
    """Return the string under a key, or "" if it is missing or of another type."""
    value = table(mapping).get(key)
    return value if isinstance(value, str) else ""


def event_of(workflow: dict[str, Any], target: str) -> str | None:
    """Return the event by which a change to the target starts this workflow, if one does."""
    if "on" not in workflow:
        raise UnreadableError("it has no `on:`")
    triggers = table(workflow, "on") or {name: {} for name in listed(workflow.get("on"))}
    for event in ("pull_request", "merge_group", "push"):
        if event in triggers and _fires(table(triggers, event), target):
            return event
    return None


def _fires(filters: dict[str, Any], target: str) -> bool:
    """Return whether a change to the target branch passes a workflow trigger's filters."""
    types = listed(filters.get("types"))
    if types and not {"opened", "synchronize", "checks_requested"} & set(types):
        return False
    if "branches" in filters:
        return _selects(listed(filters["branches"]), target)
    if "branches-ignore" in filters:
        return not _selects(listed(filters["branches-ignore"]), target)
    return not filters.keys() & {"tags", "tags-ignore"}


def _selects(patterns: list[str], branch: str) -> bool:
    """Return whether a branch filter selects the branch. The last matching pattern decides."""
    is_selected = False
    for pattern in patterns:
        if fnmatchcase(branch, pattern.removeprefix("!")):
            is_selected = not pattern.startswith("!")
    return is_selected
