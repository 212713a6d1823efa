"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

TaskId = Annotated[int, Argument(metavar="ID")]
Agent = Annotated[
    str | None, Option(envvar="AGENT_QUEUE_AGENT", metavar="NAME", help="Who is calling.")
]
Token = Annotated[
    str | None, Option(help="The claim's token. Inside the task's worktree it is found for you.")
]
Result = Annotated[str | None, Option(help="What came of it, for the tasks that depend on it.")]
MergeWait = Annotated[
    str, Option(metavar="DUR", help="How long to wait for the outcome. The landing goes on.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would happen, and change nothing.")]
Check = Annotated[
    str | None, Option(metavar="CMD", help="The command that must pass before anything lands.")
]
Unit = Annotated[
    Literal["leaf", "top", "section"] | None, Option(help="What one task is. Guessed if not given.")
]
Order = Annotated[
    Literal["parallel", "sequential"] | None, Option(help="How tasks follow. Guessed if not given.")
]
With = Annotated[
    str | None,
    Option("--with", metavar="PROFILE", help="claude, codex, gemini, or one of your own."),
]
Command = Annotated[
    str | None, Option(metavar="CMD", help="Any command as the agent. It gets the brief on stdin.")
]
DataDir = Annotated[
    Path | None, Option(metavar="DIR", help="The lanes' folder, or set TASK_QUEUE_DATA_DIR.")
]
Capacities = Annotated[
    list[str] | None, Option(metavar="LANE=N", help="Let N commands run at once in a lane.")
]
Target = Annotated[
    str | None, Option(metavar="BRANCH", help="The branch that work lands on. A new one is made.")
]
ProjectName = Annotated[str | None, Option("--project", "-p", help="The queue's name.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON, also on a terminal.")]


def examples(*commands: str) -> str:
    """Return the end of a command's help. After \\b, lines are not wrapped."""
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)
