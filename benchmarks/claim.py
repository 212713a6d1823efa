"""A whole-process `claim` beside an empty typer command, and how an import grows."""

import sys
from statistics import median

from scratch import measure, report, repository, task_list, workspace

ROUNDS = 31

with workspace() as folder:
    (folder / "empty.py").write_text("import typer\napp = typer.Typer()\n@app.command()\ndef main(): pass\napp()\n")
    imports = {}
    for size, goal, ending in ((1000, "1.4", ".py"), (10_000, "2", "/*.py"), (10_000, "1.8, 100 MB", ".py")):
        tasks = task_list(size).replace(".py)", f"{ending})")
        repo = repository(folder / f"app{size}-{len(ending)}", {"tasks.md": tasks})
        imports[size] = measure(repo, "agent-queue", "add-file", "tasks.md")[0]
        claim = ("agent-queue", "claim", "--agent", "a")
        pairs = [(measure(repo, sys.executable, folder / "empty.py"), measure(repo, *claim)) for _ in range(ROUNDS)]
        empty, claimed = (median(pair[side][0] for pair in pairs) for side in (0, 1))
        memory = max(pair[1][1] for pair in pairs)
        figures = f"{claimed / empty:.2f}x ({claimed * 1000:.0f} / {empty * 1000:.0f} ms), {memory:.0f} MB"
        report(f"claim / empty typer command, {size:,} tasks{' with globs' if '*' in ending else ''}", figures, goal)
    figures = f"{imports[10_000] / imports[1000]:.1f}x ({imports[10_000]:.2f} / {imports[1000]:.2f} s)"
    report("import of 10,000 tasks / of 1,000", figures, "10")
