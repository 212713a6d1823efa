"""The paths that a task declares, or that its text names."""

import posixpath
import re

from agent_queue.core.errors import QueueError
from agent_queue.core.text import unique

_EXTENSION = re.compile(
    "c|cc|cfg|cjs|conf|cpp|cs|css|csv|dart|exs?|go|gradle|h|hpp|html|ini|java|jsx?|json|kt"
    "|lock|lua|md|mjs|mod|php|proto|pyi?|rb|rs|rst|scala|scss|sh|sql|svelte|swift|tf|toml|tsx?"
    "|txt|vue|xml|ya?ml|zig"
)
_BARE_NAMES = frozenset(("Makefile", "Dockerfile", "Gemfile", ".gitignore", ".env.example"))


def normal_path(path: str) -> str:
    """Return a declared path in its stored form, or raise if it is outside the repository.

    The root itself becomes `*`.
    """
    cleaned = posixpath.normpath(path.strip().strip("`").replace("\\", "/"))
    if cleaned.startswith(("/", "../", "~/")) or cleaned == "..":
        raise QueueError(
            "bad_path",
            f"{path!r} is outside the repository.",
            "give the path from the repository's root",
        )
    return "*" if cleaned == "." else cleaned


def normal_glob(glob: str) -> str:
    """Return a pattern without the quoting around it, or raise if it can match no file of ours.

    The syntax is that of .gitignore, where a leading slash stands for the repository's root.
    """
    cleaned = glob.strip().strip("`")
    bare = cleaned.removeprefix("!").strip("/")
    if bare in ("", ".") or ".." in bare.split("/") or bare.startswith("~/"):
        message = f"{glob!r} names no file of the repository."
        raise QueueError("bad_path", message, "give a name or a glob, such as ci.yml or billing/**")
    return cleaned


def named_paths(text: str) -> tuple[str, ...]:
    """Return the files that a task's text mentions. A slash, as in "and/or", is not enough."""
    found = []
    for word in re.findall(r"[\w.@*/:\[\]-]+", text.replace("**", " "), re.ASCII):
        if "://" in word or not ("." in word or word.endswith("file")):
            continue
        path = word.split(":")[0].rstrip(".]-").lstrip("[@").removeprefix("./")
        if _looks_like_a_file(path) and not path.startswith(("/", "..", "*")):
            found.append(path)
    return unique(found)


def _looks_like_a_file(path: str) -> bool:
    """Return whether the path ends in a well-known file name or extension."""
    folder, _, name = path.rpartition("/")
    if name in _BARE_NAMES:
        return True
    stem, _, extension = name.rpartition(".")
    if not folder and extension == "js" and stem.istitle():  # a product, such as Node.js
        return False
    return bool(stem and _EXTENSION.fullmatch(extension))


def is_outside(list_name: str) -> bool:
    """Return whether a task list is outside the repository, and so known by its full path."""
    return list_name.startswith("/")
