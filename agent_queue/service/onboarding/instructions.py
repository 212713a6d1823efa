"""What a worker needs to know, in as few words as will do."""

INSTRUCTIONS = """\
You are one of several agents working through a shared task queue. Repeat:

1. agent-queue claim --agent YOUR_NAME --worktree --wait 90s
   It prints the task as JSON. cd to its "worktree" (or "folder", if given) \
and edit only there. Heed its "context" and "notes".
2. Do the task, and run `agent-queue check`. \
Do not tick the task file, push, or switch branch.
3. agent-queue done --result "what you changed and why"
   It commits, checks, merges, ticks the box and removes the worktree.

Exit codes:
0 it worked: go on
3 nothing is left for you: stop
4 not yet: run the same command again (a queued merge goes on without you)
5 conflict: run the git rebase in "hint", resolve it, then done again
6 the check failed: read "tail", fix it, then done again
7 the task is no longer yours: leave it, and claim again
8 it waits for a person: leave it, and claim again
1 or 2: read "message", and follow "hint"

Editing your worktree keeps your claim alive. Inside it, you need no token.
Later tasks should know something: add a line "NOTE: text" to the result
Nothing to change: agent-queue done --result "NO CHANGE: why"
A person must decide: agent-queue ask ID "question"
Cannot be done, or only in part: agent-queue ask ID "why" --blocked
Never leave a stub, or weaken a test or the check, to get it to pass.
Give it back: agent-queue release ID
More work found: agent-queue add "title" "details" --depends-on ID
"""
