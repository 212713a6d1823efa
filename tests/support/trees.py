"""Projects in memory, for tests of how toolchains are detected."""

import json

from agent_queue.core.toolchains.recipe import Tree

PIP = "python3 -m venv .venv && .venv/bin/python -m pip install -q --disable-pip-version-check"


def tree(files, missing=(), reads=None):
    def read(path):
        if reads is not None:
            reads.append(path)
        return files[path]

    return Tree(dict.fromkeys(files, "id"), read, lambda program: program not in missing)


def package(test=None, scripts=None, **fields):
    return json.dumps({"scripts": ({"test": test} if test else {}) | (scripts or {}), **fields})


def empty(names):
    return dict.fromkeys(names.split(), "")
