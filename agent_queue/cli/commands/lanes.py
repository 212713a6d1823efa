"""The commands of `tq`."""

import shlex
import shutil
import signal
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from agent_queue.cli import tables
from agent_queue.cli.commands.options import AsJson, Capacities, DataDir, examples
from agent_queue.cli.session import Session
from agent_queue.core.callbacks import ignore
from agent_queue.core.errors import usage
from agent_queue.core.parse import parse_duration
from agent_queue.core.views import Json
from agent_queue.lanes import running
from agent_queue.lanes.line import Lanes, parse_capacities

app = Typer()

# The exit codes of `timeout` and of shells.
TIMED_OUT = 124
CANNOT_RUN = 126
NOT_FOUND = 127
SIGNALLED = 128  # plus the signal's number


@app.command(
    epilog=examples("tq -q build -t 30m make -j8"),
    context_settings={"allow_interspersed_args": False},
)
def run(
    context: Context,
    command: Annotated[list[str], Argument(metavar="CMD...")],
    queue: Annotated[
        str, Option("--queue", "-q", metavar="LANE", help="The lane to wait in.")
    ] = "global",
    timeout: Annotated[
        str, Option("--timeout", "-t", metavar="DUR", help="The limit on running time.")
    ] = "1200",
    folder: Annotated[
        Path | None, Option("--dir", "-C", metavar="DIR", help="Where to run it.")
    ] = None,
    data_dir: DataDir = None,
    queue_capacity: Capacities = None,
) -> int:
    """Wait for a turn, then run the command.

    Its output and exit code pass through; 124 is a time-out.
    """
    session = Session.of(context)
    seconds = parse_duration(timeout)
    lanes = Lanes(data_dir, parse_capacities(queue_capacity))
    if folder and not folder.is_dir():
        raise usage(f"{folder} is not a folder.", "tq --help")

    is_shell_text = len(command) == 1 and " " in command[0] and not shutil.which(command[0])
    if is_shell_text:
        label = command[0]
        argv = ["sh", "-c", *command]
    else:
        label = shlex.join(command)
        argv = command

    # These handlers are for the wait. A running command gets the signals itself.
    for number in (signal.SIGTERM, signal.SIGINT):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(SIGNALLED + received))
    waiting = session.notify if sys.stderr.isatty() else ignore
    with lanes.turn(queue, label, waiting=waiting) as turn:
        try:
            ending = running.in_the_open(argv, folder, seconds, turn)
        except (FileNotFoundError, PermissionError) as error:
            session.notify(f"tq: {command[0]}: {error.strerror}")
            return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN

    if ending.timed_out:
        session.notify(f"tq: timed out after {seconds:g}s")
        return TIMED_OUT
    if ending.code < 0:  # A signal ended it.
        return SIGNALLED - ending.code
    return ending.code


@app.command("list", epilog=examples("tq list --json"))
def list_(
    context: Context,
    data_dir: DataDir = None,
    queue_capacity: Capacities = None,
    as_json: AsJson = False,
) -> None:
    """Show what is running and waiting."""

    session = Session.of(context, as_json=as_json)

    def text(listing: Json) -> str | None:
        keys = ("id", "queue_name", "status", "pid", "command")
        rows = ([ticket[key] for key in keys] for ticket in listing["tasks"])
        tables.table(("ID", "LANE", "STATUS", "PID", "COMMAND"), rows)
        return None if listing["tasks"] else "The lanes are empty."

    session.is_report = True
    session.answer(Lanes(data_dir).listing(), text)


@app.command(epilog=examples("tq logs -n 50"))
def logs(
    context: Context,
    count: Annotated[int, Option("-n", min=1, help="How many.")] = 20,
    data_dir: DataDir = None,
    queue_capacity: Capacities = None,
    as_json: AsJson = False,
) -> None:
    """Show the latest events."""

    session = Session.of(context, as_json=as_json)

    def text(found: Json) -> None:
        keys = ("timestamp", "task_id", "queue_name", "event", "exit_code", "command")
        rows = ([entry.get(key) for key in keys] for entry in found["entries"])
        tables.table(("UTC", "ID", "LANE", "EVENT", "EXIT", "COMMAND"), rows)

    session.is_report = True
    session.answer({"entries": Lanes(data_dir).events.latest(count)}, text)


@app.command(epilog=examples("tq clear"))
def clear(
    context: Context,
    data_dir: DataDir = None,
    queue_capacity: Capacities = None,
    as_json: AsJson = False,
) -> None:
    """Cancel everything that is waiting. Running commands are left to finish."""
    session = Session.of(context, as_json=as_json)
    session.answer(Lanes(data_dir).clear())
