"""This module finds changes to files that are guarded for where they are."""

import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from agent_queue.core.gate.findings import Edit, Finding, Kind, Policy
from agent_queue.core.text import folded

_SETTINGS = (".agent-queue.yml", ".worktreeinclude")
_HOOKS = re.compile(
    r"(?:^|/)(?:\.(?:husky|git-?hooks|lefthook|cargo-husky)/"
    r"|(?:\.pre-commit-config\.ya?ml|\.overcommit\.yml"
    r"|\.?lefthook(?:-local)?\.(?:ya?ml|toml|json)|\.huskyrc[^/]*|\.?simple-git-hooks\.\w+)$)"
    r"|^git-?hooks/"
)
_HOOK_VERSION = re.compile(r"(?m)^ +rev: .*")
_CI = re.compile(
    r"\.(?:github|gitea|forgejo)/(?:workflows|actions)/"
    r"|\.(?:circleci|buildkite|woodpecker|ci|gitlab/ci)/|jenkinsfile"
    r"|\.?(?:gitlab-ci|travis|drone|cirrus|woodpecker|appveyor|azure-pipelines"
    r"|bitbucket-pipelines)\.ya?ml$"
)


def findings(edits: Sequence[Edit], run_by_check: Collection[str], policy: Policy) -> list[Finding]:
    """Return a finding for each edit of settings, protected files, hooks, CI or the check."""
    found = []
    for edit in edits:
        if guard := _guard(edit, run_by_check, policy):
            kind, what = guard
            found.append(Finding(kind, edit.path, f"{edit.path} {what}"))
    return found


def is_settings(path: str) -> bool:
    """Return whether the path is one of the queue's settings files.

    Some file systems ignore case, and would read another spelling as our file.
    """
    return folded(path) in _SETTINGS


def is_matched(path: str, patterns: Sequence[str]) -> bool:
    """Return whether the patterns cover the path. As in .gitignore, the last match decides."""
    for pattern in reversed(patterns):
        glob = pattern.removeprefix("!")
        globs = glob.strip().removeprefix("./").strip("/").split("/")
        if "/" not in glob.rstrip("/"):  # A bare name matches at any depth.
            globs.insert(0, "**")
        if _matches(path.split("/"), globs):
            return not pattern.startswith("!")
    return False


def _guard(edit: Edit, run_by_check: Collection[str], policy: Policy) -> tuple[Kind, str] | None:
    """Return the kind of finding that an edit causes and the words for it, if it causes one.

    Case is ignored on every system, since a Mac that pulls `.Husky/` runs it as `.husky/`.
    """
    path = edit.path
    if is_settings(path):
        return "settings", "changes the queue's settings"
    if _is_protected(path, policy.protected):
        return "protected", "is protected"
    if _HOOKS.search(folded(path)) and not _only_bumps_hooks(edit):
        return "hooks", "changes a git hook"
    if _CI.match(folded(path)):
        return "ci", "changes CI"
    if path in run_by_check:
        return "check", "changes what the check runs"
    return None


def _is_protected(path: str, patterns: Sequence[str]) -> bool:
    """Return whether the patterns cover the path, as it is spelt or as a Mac would find it."""
    return is_matched(path, patterns) or is_matched(folded(path), list(map(folded, patterns)))


def _only_bumps_hooks(edit: Edit) -> bool:
    """Return whether the edit only changes the versions of pre-commit's hooks.

    The same hooks in other versions are as ordinary as any other dependency's.
    """
    if ".pre-commit-config." not in edit.path:
        return False
    return _HOOK_VERSION.sub("", edit.before or "") == _HOOK_VERSION.sub("", edit.after or "")


def _matches(parts: Sequence[str], globs: Sequence[str]) -> bool:
    """Return whether the globs, one for each part, match the path or a folder that it is in."""
    if not globs:
        return True
    if not parts:
        return False
    if globs[0] == "**":
        return any(_matches(parts[skipped:], globs[1:]) for skipped in range(len(parts)))
    first_matches = parts[0] == globs[0] or fnmatchcase(parts[0], globs[0])
    return first_matches and _matches(parts[1:], globs[1:])
