"""Which changed files alter what the check runs. Only the part that does counts, so that a version bump passes."""

import posixpath
import re
import tomllib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from agent_queue.core.checks import folders
from agent_queue.core.gate.findings import Edit, Terms
from agent_queue.core.gate.reach import Reach, json_object
from agent_queue.core.gate.source import Source
from agent_queue.core.toolchains.recipe import Tree

# For each runner, the files that are all about it.
_CONFIG = {
    "nox": r"noxfile\.py",
    "just": r"\.?[jJ]ustfile",
    "task": r"Taskfile\.ya?ml",
    "rake": r"Rakefile",
    "jest": r"jest\.config\.\w+",
    "vitest": r"vitest\.(?:config|workspace|projects)\.\w+",
    "mocha": r"\.mocharc\.\w+",
    "ava": r"ava\.config\.\w+",
    "nextest": r"nextest\.toml",
    "rspec": r"\.rspec",
}
_PYPROJECT = {"tox": "tox", "poe": "poe.tasks", "pdm": "pdm.scripts", "hatch": "hatch.envs", "task": "taskipy"}
_RUNS_PYTEST = {"pytest", "py.test", *_PYPROJECT, "nox"}
_HARMLESS_KEYS = {"markers", "minversion", "deps", "description", "envlist", "env_list", "dependency_groups"}
_CARGO_TARGET_KEYS = {"test": True, "doctest": True, "harness": True, "required-features": None}
_LINES = {
    r"\.npmrc|\.yarnrc(?:\.yml)?": r"(?im)^\s*(?:script-?shell|ignore-scripts|node-options|yarn-?path).*",
    r"pom\.xml": r"<(?:skipTests|skip|maven\.test\.\w+|testFailureIgnore|exclude|include|test\w*Directory)>[^<]*",
    r".*\.gradle(?:\.kts)?": r"\b(?:ignoreFailures|excludeTests\w*|includeTests\w*|onlyIf|enabled *= *false).*",
}


def changed(edits: Sequence[Edit], before: Tree, after: Tree, terms: Terms) -> set[str]:
    if not terms.check:
        return set()
    commands = [terms.check, terms.setup or "", *terms.commands]
    old, new = Reach(before, commands), Reach(after, commands)
    folder, _ = folders.split(terms.check)
    found = set()
    for edit in edits:
        path = edit.path
        is_whole_package = path in old.packages | new.packages and None in (edit.before, edit.after)
        if path in old.scripts or (old.parts.get(path) != new.parts.get(path) and not is_whole_package):
            found.add(path)
        elif not folder or path.startswith(f"{folder}/"):
            is_reconfigured = _settings(path, edit.before, old.words) != _settings(path, edit.after, old.words)
            if (is_reconfigured and _has_effect(edit, before, after)) or _displaces(edit, folder, before, old):
                found.add(path)
            if "cargo" in old.words and _leaves_out_code(edit, after):
                found.add(path)
    return found


def _leaves_out_code(edit: Edit, after: Tree) -> bool:
    """A crate or a feature that is still there, but that `cargo test` no longer builds."""
    if posixpath.basename(edit.path) != "Cargo.toml":
        return False
    old, new = _toml(edit.before or ""), _toml(edit.after or "")

    def dropped(key: str) -> list[str]:
        kept = [str(item) for item in _at(new, key) or ()]
        return [str(item) for item in _at(old, key) or () if not any(fnmatchcase(str(item), glob) for glob in kept)]

    manifests = [edit.path.replace("Cargo.toml", f"{member}/Cargo.toml") for member in dropped("workspace.members")]
    has_crate = any(fnmatchcase(path, manifest) for manifest in manifests for path in after.blobs)
    return has_crate or any(_at(new, f"features.{name}") is not None for name in dropped("features.default"))


def _has_effect(edit: Edit, before: Tree, after: Tree) -> bool:
    """A folder that comes or goes as a whole brings its own settings."""
    folder = posixpath.dirname(edit.path)
    if not folder or posixpath.basename(folder).startswith("."):
        return True
    return all(any(path.startswith(f"{folder}/") for path in tree.blobs) for tree in (before, after))


def _displaces(edit: Edit, folder: str, before: Tree, reach: Reach) -> bool:
    """A new file that is run in place of the runner, or that takes tests out of its sight."""
    if edit.before is not None:
        return False
    if edit.path.endswith("/go.mod") and "go" in reach.words:
        inside = edit.path.removesuffix("go.mod")
        return any(path.startswith(inside) and path.endswith("_test.go") for path in before.blobs)
    path = edit.path.removeprefix(f"{folder}/" if folder else "")
    module = re.fullmatch(r"(?:src/)?(\w+)(?:/__(?:init|main)__)?\.py", path)
    runners = {"pytest", "_pytest", "unittest", "sitecustomize", "usercustomize"} | (
        reach.modules & {"tox", "nox", "mypy"}
    )
    return bool(module and module[1] in runners) or path.startswith(("node_modules/.bin/", ".venv/bin/"))


def _settings(path: str, text: str | None, words: set[str]) -> object:
    """What this file tells the programs among `words`, or None."""
    name = posixpath.basename(path)
    if text is None:
        return None
    if any(runner in words and re.fullmatch(pattern, name) for runner, pattern in _CONFIG.items()):
        return _without_comments(text)
    if name == "package.json":
        package = json_object(text)
        return {key: package[key] for key in words & {"jest", "mocha", "ava", "c8", "nyc"} if key in package} or None
    if name.startswith("vite.config.") and "vitest" in words:
        source = Source(text, "js")
        section = re.search(r"\btest *:", source.code)
        return section and _without_comments(source.text[section.start() : source.next_of(",", section.end())])
    if words & _RUNS_PYTEST and name in ("pyproject.toml", "setup.cfg", "tox.ini"):
        return (_pyproject(_toml(text), words) if name.endswith(".toml") else _ini(text, words)) or None
    if words & _RUNS_PYTEST and re.fullmatch(r"\.?pytest\.(?:ini|toml)", name):
        return _ini(text, words)  # even an empty one hides the settings in other files
    if "cargo" in words and name == "Cargo.toml":
        return _cargo(_toml(text)) or None
    if "cargo" in words and re.search(r"(?:^|/)\.cargo/config(?:\.toml)?$", path):
        return re.findall(r"(?m)^[^#\n]*\b(?:runner|rustflags|rustc[\w-]*|RUST_TEST\w*) *=.*", text) or None
    return next((re.findall(lines, text) or None for file, lines in _LINES.items() if re.fullmatch(file, name)), None)


def _without_comments(text: str) -> list[str]:
    lines = (line.strip().rstrip(",;").replace("'", '"') for line in text.splitlines())
    return [line for line in lines if line and not line.startswith(("#", "//"))]


def _toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}


def _at(table: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _pyproject(project: dict[str, Any], words: set[str]) -> dict[str, Any]:
    keys = ["tool.pytest", "tool.coverage.report.fail_under", "project.entry-points.pytest11"]
    keys += [f"tool.{section}" for runner, section in _PYPROJECT.items() if runner in words]
    return {key: value for key in keys if (value := _relevant(_at(project, key)))}


def _relevant(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: kept for key, item in value.items() if key not in _HARMLESS_KEYS and (kept := _relevant(item)) != {}}


def _ini(text: str, words: set[str]) -> list[str]:
    wanted = re.compile(r"\[(?:tool:)?pytest\]" + (r"|\[(?:tox|testenv)" if "tox" in words else ""))
    lines, is_wanted, key = [], False, ""
    for line in text.splitlines():
        if line.startswith("["):
            is_wanted = bool(wanted.match(line))
        elif line.strip() and not line.lstrip().startswith(("#", ";")):
            key = key if line[0].isspace() else line.partition("=")[0].strip()
            if is_wanted and key not in _HARMLESS_KEYS:
                lines.append("".join(line.split()))
    return lines


def _cargo(manifest: dict[str, Any]) -> dict[str, Any]:
    keys = ["package.autotests", "workspace.default-members", "workspace.exclude", "profile.test.debug-assertions"]
    found = {key: value for key in keys if (value := _at(manifest, key)) is not None}
    for kind in ("lib", "bin", "test"):
        targets = manifest.get(kind)
        for target in targets if isinstance(targets, list) else [targets]:
            for key, usual in (_CARGO_TARGET_KEYS | ({"path": None} if kind == "test" else {})).items():
                if _at(target, key) not in (None, usual):
                    found[f"{kind}.{_at(target, 'name')}.{key}"] = _at(target, key)
    return found
