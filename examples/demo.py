"""Takes examples/tasks.md to main in a scratch repository. With --by-hand, workers call claim and done themselves."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
AGENT = [sys.executable, str(HERE / "scripted_agent.py")]
NEEDS_A_PERSON = 8


def show(repo, *argv):
    print(f"\n$ {shlex.join(argv)}", flush=True)
    if subprocess.run(argv, cwd=repo).returncode not in (0, NEEDS_A_PERSON):
        sys.exit(1)


def quietly(cwd, *argv, stdin="", **variables):
    return subprocess.run(
        argv, cwd=cwd, env=os.environ | variables, input=stdin, capture_output=True, text=True
    )


def make_repository(folder):
    repo = folder / "textkit"
    files = {
        "tasks.md": (HERE / "tasks.md").read_text(),
        "NOTES.md": "What textkit can do:\n",
        ".gitignore": "__pycache__/\n",
        "textkit/__init__.py": "",
        "tests/test_package.py": "import unittest\n\nimport textkit\n\n\nclass Test(unittest.TestCase):\n"
        "    def test_name(self):\n        self.assertEqual(textkit.__name__, 'textkit')\n",
    }
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    steps = (
        "git init -q -b main && git add . && git commit -qm 'Start textkit' && git clone -q --bare . ../origin.git"
        " && git remote add origin ../origin.git && git fetch -q origin"
    )
    subprocess.run(steps, shell=True, cwd=repo, check=True)
    return repo


def worker(repo, name):
    while (
        claimed := quietly(
            repo, "agent-queue", "claim", "--agent", name, "--worktree", "--wait", "1m"
        )
    ).stdout:
        if claimed.returncode:
            return
        task = json.loads(claimed.stdout)
        print(f"{name}: claimed {task['id']}, {task['title']}", flush=True)
        for attempt in "123":
            variables = {"AGENT_QUEUE_TASK_TITLE": task["title"], "AGENT_QUEUE_ATTEMPT": attempt}
            said = quietly(task["worktree"], *AGENT, stdin=claimed.stdout, **variables).stdout
            if attempt != "1":
                quietly(
                    task["worktree"],
                    "sh",
                    "-c",
                    "git add -A && git rebase --continue",
                    GIT_EDITOR="true",
                )
            outcome = json.loads(
                quietly(task["worktree"], "agent-queue", "done", "--result", said).stdout
            )
            print(f"{name}: done {task['id']}: {outcome.get('message', 'merged')}", flush=True)
            if outcome.get("status") in ("merged", "needs_answer", "needs_approval"):
                break
            if outcome.get("status") == "conflict":
                quietly(task["worktree"], *outcome["hint"].split(",")[0].split())


def work(repo):
    if "--by-hand" in sys.argv:
        quietly(repo, "agent-queue", "add-file", "tasks.md")
        show(repo, "agent-queue", "plan")
        with ThreadPoolExecutor() as pool:
            list(pool.map(worker, [repo] * 3, ["script-1", "script-2", "script-3"]))
    else:
        show(repo, "agent-queue", "run", "tasks.md", "-j", "3", "--command", shlex.join(AGENT))


with tempfile.TemporaryDirectory(prefix="agent-queue-demo-", ignore_cleanup_errors=True) as scratch:
    folder = Path(scratch)
    for variable in [
        variable for variable in os.environ if variable.startswith(("AGENT_QUEUE_", "GIT_"))
    ]:
        del os.environ[variable]
    (folder / "gitconfig").write_text(
        "[user]\nname = Demo\nemail = demo@example.com\n[core]\npager = cat\n"
    )
    os.environ.update(
        AGENT_QUEUE_HOME=str(folder / "queues"),
        GIT_CONFIG_GLOBAL=str(folder / "gitconfig"),
        DEMO_FOLDER=scratch,
        PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    )
    print(
        "The three agents here are scripts, not models. They will meet a conflict and a failing check."
    )
    print("One will ask a question, and one will try to cheat.")
    repo = make_repository(folder)
    show(repo, "agent-queue", "init")
    work(repo)
    show(repo, "agent-queue", "inbox")
    show(repo, "agent-queue", "reply", "5", "Keep five characters.")
    show(repo, "agent-queue", "reply", "6", "Leave that test on.")
    work(repo)
    show(repo, "agent-queue", "report")
    show(repo, "cat", "tasks.md")
    show(repo, "agent-queue", "log")
    show(repo, "git", "log", "--oneline", "origin/main")
    sys.exit("[ ]" in (repo / "tasks.md").read_text())
