"""What the sandbox adds to the start of a command, and to the start of a run."""

import os
import time
from statistics import median

from scratch import call, report, repository, workspace

from agent_queue.core.callbacks import ignore
from agent_queue.git.marker import Marker
from agent_queue.git.worktree import Worktree
from agent_queue.sandbox import self_test
from agent_queue.service.confinement import confining
from agent_queue.service.processes import command_launcher
from agent_queue.service.project.locate import open_project

ROUNDS = 31


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def start(project, tree, is_confined):
    terms = confining.prepare(project, tree, is_confined)
    command = command_launcher.Command(["true"], tree.path, os.environ, 60, confinement=terms)
    assert command_launcher.launch(command, ignore).succeeded


with workspace() as folder:
    repo = repository(folder / "app", {"README": ""}, check="true")
    call(repo, "agent-queue", "init")
    project = open_project(at=repo)
    tree = Worktree(
        project.repository.ensure_worktree(project.worktrees.path("slot-1"), "HEAD", Marker("app"))
    )
    pairs = [
        [seconds(lambda on=on: start(project, tree, on)) for on in (True, False)]
        for _ in range(ROUNDS)
    ]
    confined, plain = map(median, zip(*pairs, strict=True))
    report(
        "a command", f"+{confined - plain:.3f} s ({confined:.3f} / {plain:.3f})", "at most +0.2 s"
    )
    report(
        "the self-test, once in a process",
        f"{median(seconds(self_test.fault) for _ in range(ROUNDS)):.3f} s",
    )
