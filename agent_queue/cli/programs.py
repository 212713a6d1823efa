"""The entry points. Only the module of the command that runs is imported, to keep claims quick."""

from agent_queue.cli.application import Program

AGENT_QUEUE = Program(
    "agent-queue",
    "Take a task list to a tested main branch, with many coding agents at once.\n\n"
    "Add --help to a command for its options, or --verbose to see what it decides and why.",
    [
        "agent-queue run tasks.md -j 8",
        "agent-queue report",
        "agent-queue claim --agent a1 --worktree",
        "agent-queue done",
    ],
    {
        "run": ("run",),
        "project": (
            "init",
            "add-file",
            "add-issues",
            "doctor",
            "clean",
            "prime",
            "export",
            "import",
        ),
        "work": ("claim", "done", "complete", "ask", "yield", "fail", "release", "heartbeat"),
        "check": ("check",),
        "manage": (
            "add",
            "edit",
            "cancel",
            "retry",
            "assign",
            "unassign",
            "priority",
            "hold",
            "unhold",
            "reorder",
        ),
        "morning": ("inbox", "reply", "approve", "diff", "report", "reopen", "revert"),
        "reports": ("status", "list", "show", "plan", "log", "logs"),
        "goals": ("decompose", "relay"),
        "breaker": ("breaker",),
        "serve": ("serve",),
        "mcp": ("mcp", "setup"),
    },
    groups={
        "Start here": ("run", "status", "report", "inbox", "serve", "doctor"),
        "Settle what needs you": ("reply", "diff", "approve", "retry", "reopen", "revert"),
        "Look closer": ("list", "show", "plan", "log", "logs"),
        "Add tasks": ("add-file", "add-issues", "add", "decompose", "relay"),
        "Steer tasks": (
            "edit",
            "priority",
            "reorder",
            "hold",
            "unhold",
            "assign",
            "unassign",
            "cancel",
        ),
        "For an agent that you start yourself": (
            "prime",
            "claim",
            "check",
            "heartbeat",
            "done",
            "complete",
            "ask",
            "release",
            "yield",
            "fail",
        ),
        "Set up and maintain": ("init", "setup", "mcp", "breaker", "clean", "export", "import"),
    },
)
AGENT_MERGE = Program(
    "agent-merge",
    "Land branches on the target one after another, behind the check. "
    "Without a command, it merges.",
    ["agent-merge", "agent-merge my-branch --delete-branch", "agent-merge status"],
    {"merge": ("merge", "status", "cancel", "approve")},
    default="merge",
)
AGENT_ORCHESTRATE = Program("agent-orchestrate", "", [], {"orchestrate": ("orchestrate",)})
TQ = Program(
    "tq",
    "Run expensive commands one at a time, machine-wide. "
    "Without a command of its own, it runs yours.",
    [
        "tq make test",
        "tq -q android -t 30m ./gradlew build",
        "tq --queue-capacity build=2 -q build make",
        "tq list",
    ],
    {"lanes": ("run", "list", "logs", "clear")},
    default="run",
    leading=("--data-dir", "--queue-capacity"),
    has_queue=False,
)


def agent_queue() -> None:
    AGENT_QUEUE.main()


def agent_merge() -> None:
    AGENT_MERGE.main()


def agent_orchestrate() -> None:
    AGENT_ORCHESTRATE.main()


def tq() -> None:
    TQ.main()
