"""Holds the allow list: the programs that are known to be checks, and how each fixes files."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from agent_queue.core.model.check import Kind
from agent_queue.core.workflows.findings import Finding, Role
from agent_queue.core.workflows.shell import Command, without


class _Fixer(NamedTuple):
    """The flags by which a formatter or linter either checks files or rewrites them."""

    checks: str  # the flags for check mode; empty if that is the default
    writes: str  # the flags for write mode, the usual one first; empty if that is the default


def _split(text: str) -> list[str]:
    """Return the items of a text that are separated by commas or line breaks."""
    return text.replace("\n", ",").replace(", ", ",").strip(",").split(",")


_FIXERS = {
    "ruff format": _Fixer("--check --diff", ""),
    "ruff check": _Fixer("", "--fix --fix-only"),
    "black": _Fixer("--check --diff", ""),
    "isort": _Fixer("--check --check-only -c --diff", ""),
    "cargo fmt": _Fixer("--check", ""),
    "rustfmt": _Fixer("--check", ""),
    "deno fmt": _Fixer("--check", ""),
    "taplo fmt": _Fixer("--check --diff", ""),
    "oxfmt": _Fixer("--check --list-different", ""),
    "mdformat": _Fixer("--check", ""),
    "mix format": _Fixer("--check-formatted", ""),
    "go mod tidy": _Fixer("-diff", ""),
    "golangci-lint fmt": _Fixer("--diff -d", ""),
    "prettier": _Fixer("--check -c --list-different -l", "--write -w"),
    "eslint": _Fixer("", "--fix"),
    "oxlint": _Fixer("", "--fix"),
    "stylelint": _Fixer("", "--fix"),
    "standard": _Fixer("", "--fix"),
    "xo": _Fixer("", "--fix"),
    "biome check": _Fixer("", "--write --apply --fix"),
    "biome format": _Fixer("", "--write --fix"),
    "biome lint": _Fixer("", "--write --apply --fix"),
    "gofmt": _Fixer("-l -d", "-w"),
    "gofumpt": _Fixer("-l -d", "-w"),
    "goimports": _Fixer("-l -d", "-w"),
    "shfmt": _Fixer("-l -d", "-w"),
    "buf format": _Fixer("-d --diff --exit-code", "-w --write"),
    "cog": _Fixer("--check --diff", "-r"),
}
THRESHOLD = "it is a coverage threshold"
PYTHON_TOOLS = _split("""
ruff, black, isort, flake8, pylint, pyflakes, pycodestyle, pydocstyle, bandit, codespell, typos
yamllint, zizmor, cog, pre-commit, prek, mypy, pyright, basedpyright, ty, pyrefly, pytest, coverage
tox, nox, sphinx-build, mkdocs, twine, mdformat, vulture, interrogate, deptry, lint-imports
check-manifest, validate-pyproject, djlint, sqlfluff, zensical
""")
_CHECKS: dict[Kind, list[str]] = {
    "lint": _split("""
ruff, flake8, pylint, pyflakes, pycodestyle, pydocstyle, bandit, codespell, typos, yamllint, zizmor
actionlint, vulture, interrogate, deptry, lint-imports, check-manifest, validate-pyproject, djlint
sqlfluff lint, pre-commit run, prek run, uv lock --check, uv lock --locked, poetry check, biome ci
knip, publint, markdownlint, markdownlint-cli2, cspell, vale, next lint, ng lint, deno lint
dprint check, editorconfig-checker, shellcheck, hadolint, go vet, go mod verify, revive, staticcheck
golangci-lint run, buf lint, cargo clippy, cargo machete, cargo sort --check, rubocop, mix credo
tslint, jshint, cargo-sort --check, ansible-lint, sherif, madge, syncpack lint, manage.py check
manage.py makemigrations --check, manage.py makemigrations --dry-run --check, goreleaser check
"""),
    "types": _split("""
mypy, pyright, basedpyright, ty check, pyrefly check, tsc, tsgo, vue-tsc, svelte-check, tsd, tstyche
attw, flow check, deno check, astro check, cargo check
"""),
    "build": _split("""
go build, cargo build, cargo doc, uv build, poetry build, hatch build, build, sphinx-build, sphinx
mkdocs build, tsup, zensical build, vite build, next build, astro build, nuxt build, ng build
webpack, rollup, esbuild, tsdown, unbuild, compileall, mix compile, mdbook build, vitepress build
docusaurus build, ncc build, bun build
"""),
    "tests": _split("""
pytest, py.test, unittest, doctest, manage.py test, django test, jest, vitest, mocha, ava, tap, borp
uvu, node --test, bun test, deno test, go test, richgo test, gotestsum, cargo test
cargo nextest run, cargo llvm-cov, mix test, rspec, rake test, bats, mvn test, mvn verify, mvnw test
mvnw verify, gradle test, gradle check, gradle build, gradlew test, gradlew check, gradlew build
react-scripts test
"""),
}
_GENERATORS = _split("""
go generate, buf generate, sqlc generate, protoc, mockgen, mockery, prisma generate, graphql-codegen
openapi-ts, openapi-typescript, uv lock, uv export, go mod vendor, go fmt, templ generate, swag init
""")
_NOT_CHECKS = _split("""
cd, pushd, popd, echo, printf, ls, cat, pwd, true, false, :, set, shopt, exit, return, test, [, grep
egrep, wc, head, tail, sort, uniq, tr, cut, awk, sed, find, diff, cmp, tee, which, type, command
env, printenv, date, uname, sleep, jq, dirname, basename, realpath, readlink, read, shift, mktemp
nproc, tree, du, df, mkdir, touch, cp, mv, rm, rimraf, chmod, ln, tar, unzip, git, go version
go env, go list, go mod download, go tool cover, cargo fetch, cargo metadata, cargo clean
cargo tree, rustup, rustc, pip freeze, pip list, pip check, uv pip list, uv pip freeze, uv venv
uv cache, uv tree, venv, virtualenv, npm ls, npm config, pnpm store, yarn config, yarn cache
poetry config, poetry env, coverage, cargo llvm-cov report, cargo llvm-cov clean, twine check, wait
break, continue, unset, xargs
""")
_WRITE_FLAGS = {
    "--fix",
    "--write",
    "--write-changes",
    "--autocorrect",
    "--update-snapshots",
    "--updateSnapshot",
}
_FOR_CHECK_ONLY = ("--diff", "--exit-non-zero-on-fix", "--unsafe-fixes", "--unsafe", "--no-fix")
_NO_DIFFERENCE = re.compile(
    r"-[vqsx]+|-r[a-zA-Z]+|-race"
    r"|-?-(no-)?(cov|verbose|quiet|colou?r|junit|durations|tb|reporter|timeout|count|locked|frozen"
    r"|show-diff|output-format|no-fail-fast|run$|json|failfast|check-coverage|lines).*|\d+|run|\."
    r"|--|\{posargs.*"
)
_NO_DIFFERENCE_OPTIONS = (
    "--cov-report",
    "--cov",
    "--reporter",
    "-timeout",
    "-coverprofile",
    "--color",
    "-n",
    "--tb",
)
_MOST_WORDS_IN_A_NAME = 4
_GOALS_IN_ANY_PLACE = ("mvn", "mvnw", "gradle", "gradlew", "node")
_OTHER_TARGET = re.compile(r" --target[ =]|\bGO(OS|ARCH)=")


@cache
def _table() -> dict[str, tuple[Role | None, Kind]]:
    """Return each known command with its role and kind. A harmless one has no role."""
    found: dict[str, tuple[Role | None, Kind]] = dict.fromkeys(_NOT_CHECKS, (None, "lint"))
    found |= dict.fromkeys(_GENERATORS, (Role.GENERATOR, "lint"))
    found |= dict.fromkeys(_FIXERS, (Role.CHECK, "lint"))
    found |= {tool: (Role.CHECK, kind) for kind, tools in _CHECKS.items() for tool in tools}
    return found


def recognize(launcher: Sequence[str], command: Command) -> list[Finding] | None:
    """Return what a known program does, or None if the program is not known.

    The list is empty for a harmless program, such as `echo`.
    """
    words = command.words
    program = words[0].rpartition("/")[2].partition("@")[0]
    program = program.replace("cogapp", "cog").replace("pre_commit", "pre-commit")
    words[0] = program

    if words[1:] in (["--version"], ["-V"], ["version"], ["-version"]):
        return []
    if program == "git" and re.search(r" (diff|diff-index|diff-files|status)\b", " ".join(words)):
        return [Finding(Role.DIFF, "git diff")]
    if program == "coverage" and "--fail-under" in command.text:
        return [Finding(Role.UNFIT, "coverage", why=THRESHOLD)]

    tool = _known_tool(words)
    if not tool:
        return None
    role, kind = _table()[tool]
    if not role:
        return []

    finding = Finding(role, tool.removesuffix(" run"), kind, identity=_identity(tool, words))
    if program in ("go", "cargo") and _OTHER_TARGET.search(command.text):
        return [finding._replace(role=Role.UNFIT, why="it is for another platform")]
    if _writes(tool, set(words)):
        return [finding._replace(role=Role.REWRITER)]
    if fix := _in_write_mode(tool, command):
        return [finding._replace(fix=" ".join([*launcher, *fix]))]
    return [finding]


def _known_tool(words: list[str]) -> str | None:
    """Return the longest entry of the allow list that the command starts with."""
    starts = [words[:count] for count in range(_MOST_WORDS_IN_A_NAME, 0, -1)]
    if words[0] in _GOALS_IN_ANY_PLACE:
        starts += [[words[0], word] for word in words[2:]]
    for start in starts:
        name = " ".join(start)
        if name in _table():
            return name
    return None


def _identity(tool: str, words: list[str]) -> str:
    """Return the tool with only those arguments that change what it checks, sorted."""
    arguments = without(words[len(tool.split()) :], options=_NO_DIFFERENCE_OPTIONS)
    telling = [word for word in arguments if not _NO_DIFFERENCE.fullmatch(word)]
    return " ".join([tool, *sorted(telling)])


def _writes(tool: str, words: set[str]) -> bool:
    """Return whether the tool rewrites files when it is given these words."""
    fixer = _FIXERS.get(tool)
    if not fixer:
        return bool(words & _WRITE_FLAGS) or (tool in ("codespell", "typos") and "-w" in words)
    if fixer.writes:
        return bool(words & set(fixer.writes.split()))
    return not words & set(fixer.checks.split())


def _in_write_mode(tool: str, command: Command) -> list[str]:
    """Return the words of the command that fixes what this one checks, if there is one."""
    typed = list(command.typed)
    if tool in ("pre-commit run", "prek run"):
        return without(typed, ["--show-diff-on-failure"])
    if tool == "biome ci":
        return [typed[0], "check", "--write", *without(typed[2:], options=["--reporter"])]
    fixer = _FIXERS.get(tool)
    if not fixer or "$" in command.text:
        return []
    count = len(tool.split())
    rest = without(typed[count:], [*fixer.checks.split(), *_FOR_CHECK_ONLY], ["--output-format"])
    if rest[-1:] == ["--"]:
        rest.pop()
    return [*typed[:count], *fixer.writes.split()[:1], *rest]
