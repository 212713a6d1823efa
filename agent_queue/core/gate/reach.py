"""This module follows a command into the scripts, recipes and package scripts that it runs."""

import json
import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise
from typing import Any

from agent_queue.core.gate import discovery, makefiles
from agent_queue.core.toolchains.recipe import Tree

_INTERPRETER = re.compile(
    r"(?:ba|z|da)?sh|source|\.|exec|python[\d.]*|node|tsx|ts-node|ruby|perl|run|env|time"
)
_CONFIG_FLAGS = {"-c", "--config", "--config-file", "--rcfile", "--require", "--import"}
_PACKAGE_RUNNERS = {
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "run-s",
    "run-p",
    "npm-run-all",
    "turbo",
    "lerna",
    "nx",
    "concurrently",
}
_EVERY_PACKAGE = {
    "-r",
    "--recursive",
    "--workspaces",
    "-ws",
    "workspaces",
    "--filter",
    "turbo",
    "lerna",
    "nx",
}
_ON_INSTALL = ["install", "prepare"]
_KEYWORDS = ("if", "then", "do", "else", "!")
_COMMENT = re.compile(r"(?m)(?:^|\s)#.*")
_SEPARATOR = re.compile(r"[;&|\n]")
_ASSIGNMENT = re.compile(r"(?<!\S)[A-Z_]+=\S*")
_WORD = re.compile(r"[^\s'\"`()=]+")
_ROOT_PREFIX = re.compile(r"^\$\{?\w+\}?/|^/")


class Reach:
    """This holds the files of a tree, and the parts of files, that some shell commands run."""

    def __init__(self, tree: Tree, commands: Sequence[str]) -> None:
        self.scripts: set[str] = set()  # files that count as a whole
        self.parts: dict[str, set[tuple[str, ...]]] = {}  # of other files, what counts
        self.words: set[str] = set()
        self.packages: set[str] = set()  # reached only as one of a workspace's
        self._tree = tree
        self._seen: set[tuple[str, str]] = set()
        self._waiting = [("", command) for command in commands]
        while self._waiting:
            step = self._waiting.pop()
            if step not in self._seen:
                self._seen.add(step)
                self._follow(*step)

    def _follow(self, folder: str, script: str) -> None:
        """Note what each command of a shell script runs, keeping track of its `cd` commands."""
        script = _COMMENT.sub("", script.replace("\\\n", " "))
        for command in _SEPARATOR.split(script):
            words = _WORD.findall(_ASSIGNMENT.sub("", command))
            words = [word for word in words if word not in _KEYWORDS]
            self.words.update(map(posixpath.basename, words))
            if len(words) > 1 and words[0] == "cd" and "$" not in words[1]:
                folder = _joined(folder, words[1])
            self._command(folder, words)

    def _command(self, folder: str, words: Sequence[str]) -> None:
        """Note the scripts, make goals and package scripts that one command names."""
        is_run = True  # whether the next word is in the place of a program or its script
        for index, (previous, word) in enumerate(pairwise(["", *words])):
            if previous == "-m":
                self._script(folder, f"{word.replace('.', '/')}.py")
            elif is_run or previous in _CONFIG_FLAGS:
                self._script(folder, word)

            name = posixpath.basename(word)
            if name in ("make", "gmake"):
                self._make(folder, words[index + 1 :])
            elif name in _PACKAGE_RUNNERS or word == "--run":
                self._package(folder, words[index:])

            if _INTERPRETER.fullmatch(name):
                is_run = True
            elif word == "-m" or not word.startswith("-"):
                is_run = False

    def _script(self, folder: str, word: str) -> None:
        """Note the file that a word names, if any, and follow it if it is a shell script."""
        # A path after a variable, such as $ROOT/ci.sh, is taken to start at the root or here.
        word = _ROOT_PREFIX.sub("", word)
        for path in {_joined(folder, word), _joined("", word)} & self._tree.blobs.keys():
            if discovery.is_test_file(path) or path in self.scripts:
                continue  # tests have rules of their own
            self.scripts.add(path)
            if path.endswith((".sh", ".bash")) or "." not in posixpath.basename(path):
                self._waiting.append((folder, self._tree.read(path)))

    def _make(self, folder: str, words: Sequence[str]) -> None:
        """Note the lines that `make` uses with these arguments, and follow their commands."""
        names = ["GNUmakefile", "makefile", "Makefile"]
        goals = []
        for previous, word in pairwise(["", *words]):
            if previous in ("-C", "--directory"):
                folder = _joined(folder, word)
            elif previous in ("-f", "--file"):
                names = [word]
            elif not word.startswith("-") and not word.isdigit():
                goals.append(word)

        candidates = self._existing(folder, names)
        if not candidates:
            return
        makefile = candidates[0]
        texts = {makefile: self._tree.read(makefile)}
        included = makefiles.reached(texts[makefile], goals).included
        for path in self._existing(folder, included):
            texts[path] = self._tree.read(path)

        whole = makefiles.reached("\n".join(texts.values()), goals)
        self._waiting += [(folder, command) for command in whole.commands]
        for path, text in texts.items():
            self.parts.setdefault(path, set()).add(tuple(makefiles.among(text, whole.lines)))

    def _existing(self, folder: str, names: Sequence[str]) -> list[str]:
        """Return the paths of those files, named from `folder`, that the tree has."""
        paths = [_joined(folder, name) for name in names]
        return [path for path in paths if path in self._tree.blobs]

    def _package(self, folder: str, words: Sequence[str]) -> None:
        """Note and follow the scripts in `package.json` that a command such as `npm test` runs."""
        for previous, word in pairwise(words):
            if previous in ("--prefix", "-C", "--dir", "--cwd"):
                folder = _joined(folder, word)

        wanted = [word.removeprefix("npm:") for word in words[1:] if not word.startswith("-")]
        if "t" in wanted:
            wanted.append("test")
        if not wanted or {"ci", "install", "i"}.intersection(wanted):
            wanted += _ON_INSTALL

        own = _joined(folder, "package.json")
        others = []
        if _EVERY_PACKAGE.intersection(words):
            others = [path for path in self._tree.blobs if path.endswith("/package.json")]
        self.packages.update(set(others) - {own})

        for path in {own, *others} & self._tree.blobs.keys():
            for name, command in _package_scripts(self._tree.read(path)).items():
                if any(_selects(word, name) for word in wanted):
                    self.parts.setdefault(path, set()).add((name, str(command)))
                    self._waiting.append((posixpath.dirname(path), str(command)))


def _package_scripts(text: str) -> dict[str, Any]:
    """Return the scripts of a `package.json`, or none if it is malformed."""
    try:
        package = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    if isinstance(package, dict) and isinstance(package.get("scripts"), dict):
        return dict(package["scripts"])
    return {}


def _selects(word: str, script: str) -> bool:
    """Return whether a package runner's argument runs this script, or has it as a hook."""
    if word.startswith("/^"):  # pnpm run /^test:/
        return script.startswith(re.split(r"[^\w:-]", word[2:])[0])
    return script in (f"pre{word}", f"post{word}") or fnmatchcase(script, word)


def _joined(folder: str, path: str) -> str:
    """Return the normalised path from the repository's root, which is itself the empty string."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
