"""The one way in which agents, `setup` and checks are started."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, NamedTuple

from agent_queue.core.callbacks import IsCancelled, never
from agent_queue.core.text import format_duration
from agent_queue.lanes import running
from agent_queue.lanes.line import Lanes, Turn
from agent_queue.service.confinement import sandboxed_command
from agent_queue.service.confinement.sandboxed_command import Confinement
from agent_queue.system import processes
from agent_queue.system.capped_log import LOG_LIMIT
from agent_queue.system.masked_log import MaskedLog
from agent_queue.system.processes import Ending

Write = Callable[[bytes], object]


class Command(NamedTuple):
    """Describes a program to run, and the limits that it runs under."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    timeout: float
    stdin: IO[bytes] | None = None
    spare_daemons: bool = False  # whether what it starts may outlive it
    job_record: Path | None = None  # by which a successor ends it, if we are killed
    confinement: Confinement | None = None
    secrets: Collection[str] = ()  # that its log must not show
    within: processes.Job | None = None  # a longer job, whose end also ends its daemons


def shell(
    text: str, cwd: Path, env: Mapping[str, str], timeout: float, job_record: Path | None = None
) -> Command:
    """Return a command that runs this script with `sh`, and may leave daemons running."""
    return Command(["sh", "-c", text], cwd, env, timeout, spare_daemons=True, job_record=job_record)


def launch(
    command: Command, log: Write, cancelled: IsCancelled = never, stdout: Write | None = None
) -> Ending:
    """Run the command to its end, in the sandbox if it has one.

    Its output goes to `log`, except that standard output goes to `stdout` if that is given.
    """
    if command.confinement:
        with sandboxed_command.opened(command.confinement) as sandbox:
            argv, env = sandbox.command(command.argv, command.env)
            wrapped = command._replace(argv=argv, env=env, confinement=None)
            return launch(wrapped, log, cancelled, stdout)

    return processes.run_logged(
        command.argv,
        command.cwd,
        command.env,
        log,
        command.timeout,
        record=command.job_record,
        stdin=command.stdin,
        stdout=stdout,
        should_stop=cancelled,
        spare_daemons=command.spare_daemons,
        within=command.within,
    )


def to_file(
    command: Command, log: Path, cancelled: IsCancelled = never, log_bytes: int = LOG_LIMIT
) -> Ending:
    """Run the command, and write its output to a log of bounded size with its secrets masked."""
    with closing(MaskedLog(log, command.secrets, log_bytes)) as output:
        ending = launch(command, output.write, cancelled)
        if ending.timed_out:
            output.write(f"\n[timed out after {format_duration(command.timeout)}]\n".encode())
    return ending


def in_turn(
    turn: Turn, command: Command, log: Path, cancelled: IsCancelled, log_bytes: int = LOG_LIMIT
) -> Ending:
    """Run the command during a turn in a lane that the caller already holds."""
    env = {**command.env, **turn.variables}
    own = command._replace(env=env, job_record=turn.job_record or command.job_record)
    return running.timed(turn, lambda: to_file(own, log, cancelled, log_bytes))


def in_lane(lane: str | None, command: Command, log: Path, cancelled: IsCancelled) -> Ending:
    """Wait for a turn in the lane, if one is named, and then run the command."""
    if not lane:
        return to_file(command, log, cancelled)
    with Lanes().turn(lane, command.argv[-1], cancelled) as turn:
        return in_turn(turn, command, log, cancelled)
