"""`run` beside the time that its agents need, and its memory with many slots."""

from scratch import call, measure, report, repository, task_list, workspace

AGENT = "sh -c 'sleep 2; echo done > file$AGENT_QUEUE_TASK_ID'"

with workspace() as folder:
    six_in_a_row = f"for n in 1 2 3 4 5 6; do (cd {folder}; {AGENT}); done"
    ideal = measure(
        folder, "sh", "-c", f"for slot in 1 2 3 4 5 6 7 8; do {six_in_a_row} & done; wait"
    )[0]
    for tasks, slots in ((48, 8), (96, 32)):
        repo = repository(folder / f"app{slots}", {"tasks.md": task_list(tasks)}, check="true")
        seconds, memory = measure(
            repo, "agent-queue", "run", "tasks.md", "-j", slots, "--command", AGENT
        )
        assert call(repo, "git", "show", "origin/main:tasks.md").count("[x]") == tasks
        if slots == 8:
            figures = f"{seconds / ideal:.2f}x ({seconds:.1f} / {ideal:.1f} s)"
            report("48 two-second tasks on 8 slots / the agents alone", figures, "1.3")
        else:
            report("the runner's peak memory with 32 slots", f"{memory:.0f} MB", "150 MB")
