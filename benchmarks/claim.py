"""A whole-process `claim` beside an empty typer command, and how an import grows."""

import sys
from statistics import median

from scratch import call, measure, report, repository, task_list, workspace

ROUNDS = 31

MIXED = "".join(
    f"- [ ] Task {n} (files: src/{f'm{n}/a.py' if n % 2 else f'**/test_m{n}.py'})\n"
    for n in range(10_000)
)
LISTS = {
    "1,000 tasks": (task_list(1000), "1.4"),
    "10,000 tasks": (task_list(10_000), "1.8, 100 MB"),
    "10,000 globs": (task_list(10_000).replace(".py)", "/*.py)"), "2"),
    "10,000 mixed, from the end": (MIXED, ""),
}

with workspace() as folder:
    (folder / "empty.py").write_text(
        "import typer\napp = typer.Typer()\n@app.command()\ndef main(): pass\napp()\n"
    )
    imports = {}
    for number, (name, (tasks, goal)) in enumerate(LISTS.items()):
        repo = repository(folder / f"app{number}", {"tasks.md": tasks})
        imports[name] = measure(repo, "agent-queue", "add-file", "tasks.md")[0]
        if tasks is MIXED:  # the worst case: every task before them is looked at
            for task in range(10_000 - ROUNDS + 1, 10_001):
                call(repo, "agent-queue", "priority", task, "high")
        claim = ("agent-queue", "claim", "--agent", "a")
        pairs = [
            (measure(repo, sys.executable, folder / "empty.py"), measure(repo, *claim))
            for _ in range(ROUNDS)
        ]
        empty, claimed = (median(pair[side][0] for pair in pairs) for side in (0, 1))
        memory = max(pair[1][1] for pair in pairs)
        figures = f"{claimed / empty:.2f}x ({claimed * 1000:.0f} / {empty * 1000:.0f} ms), {memory:.0f} MB"
        report(f"claim / empty typer command, {name}", figures, goal)
    large, small = imports["10,000 tasks"], imports["1,000 tasks"]
    report(
        "import of 10,000 tasks / of 1,000",
        f"{large / small:.1f}x ({large:.2f} / {small:.2f} s)",
        "10",
    )
