"""Translates the GitHub actions that stand for a check into the commands that they run."""

import re
from collections.abc import Mapping

from agent_queue.core.workflows import names

# A field is one of the action's inputs, with its default after the bar.
_SCRIPTS = {
    "golangci/golangci-lint-action": "golangci-lint run {args|}",
    "dominikh/staticcheck-action": "staticcheck ./...",
    "astral-sh/ruff-action": "uvx ruff{version} {args|check} {src|.}",
    "chartboost/ruff-action": "uvx ruff{version} {args|check} {src|.}",
    "psf/black": "uvx black{version} {options|--check --diff} {src|.}",
    "isort/isort-action": "uvx isort {configuration|--check-only --diff} {sort-paths|.}",
    "jakebailey/pyright-action": "uvx pyright{version} {extra-args|}",
    "pre-commit/action": "uvx pre-commit run {extra_args|--all-files}",
    "j178/prek-action": "uvx prek run {extra-args|--all-files}",
    "codespell-project/actions-codespell": "uvx codespell {codespell} {path|}",
    "crate-ci/typos": "uvx typos {typos} {files|}",
    "zizmorcore/zizmor-action": "uvx zizmor{version} --offline {zizmor} {inputs|.}",
    "ludeeus/action-shellcheck": (
        "git ls-files -z -- '{scandir|.}/*.sh' | xargs -0 shellcheck {shellcheck}"
    ),
    "raven-actions/actionlint": "actionlint",
    "bufbuild/buf-lint-action": "buf lint {input|}",
    "hadolint/hadolint-action": "hadolint {dockerfile|Dockerfile}",
    "actions-rs/cargo": "cargo {command|} {args|}",
    "actions-rs/clippy-check": "cargo clippy {args|}",
    "actions-rust-lang/rustfmt": "cargo fmt --all -- --check",
    "bahmutov/npm-install": "npm ci",
}
# The inputs that become options.
_OPTIONS = {
    "codespell": {
        "skip": "--skip",
        "ignore_words_list": "--ignore-words-list",
        "ignore_words_file": "--ignore-words",
        "exclude_file": "--exclude-file",
    },
    "typos": {"config": "--config"},
    "zizmor": {"persona": "--persona", "min-severity": "--min-severity", "config": "--config"},
    "shellcheck": {"severity": "--severity"},
}
_NOT_A_CHECK = re.compile(
    r"checkout|setup|install|cache|artifact|upload|download|toolchain|codecov|coveralls|alls-green"
    r"|paths-filter|label|changed-files|comment|github-script|harden-runner|token|login|metadata"
    r"|stale|assign|merge|slack|notif|summary|matcher|autofix|octocov|sponsors|lite-action|report"
    r"|attest|pages|commit-action|create-pull|free-disk|cancel|skip-dup|tmate"
    r"|codeql-action/(init|auto)"
)
_PUBLISHES = re.compile(r"publish|deploy|release|pages")


def script_of(uses: str, inputs: Mapping[str, str]) -> str | None:
    """Return the shell command that an action runs with these inputs, if it is a known check."""
    template = _SCRIPTS.get(name_of(uses))
    if not template or inputs.get("install-only") == "true":
        return None

    script = re.sub(r"\{(.*?)\}", lambda found: _field_text(found[1], inputs), template)
    return " ".join(script.split())


def _field_text(field: str, inputs: Mapping[str, str]) -> str:
    """Return the text that replaces a `{name|default}` field in an action's command template."""
    name, _, default = field.partition("|")
    if name == "version":
        version = inputs.get(name, "").removeprefix("v")
        if re.fullmatch(r"\d+\.\d+\.\d+", version):
            return f"@{version}"
        return ""

    if name in _OPTIONS:
        options = []
        for key, flag in _OPTIONS[name].items():
            value = inputs.get(key)
            if value and "'" not in value:
                options.append(f"{flag}='{value.strip()}'")
        return " ".join(options)

    return inputs.get(name) or default


def name_of(uses: str) -> str:
    """Return the action's name from a step's `uses:`, in lower case and without its version."""
    return uses.partition("@")[0].lower()


def publishes(uses: str) -> bool:
    """Return whether the action's name says that it publishes or deploys something."""
    return bool(_PUBLISHES.search(name_of(uses)))


def why_not_taken(uses: str) -> str:
    """Return why an action with no known command is left out, or nothing if it is no check."""
    name = name_of(uses)
    if _NOT_A_CHECK.search(name) or name in _SCRIPTS:
        return ""
    if publishes(uses) and "goreleaser" not in name:
        return ""
    if "codeql" in name:
        return "CodeQL runs on GitHub"
    if name.startswith("docker"):
        return "it uses Docker"
    return names.unfit(name) or "it is an action with no known local command"
