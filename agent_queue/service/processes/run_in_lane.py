"""Commands that agents hand us to run in a lane, with their output kept in logs."""

import re
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from agent_queue.core.callbacks import IsCancelled, Notify
from agent_queue.core.errors import usage
from agent_queue.core.text import printable
from agent_queue.lanes.line import Lanes
from agent_queue.service.processes import command_launcher
from agent_queue.system import environment, files

MAX_TAIL_BYTES = 8000


class LaneTasks(NamedTuple):
    """Runs agents' commands in lanes, within limits on their time and their logs."""

    lanes: Lanes
    kept_logs: int
    tail_lines: int
    longest_run: float

    def run(
        self,
        command: str,
        cwd: str,
        lane: str,
        timeout: float,
        variables: str,
        hidden: Collection[str],
        cancelled: IsCancelled,
        waiting: Notify,
    ) -> str:
        """Run a shell command when its turn comes, and return a short report for the agent."""
        folder = Path(cwd).expanduser()
        timeout = min(timeout, self.longest_run)
        if not command.strip() or timeout <= 0 or not folder.is_dir():
            message = "Give a command, a working_directory that exists, and a timeout above 0."
            raise usage(message, "call it again")
        env = environment.for_user_command(hidden) | _parse_variables(variables)
        script = command_launcher.shell(command, folder, env, timeout)

        with self.lanes.turn(lane, command, cancelled, waiting) as turn:
            waiting("Running.")
            logs = files.private_folder(self.lanes.folder / "output")
            files.keep_newest(logs, "*.log", self.kept_logs - 1)
            log = logs / f"task-{turn.id or time.time_ns()}.log"
            began = time.monotonic()
            ending = command_launcher.in_turn(turn, script, log, cancelled, self.lanes.log_bytes)

        facts = f"exit={ending.code} {time.monotonic() - began:.1f}s output={log}"
        if ending.succeeded:
            return f"SUCCESS {facts}"
        heading = f"FAILED {facts}"
        if ending.timed_out:
            heading = f"TIMEOUT killed after {timeout:g}s output={log}"
        return "\n".join([heading, *self._last_lines(log)])

    def _last_lines(self, log: Path) -> list[str]:
        if not log.exists():
            return []
        lines = printable(files.read_tail(log, MAX_TAIL_BYTES)).splitlines()
        return lines[-self.tail_lines :]

    def clear_logs(self) -> int:
        """Delete the logs of the commands that have ended, and return how many there were."""
        in_use = {f"task-{task['id']}.log" for task in self.lanes.listing()["tasks"]}
        logs = [path for path in self.lanes.folder.glob("output/*.log") if path.name not in in_use]
        for path in logs:
            path.unlink(missing_ok=True)
        return len(logs)


def _parse_variables(text: str) -> dict[str, str]:
    """Parse "K=v,K2=v2" into variables. A comma that no NAME= follows is part of the value."""
    entries = [entry.strip() for entry in re.split(r",(?=\s*\w+=)", text) if entry.strip()]
    if not all(re.match(r"\w+=", entry) for entry in entries):
        raise usage('env_vars reads "K=v,K2=v2".', "call it again")
    return dict(entry.split("=", 1) for entry in entries)
