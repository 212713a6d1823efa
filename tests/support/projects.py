"""Small projects that have a CI of their own."""

import os

from support.world import required

TEST_APP = """\
import unittest
import app


class App(unittest.TestCase):
    def test_ok(self):
        self.assertEqual(app.OK, 1)
"""
NO_TODO = "! git grep -n TODO -- app.py"


def put_on_path(folder, *programs):
    """Let this test use programs of the machine, and no others beside them."""
    folder.mkdir(exist_ok=True)
    for program in programs:
        (folder / program).symlink_to(required(program))
    os.environ["PATH"] += f"{os.pathsep}{folder}"


def workflow(*commands):
    steps = "".join(f"      - run: {command}\n" for command in commands)
    return (
        f"on: [push, pull_request]\njobs:\n  ci:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    )


def python_project(lint=NO_TODO, commands=("make lint", "make test"), more_rules=""):
    return {
        ".gitignore": "__pycache__\n",
        "app.py": "OK = 1\n",
        "test_app.py": TEST_APP,
        "Makefile": f"test:\n\tpython3 -m unittest -q\nlint:\n\t{lint}\n{more_rules}",
        ".github/workflows/ci.yml": workflow(*commands),
    }
