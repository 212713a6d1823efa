"""Files that are guarded for where they are, and whether a task names one."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

import yaml

from agent_queue.core.gate.findings import Edit, Finding, Kind, Terms

_SETTINGS = ".agent-queue.yml"
_NEVER_EXCUSED = ("check", "review", "protected")
_HOOKS = re.compile(
    r"(?:^|/)(?:\.(?:husky|git-?hooks|lefthook|cargo-husky)/|(?:\.pre-commit-config\.ya?ml|\.overcommit\.yml"
    r"|\.?lefthook(?:-local)?\.(?:ya?ml|toml|json)|\.huskyrc[^/]*|\.?simple-git-hooks\.\w+)$)|^git-?hooks/"
)
_CI = re.compile(
    r"\.(?:github|gitea|forgejo)/(?:workflows|actions)/|\.(?:circleci|buildkite|woodpecker|ci|gitlab/ci)/|Jenkinsfile"
    r"|\.?(?:gitlab-ci|travis|drone|cirrus|woodpecker|appveyor|azure-pipelines|bitbucket-pipelines)\.ya?ml$"
)


def findings(edits: Sequence[Edit], run_by_check: Collection[str], terms: Terms) -> list[Finding]:
    found = []
    for edit in edits:
        path = edit.path
        if path == _SETTINGS and (keys := _guarded_settings(edit)):
            found.append(Finding("settings", path, f"{path} changes {' and '.join(f'`{key}`' for key in keys)}"))
        elif guard := _guard(edit, run_by_check, terms):
            kind, what = guard
            found.append(Finding("named" if is_named(path, terms) else kind, path, f"{path} {what}"))
    return found


def is_named(path: str, terms: Terms) -> bool:
    # A task that declares everything has named nothing.
    if any(_matches(path.split("/"), pattern.split("/")) for pattern in map(_bare, terms.named) if pattern.strip("*/")):
        return True
    words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w.@/-]+", terms.wording)}
    spellings = (path, path.rpartition("/")[2])
    # "Add a test" does not name scripts/test.
    return any(spelling in words and re.search(r"[./]|\wfile$", spelling) for spelling in spellings)


def is_protected(path: str, patterns: Sequence[str]) -> bool:
    """As in .gitignore, the last pattern that matches decides."""
    for pattern in reversed(patterns):
        glob = pattern.removeprefix("!")
        anywhere = [] if "/" in glob.rstrip("/") else ["**"]
        if _matches(path.split("/"), [*anywhere, *_bare(glob).split("/")]):
            return not pattern.startswith("!")
    return False


def _guard(edit: Edit, run_by_check: Collection[str], terms: Terms) -> tuple[Kind, str] | None:
    path = edit.path
    if path == _SETTINGS:
        return "settings", "changes the queue's settings"
    if is_protected(path, terms.protected):
        return "protected", "is protected"
    if _HOOKS.search(path) and not _only_bumps_hooks(edit):
        return "hooks", "changes a git hook"
    if _CI.match(path):
        return "ci", "changes CI"
    return ("check", "changes what the check runs") if path in run_by_check else None


def _only_bumps_hooks(edit: Edit) -> bool:
    """The same hooks in other versions are as ordinary as any other dependency's."""
    before, after = (re.sub(r"(?m)^ +rev: .*", "", text or "") for text in (edit.before, edit.after))
    return ".pre-commit-config." in edit.path and before == after


def _guarded_settings(edit: Edit) -> list[str]:
    try:
        before, after = (yaml.safe_load(text or "") or {} for text in (edit.before, edit.after))
        return [key for key in _NEVER_EXCUSED if before.get(key, ...) != after.get(key, ...)]
    except (yaml.YAMLError, AttributeError, ValueError, RecursionError):
        return ["check"]  # unreadable settings have none


def _bare(pattern: str) -> str:
    return pattern.strip().removeprefix("./").strip("/")


def _matches(parts: Sequence[str], globs: Sequence[str]) -> bool:
    """The path itself, or a folder that it is in."""
    if not globs:
        return True
    if globs[0] == "**":
        return any(_matches(parts[skipped:], globs[1:]) for skipped in range(len(parts)))
    return bool(parts) and (parts[0] == globs[0] or fnmatchcase(parts[0], globs[0])) and _matches(parts[1:], globs[1:])
