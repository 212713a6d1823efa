"""The time and size of a brief, with 50 agents at work and 1,000 landed tasks among 10,000."""

import os
import time
from statistics import median

from scratch import call, report, repository, task_list, workspace

from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Account, Completion, Work
from agent_queue.core.runs import neighbours
from agent_queue.core.scheduling import claims
from agent_queue.runner import brief
from agent_queue.runner.profiles import Profiles
from agent_queue.service.project import locate, routes

LANDED, AGENTS, ROUNDS = 1000, 50, 21


def crowd(queue):
    """Change a snapshot only, so that no landed task leaves for the archive. That is the worst case."""
    for number in range(1, LANDED + 1):
        task = queue.get(number)
        work = Work(files=task.files, account=Account(notes=(f"Use helper{number} for this.",)))
        done = Completion(number, commit=f"{number:040}")
        queue.put(replace(task, status="completed", completion=done, work=work, moved_at=number))
    for number in range(AGENTS):
        claims.claim(queue, claims.ClaimRequest(f"agent{number}", f"token{number}", 60))


with workspace() as folder:
    repo = repository(folder / "app", {"tasks.md": f"No new dependencies.\n\n{task_list(10_000)}"})
    call(repo, "agent-queue", "add-file", "tasks.md")
    os.chdir(repo)
    project = locate.open_project()
    queue = project.store.read()
    crowd(queue)
    profile = Profiles(project, command="true").default
    route = routes.for_task(project, queue.get(5000))

    seconds = []
    for task_id in range(5000, 5000 + ROUNDS):
        began = time.perf_counter()
        brief.write(project, queue, queue.get(task_id), route, profile)
        seconds.append(time.perf_counter() - began)
    added = sum(
        len(f"{name}{text}".encode())
        for name, text in neighbours.sections(queue, queue.get(5000), {}).items()
    )

    report("a brief, median", f"{median(seconds) * 1000:.0f} ms", "50 ms")
    report("a run's first brief, which parses the list", f"{seconds[0] * 1000:.0f} ms")
    report("its part on other tasks", f"{added:,} bytes", "about 4 KB")
