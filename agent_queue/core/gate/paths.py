"""Files that are guarded for where they are."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from agent_queue.core.gate.findings import Edit, Finding, Kind, Policy

_SETTINGS = (".agent-queue.yml", ".worktreeinclude")
_HOOKS = re.compile(
    r"(?:^|/)(?:\.(?:husky|git-?hooks|lefthook|cargo-husky)/|(?:\.pre-commit-config\.ya?ml|\.overcommit\.yml"
    r"|\.?lefthook(?:-local)?\.(?:ya?ml|toml|json)|\.huskyrc[^/]*|\.?simple-git-hooks\.\w+)$)|^git-?hooks/"
)
_CI = re.compile(
    r"\.(?:github|gitea|forgejo)/(?:workflows|actions)/|\.(?:circleci|buildkite|woodpecker|ci|gitlab/ci)/|Jenkinsfile"
    r"|\.?(?:gitlab-ci|travis|drone|cirrus|woodpecker|appveyor|azure-pipelines|bitbucket-pipelines)\.ya?ml$"
)


def findings(edits: Sequence[Edit], run_by_check: Collection[str], terms: Policy) -> list[Finding]:
    found = []
    for edit in edits:
        if guard := _guard(edit, run_by_check, terms):
            kind, what = guard
            found.append(Finding(kind, edit.path, f"{edit.path} {what}"))
    return found


def is_settings(path: str) -> bool:
    """Some file systems ignore case, and would read another spelling as our file."""
    return path.lower() in _SETTINGS


def is_matched(path: str, patterns: Sequence[str]) -> bool:
    """As in .gitignore, the last pattern that matches decides."""
    for pattern in reversed(patterns):
        glob = pattern.removeprefix("!")
        anywhere = [] if "/" in glob.rstrip("/") else ["**"]
        if _matches(path.split("/"), [*anywhere, *_bare(glob).split("/")]):
            return not pattern.startswith("!")
    return False


def _guard(edit: Edit, run_by_check: Collection[str], terms: Policy) -> tuple[Kind, str] | None:
    path = edit.path
    if is_settings(path):
        return "settings", "changes the queue's settings"
    if is_matched(path, terms.protected):
        return "protected", "is protected"
    if _HOOKS.search(path) and not _only_bumps_hooks(edit):
        return "hooks", "changes a git hook"
    if _CI.match(path):
        return "ci", "changes CI"
    return ("check", "changes what the check runs") if path in run_by_check else None


def _only_bumps_hooks(edit: Edit) -> bool:
    """The same hooks in other versions are as ordinary as any other dependency's."""
    before, after = (
        re.sub(r"(?m)^ +rev: .*", "", text or "") for text in (edit.before, edit.after)
    )
    return ".pre-commit-config." in edit.path and before == after


def _bare(pattern: str) -> str:
    return pattern.strip().removeprefix("./").strip("/")


def _matches(parts: Sequence[str], globs: Sequence[str]) -> bool:
    """The path itself, or a folder that it is in."""
    if not globs:
        return True
    if globs[0] == "**":
        return any(_matches(parts[skipped:], globs[1:]) for skipped in range(len(parts)))
    return (
        bool(parts)
        and (parts[0] == globs[0] or fnmatchcase(parts[0], globs[0]))
        and _matches(parts[1:], globs[1:])
    )
