"""`report` and `inbox` beside `list`, with more and more landed tasks: report.py [TASKS...]"""

import sys
from statistics import median

from scratch import call, measure, report, repository, task_list, workspace

from agent_queue.core.model.evidence import Evidence
from agent_queue.core.model.landing import GateRecord, Size
from agent_queue.core.model.task import Completion
from agent_queue.core.tasks import completion
from agent_queue.service.project import locate

ROUNDS = 11
RESULT = (
    "COMMIT: Add it\n"
    + "It adds `parse_it`, which reads a value as people write it. " * 6
    + "\nDONE"
)


def land_all(queue):
    """Record each task as a landing would. No report reads the commits, so they need not exist."""
    for task in list(queue.tasks.values()):
        size = Size(2, 40, 3, (*task.files, f"tests/test_{task.id}.py"))
        evidence = Evidence("of", proving=(f"tests/test_{task.id}.py::test_it",))
        queue.change(task.id, gate=GateRecord(evidence=evidence, size=size, judged_by="agent"))
        completion.finish(
            queue, task.id, "run/1", RESULT, Completion(queue.now, commit=f"{task.id:040}")
        )
        queue.change(task.id, source=None)  # Its tick is not due.


with workspace() as folder:
    for count in [int(size) for size in sys.argv[1:] or (20, 2000, 10_000)]:
        repo = repository(folder / str(count), {"tasks.md": task_list(count)}, check="true")
        call(repo, "agent-queue", "add-file", "tasks.md")
        locate.open_project(at=repo).store.update(land_all)
        assert f"{count} done" in call(repo, "agent-queue", "report")

        commands = ("list", "report", "inbox")
        rounds = [
            [measure(repo, "agent-queue", each)[0] for each in commands] for _ in range(ROUNDS)
        ]
        listing, *others = map(median, zip(*rounds, strict=True))
        for name, seconds in zip(commands[1:], others, strict=True):
            figures = f"{seconds / listing:.2f}x ({seconds * 1000:.0f} / {listing * 1000:.0f} ms)"
            report(f"{name} / list, {count:,} landed tasks", figures, "2")
