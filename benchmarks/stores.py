"""Claimers at once on 10,000 tasks: PostgreSQL beside the JSON file. Both sync each claim to the same disk."""

import json
import multiprocessing
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scratch import call, report, repository, task_list, workspace

from agent_queue.service.project.locate import open_project
from agent_queue.service.tasks import claim_task

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.postgres import Postgres

CLAIMERS = 64


def stay_and_claim(repo, name, start, results):
    """As `run`, `mcp` and `serve` do."""
    project = open_project(at=repo)
    project.store.read()
    start.wait()
    results.put(
        [claim_task.claim(project, claim_task.new_request(project, name))["id"] for _ in range(10)]
    )


def lasting_processes(repo):
    start, results = multiprocessing.Barrier(CLAIMERS + 1), multiprocessing.Queue()
    for number in range(CLAIMERS):
        multiprocessing.Process(
            target=stay_and_claim, args=(repo, f"a{number}", start, results)
        ).start()
    start.wait()
    began = time.perf_counter()
    return [task for _ in range(CLAIMERS) for task in results.get()], time.perf_counter() - began


def commands(repo):
    def claim(number):
        return json.loads(call(repo, "agent-queue", "claim", "--agent", f"a{number % CLAIMERS}"))[
            "id"
        ]

    began = time.perf_counter()
    with ThreadPoolExecutor(CLAIMERS) as pool:
        return list(pool.map(claim, range(4 * CLAIMERS))), time.perf_counter() - began


def rate(repo, tasks, claimers):
    call(repository(repo, {"tasks.md": task_list(tasks)}), "agent-queue", "add-file", "tasks.md")
    claimed, seconds = claimers(repo)
    assert len(set(claimed)) == len(claimed)
    return len(claimed) / seconds


def main():
    server = Postgres(durable=True)
    try:
        for tasks, claimers in (
            (10_000, lasting_processes),
            (10_000, commands),
            (1000, lasting_processes),
        ):
            with workspace() as folder:
                in_file = rate(folder / "file", tasks, claimers)
                os.environ["AGENT_QUEUE_STORE"] = server.new_database()
                in_database = rate(folder / "database", tasks, claimers)
            figures = f"{in_database / in_file:.2f}x ({in_database:.1f} / {in_file:.1f} a second)"
            report(
                f"{CLAIMERS} {claimers.__name__.replace('_', ' ')}, {tasks:,} tasks: PostgreSQL / JSON",
                figures,
                "1",
            )
    finally:
        server.remove()


if __name__ == "__main__":
    main()
