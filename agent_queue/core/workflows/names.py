"""Guesses from its name what a target, a script or a step does."""

import re

from agent_queue.core.model.check import Kind


def _words(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that matches in any case, but not as part of a longer word."""
    return re.compile(rf"(?i)(?<![a-z])({pattern})(?![a-z])")


_UNFIT = {
    "it is a browser or end-to-end test": _words(
        "e2e|end-to-end|playwright|cypress|browsers?|selenium|puppeteer"
    ),
    "it is fuzzing": _words(r"\w*fuzz\w*"),
    "it is a benchmark": _words(r"bench\w*|perf|performance|codspeed|hyperfine"),
    "it asks an outside service": _words(
        "audit|govulncheck|linkcheck|lychee|snyk|grype|trivy|osv|semgrep"
    ),
}
_KINDS: dict[Kind, re.Pattern[str]] = {
    "types": _words("types?|typing|type-?check(s|ing)?|mypy|pyright|tsc"),
    "lint": _words(
        r"\w*lint(s|ers?|ing)?|style|format(ting)?|fmt|vet|clippy|flake8|ruff|black|prettier"
        r"|spell\w*|pre-commit"
    ),
    "tests": _words("(?!latest)[a-z]*tests?|unit|specs?|cov|coverage|py[0-9]*|jest|vitest"),
    "build": _words("build|compile|docs?|bundle|dist"),
}
_CHECKS = _words("checks?|verify|validate|ci|qa")
_GENERATES = _words("gen|generate[d]?|codegen|regen|regenerate|tidy|cog")
_WRITES = _words("fix|write|update")
_PUBLISHES = _words(r"(pre)?publish\w*|deploy|release|upload|push")
_SETS_UP = _words(
    r"\w*install\w*|set ?-?up|bootstrap|prepare|deps|dependencies|cache|download|upload|checkout"
    r"|clean\w*|configure|comment|label\w*|notify|summary|report|print|show|dump|debug|info"
    r"|information|start|stop|wait|extract|restore|add"
)


def unfit(name: str) -> str:
    """Return why a check of this name is not run, or nothing."""
    for why, pattern in _UNFIT.items():
        if pattern.search(name):
            return why
    return ""


def kind_of(name: str) -> Kind | None:
    """Return the kind of check that the name suggests, if any."""
    for kind, pattern in _KINDS.items():
        if pattern.search(name):
            return kind
    return None


def says_check(name: str) -> bool:
    """Return whether the name suggests a check, even one that is not run here."""
    return bool(kind_of(name) or _CHECKS.search(name) or unfit(name))


def says_generate(name: str) -> bool:
    """Return whether the name suggests generating files, and not checking them."""
    return bool(_GENERATES.search(name)) and not _CHECKS.search(name)


def says_write(name: str) -> bool:
    """Return whether the name suggests changing files, as `lint:fix` does."""
    return bool(_WRITES.search(name))


def says_publish(name: str) -> bool:
    """Return whether the name suggests publishing or deploying."""
    return bool(_PUBLISHES.search(name))


def starts_as_check(name: str) -> bool:
    """Return whether the name starts with a verb such as "check" or "verify"."""
    return bool(re.match(r"(?i)(check|verify|tests?|lint|ensure|validate)\b", name))


def says_set_up(name: str) -> bool:
    """Return whether the name suggests preparation or reporting, and not a check."""
    return bool(_SETS_UP.search(name)) and not starts_as_check(name)


def slug(text: str) -> str:
    """Return the text as a short step name of lower-case letters, digits and hyphens."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-") or "step"
