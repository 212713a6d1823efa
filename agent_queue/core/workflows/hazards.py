"""Recognises the commands that are never run, not even inside a target named for a check.

The allow list decides what is taken. This list only overrules a promising name, and gives the
reason.
"""

import fnmatch
import posixpath
import re
from collections.abc import Sequence

from agent_queue.core.toolchains.folder import Folder
from agent_queue.core.workflows.shell import Statement, operands, option

PUBLISHES = "it publishes or logs in elsewhere"
REWRITES = "it rewrites tracked files"
_AT_HOME = "it touches the home folder"
_OUTSIDE = "it changes files outside the worktree"

_BY_COMMAND = {
    "it uses sudo": r"sudo|doas|su",
    "it uses Docker": (
        r"docker|docker-compose|podman|podman-compose|buildah|kubectl|helm|kind|cross"
    ),
    PUBLISHES: (
        r"ssh|ssh-\w+|scp|sftp|rsync|gh|glab|aws|gcloud|gsutil|az|vercel|netlify|flyctl|firebase"
        r"|heroku|codecov|coveralls|pkg-pr-new|semantic-release|gh-pages|release-it|np"
        r"|goreleaser(?! check)|mike|chromatic|terraform|git (.* )?push"
        r"|\S+ (\S+ )?(publish|deploy|gh-deploy|upload|login|adduser)"
    ),
    "it installs outside the worktree": (
        r"apt|apt-get|dpkg|brew|choco|yum|dnf|apk|pacman|snap|conda|mamba|systemctl|service"
        r"|rustup(?! (show|which))"
        r"|(go|gem|pipx|mise|asdf|nvm|pyenv|playwright|cypress|pre-commit|prek) install"
        r"|cargo (\+\S+ )?b?install|uv (tool|python) install"
        r"|(npm|pnpm|yarn|bun) (link|global|config set|(.* )?(-g|--global))|corepack \w+"
        r"|(pip[\d.]*|uv pip) install (.* )?(--user|--system|--break-system-packages)|go env -w"
        r"|husky"
    ),
    "it downloads something": r"curl|wget|git (clone|fetch|pull|submodule)",
    "it runs text that we cannot read": r"eval|(ba|z)?sh( -\w*)*$|(ba|z)?sh -s|\$[^\s/]*",
    "it changes the repository": (
        r"git (-[Cc] \S+ |--\S+ )*(config|commit|checkout|switch|reset|clean|stash|tag|merge|rebase"
        r"|restore|apply|rm|remote)"
    ),
    "it changes a database of this machine": (
        r"psql|createdb|dropdb|mysql|mysqladmin|redis-cli|mongosh"
    ),
    "it ends other processes": r"pkill|killall",
    REWRITES: (
        r"(sed|perl) (.* )?(-\w*i\S*|--in-place)|patch|npm pkg set|go get"
        r"|(npm|pnpm|yarn|bun|uv|poetry|cargo) (add|remove|update|up|version)"
        r"|(npm|pnpm|bun) (i|install) (-[DPE]|--save\S*|[\w@]\S*)"
    ),
}
_PATTERNS = {why: re.compile(rf"({pattern})( |$)") for why, pattern in _BY_COMMAND.items()}
_HOME = re.compile(r"""\$\{?HOME\b|\$\(HOME\)|(^|[\s"'])~(/|\s|$)|=~/|(^|\s)HOME=""")
_REMOVERS = ("rm", "rimraf", "rmdir", "mv", "shred", "truncate", "del-cli")
_WRITERS = ("cp", "ln", "install", "mkdir", "touch", "tee", "chmod", "chown")
_SCRATCH = re.compile(r"(?i)/dev/(null|std\w+)|/tmp/[^.]\S*|\$\{?\w*(tmp|temp|GITHUB_(?!WORK))\S*")


def of_command(words: Sequence[str], folder: Folder) -> str:
    """Return why this command is never run, or nothing."""
    program = posixpath.basename(words[0]).partition("@")[0]
    line = " ".join([program, *words[1:]])
    for why, pattern in _PATTERNS.items():
        if pattern.match(line):
            return why

    paths = operands(words[1:])
    if program == "cd" and not paths:
        return _AT_HOME
    if program == "find" and {"-delete", "rm"} & set(words):
        return _of_deleting_find(words, folder)
    if program in ("tar", "unzip"):
        destinations = option(words, "-C", "-d")
        if any(_is_outside(path, folder) for path in destinations):
            return _OUTSIDE

    if program in ("cp", "ln", "install"):
        paths = paths[-1:]  # only the destination is written
    if program in _REMOVERS + _WRITERS and any(_is_outside(path, folder) for path in paths):
        return _OUTSIDE
    if program == "mv" and not folder.has(*paths[-1:]):
        paths = paths[:-1]  # moving into a tracked folder changes nothing in it
    if program in _REMOVERS and any(_is_tracked(path, folder) for path in paths):
        return REWRITES
    if program in ("cp", "tee") and folder.has(*paths):
        return REWRITES
    return ""


def of_statement(statement: Statement, folder: Folder) -> str:
    """Return why the statement's variables or redirections rule it out, or nothing."""
    if _HOME.search(statement.text):
        return _AT_HOME
    if any(_is_outside(path, folder) for path in statement.written):
        return _OUTSIDE
    return ""


def _of_deleting_find(words: Sequence[str], folder: Folder) -> str:
    """Return why a `find` that deletes is never run, or nothing if no tracked file matches."""
    start = "." if words[1].startswith("-") else words[1]
    if _is_outside(start):
        return _OUTSIDE
    globs = option(words, "-name", "-iname", "-path") or ["*"]
    names = {name for path in folder.at(start).files for name in path.split("/")}
    if any(fnmatch.filter(names, glob) for glob in globs):
        return REWRITES
    return ""


def _is_outside(path: str, folder: Folder | None = None) -> bool:
    """Return whether a path may lead out of the worktree or into `.git`. Scratch files do not."""
    if _SCRATCH.fullmatch(path):
        return False
    path = re.sub(r"^\$\{?PWD\}?/", "", path)
    if folder:
        path = folder.locate(path)
    return path.startswith(("/", "~", "..")) or bool(re.search(r"(^|/)[$`]|^\.git(/|$)", path))


def _is_tracked(path: str, folder: Folder) -> bool:
    """Return whether a path or glob names a tracked file, or a folder that holds one."""
    if "*" not in path:
        return folder.has(path) or bool(folder.at(path).files)

    depth = path.count("/") + 1
    at_that_depth = ("/".join(each.split("/")[:depth]) for each in folder.files)
    return bool(fnmatch.filter(at_that_depth, path.removeprefix("./")))
