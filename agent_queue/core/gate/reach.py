"""Following a command into the scripts, recipes and package scripts that it runs."""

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


class Reach:
    def __init__(self, tree: Tree, commands: Sequence[str]) -> None:
        self.scripts: set[str] = set()  # files that count as a whole
        self.parts: dict[str, set[tuple[str, ...]]] = {}  # of other files, what counts
        self.words: set[str] = set()
        self.packages: set[str] = set()  # reached only as one of a workspace's
        self._tree = tree
        self._seen: set[tuple[str, str]] = set()
        self._waiting = [("", command) for command in commands]
        while self._waiting:
            if (step := self._waiting.pop()) not in self._seen:
                self._seen.add(step)
                self._follow(*step)

    def _follow(self, folder: str, script: str) -> None:
        script = re.sub(r"(?m)(?:^|\s)#.*", "", script.replace("\\\n", " "))
        for command in re.split(r"[;&|\n]", script):
            words = re.findall(r"[^\s'\"`()=]+", re.sub(r"(?<!\S)[A-Z_]+=\S*", "", command))
            words = [word for word in words if word not in ("if", "then", "do", "else", "!")]
            self.words.update(word.rpartition("/")[2] for word in words)
            if words[:1] == ["cd"] and words[1:] and "$" not in words[1]:
                folder = _joined(folder, words[1])
            is_run = True
            for index, word in enumerate(words):
                previous, name = words[index - 1] if index else "", word.rpartition("/")[2]
                if previous == "-m":
                    self._script(folder, f"{word.replace('.', '/')}.py")
                elif is_run or previous in _CONFIG_FLAGS:
                    self._script(folder, word)
                if name in ("make", "gmake"):
                    self._make(folder, words[index + 1 :])
                elif name in _PACKAGE_RUNNERS or word == "--run":
                    self._package(folder, words[index:])
                is_run = bool(_INTERPRETER.fullmatch(name)) or (
                    is_run and word.startswith("-") and word != "-m"
                )

    def _script(self, folder: str, word: str) -> None:
        # A path after a variable, such as $ROOT/ci.sh, is taken to start at the root or here.
        word = re.sub(r"^\$\{?\w+\}?/|^/", "", word)
        for path in {_joined(folder, word), _joined("", word)} & self._tree.blobs.keys():
            if discovery.is_test_file(path) or path in self.scripts:
                continue  # tests have rules of their own
            self.scripts.add(path)
            if path.endswith((".sh", ".bash")) or "." not in path.rpartition("/")[2]:
                self._waiting.append((folder, self._tree.read(path)))

    def _make(self, folder: str, words: Sequence[str]) -> None:
        names, goals = ["GNUmakefile", "makefile", "Makefile"], []
        for previous, word in pairwise(["", *words]):
            if previous in ("-C", "--directory"):
                folder = _joined(folder, word)
            elif previous in ("-f", "--file"):
                names = [word]
            elif not word.startswith("-") and not word.isdigit():
                goals.append(word)
        for path in [path for name in names if (path := _joined(folder, name)) in self._tree.blobs][
            :1
        ]:
            text = self._tree.read(path)
            included = [_joined(folder, name) for name in makefiles.reached(text, goals).included]
            texts = {path: text} | {
                name: self._tree.read(name) for name in included if name in self._tree.blobs
            }
            whole = makefiles.reached("\n".join(texts.values()), goals)
            self._waiting += [(folder, command) for command in whole.commands]
            for name, own in texts.items():
                self.parts.setdefault(name, set()).add(tuple(makefiles.among(own, whole.lines)))

    def _package(self, folder: str, words: Sequence[str]) -> None:
        for previous, word in pairwise(words):
            if previous in ("--prefix", "-C", "--dir", "--cwd"):
                folder = _joined(folder, word)
        wanted = [word.removeprefix("npm:") for word in words[1:] if not word.startswith("-")]
        wanted += ["test"] if "t" in wanted else []
        wanted += _ON_INSTALL if not wanted or {"ci", "install", "i"} & set(wanted) else []
        own = _joined(folder, "package.json")
        others = (
            [path for path in self._tree.blobs if path.endswith("/package.json")]
            if _EVERY_PACKAGE & {*words}
            else []
        )
        self.packages.update(set(others) - {own})
        for path in {own, *others} & self._tree.blobs.keys():
            scripts = json_object(self._tree.read(path)).get("scripts")
            for name, command in scripts.items() if isinstance(scripts, dict) else ():
                if any(_selects(word, name) for word in wanted):
                    self.parts.setdefault(path, set()).add((name, str(command)))
                    self._waiting.append((posixpath.dirname(path), str(command)))


def json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _selects(word: str, script: str) -> bool:
    if word.startswith("/^"):  # pnpm run /^test:/
        return script.startswith(re.split(r"[^\w:-]", word[2:])[0])
    return script in (f"pre{word}", f"post{word}") or fnmatchcase(script, word)


def _joined(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
