"""Telling of a run: its events as they happen, the `notify` command, and the closing report."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any

import msgspec

from agent_queue.core.callbacks import ignore
from agent_queue.core.checks.results import CANNOT_FAIL
from agent_queue.core.errors import QueueError
from agent_queue.core.landing import upkeep
from agent_queue.core.model.ledger import Event
from agent_queue.core.model.status import Excused, HeldForRevert
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.runs import kept_flags, retry_policy, run_claims
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph, needs
from agent_queue.core.tasks.inbox import NEEDS_YOU
from agent_queue.core.views import Json, checks, inbox
from agent_queue.core.views import pulls as pull_views
from agent_queue.core.views.tasks import event_view, task_view
from agent_queue.runner.pool import Pool
from agent_queue.service.processes import command_launcher
from agent_queue.service.project import routes, targets
from agent_queue.service.tasks import morning
from agent_queue.system import environment

NOTIFY_SECONDS = 30
MOST_FLAKES = 5  # in the closing account
_WORTH_NOTIFYING = ("failed", "breaker_opened", "target_red", NEEDS_YOU, "pull_request_opened")


class Reporter:
    """Follows the events of a run, calls the user's `notify` command, and sums up at the end."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.project = pool.project
        self._seen = self.project.store.read().ledger.last_event
        self._completed: dict[int, None] = {}  # the ids, in order
        routes.remember_left_out(self.project)
        self._flakes: list[str] = []
        self._notifier = ThreadPoolExecutor(1)

    def news(self, queue: Queue) -> list[Event]:
        """Return the events since the last call, note them for the report, and notify of some."""
        if queue.ledger.last_event <= self._seen:
            return []
        history = self.project.store.history(self._seen)
        events = [event for event in history if event.seq <= queue.ledger.last_event]
        for event in events:
            self._seen = event.seq
            task = queue.find(event.task) if event.task else None
            if event.kind == "completed" and task and not task.goal:
                self._completed[task.id] = None
            if event.kind == "flake":
                self._flakes.append(f"Flaky: {event.detail}. See: agent-queue report")
            if event.kind in _WORTH_NOTIFYING:
                about: Json = {"title": task.title if task else None}
                if task and task.needs:
                    about |= {"needs": task_view(task)["needs"], "hint": needs.next_command(task)}
                self._notifier.submit(self._notify, self._redacted(event_view(event) | about))
        return events

    def close(self) -> Json:
        """Return the run's closing report, once the `notify` command has been given it too."""
        pool = self.pool
        self._record_stop()
        routes.remember_left_out(self.project)
        queue = self.project.store.read()
        items = morning.inbox_items(self.project, queue)
        found = ranking.survey(queue, self.project.settings.shared_files)
        given_up = retry_policy.given_up(queue, pool.this_run)
        failed, left = _failed_and_left(queue, found, items)
        # What a person has reopened or reverted since is no longer done.
        completed = [task for task in map(queue.get, self._completed) if task.completion]
        done = [{"id": task.id, "title": task.title, "commit": task.commit} for task in completed]
        pull_requests = pull_views.open_view(queue)
        is_red = any(pull["red"] for pull in pull_requests)
        report: Json = {
            "project": self.project.name,
            "ok": not (failed or given_up or is_red or pool.failure or pool.aborted),
            "needs_you": [entry for entry in inbox.needs_you(items) if entry["id"]],
            "inbox": items,
            "pull_requests": pull_requests,
            "landed": [each for each in done if each["commit"]],
            "no_change": [each for each in done if not each["commit"]],
            "failed": failed,
            "left": left,
            "stopped": pool.stopping,
            "left_out": checks.left_out_view(routes.left_out(self.project)),
            "notes": self._notes(),
            "seconds": round(queue.now - pool.this_run.began, 1),
            "tokens": pool.tokens,
            "cost": round(pool.cost, 4),
        }
        if failure := pool.failure or retry_policy.why_stop(queue, pool.this_run, is_over=True):
            report |= failure.as_json()
        report = {key: self._redacted(value) for key, value in report.items()}
        self._notifier.submit(self._notify, {"event": "run_finished"} | report)
        self._notifier.shutdown()
        return report

    def _record_stop(self) -> None:
        """Leave for the inbox why the run ended early. A task's own fault is there already."""
        pool = self.pool
        stop = pool.failure
        if stop is None and pool.cost >= pool.budget and pool.stopping:
            stop = QueueError("budget_spent", pool.stopping, "agent-queue run --budget USD")
        if stop and stop.code != "run_stopped":
            redacted = stop.redacted(self.project.redact)
            self.project.store.update(lambda queue: run_claims.note_stop(queue, redacted))

    def _redacted(self, value: Any) -> Any:
        """Mask the secrets in a JSON value, whose reasons may quote a hook, a CLI or a worker."""
        if isinstance(value, str):
            return self.project.redact(value)
        if isinstance(value, dict):
            return {key: self._redacted(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._redacted(item) for item in value]
        return value

    def _notes(self) -> list[str]:
        """Return the closing warnings on the check, flakes, ticks and a target that is behind."""
        notes = [each.message for each in self.pool.prover.findings if each.code == CANNOT_FAIL]
        notes += self._flakes[:MOST_FLAKES]
        notes += filter(None, [upkeep.note_on_ticks(self.project.store.read())])
        with suppress(QueueError):
            notes += filter(None, [targets.note_if_behind(self.project)])
        return notes

    def _notify(self, message: Json) -> None:
        """Run the user's `notify` command, if there is one, with the message as JSON on stdin."""
        if not (command := self.project.settings.notify):
            return
        with TemporaryFile() as stdin:
            stdin.write(msgspec.json.encode({"project": self.project.name} | message) + b"\n")
            stdin.seek(0)
            env = environment.for_user_command(
                self.project.hidden_variables(), AGENT_QUEUE_ROOT=str(self.project.root)
            )
            notifier = command_launcher.Command(
                ["sh", "-c", command], self.project.root, env, NOTIFY_SECONDS, stdin
            )
            if command_launcher.launch(notifier, ignore).code:
                self.project.notify("The notify command failed.")


def _failed_and_left(
    queue: Queue, found: ranking.Survey, items: list[Json]
) -> tuple[list[Json], list[Json]]:
    """Return the failed tasks and those left undone, each with its reason and the next command."""
    failed: list[Json] = []
    left: list[Json] = []
    hints = {item["id"]: item["hint"] for item in items if item["kind"] in ("failed", "stuck")}
    for task in queue.tasks.values():
        entry: Json = {"id": task.id, "title": task.title, "why": task.reason}
        if task.status == "failed":
            entry["branch"] = task.work.branch
            entry["hint"] = hints[task.id]
            failed.append(entry)
        elif task.status == "held" and not (task.goal or task.needs):
            entry["why"] = f"held: {task.reason or 'by hand'}"
            # What is held for a revert goes on by itself once the reverted task has landed again.
            cause = task.hold.task if isinstance(task.hold, HeldForRevert) else task.id
            entry["hint"] = f"agent-queue unhold {cause}"
            left.append(entry)
        elif task.status == "pending" and not task.goal:
            entry["why"] = _why_pending(queue, task, found)
            entry["hint"] = hints.get(task.id) or _way_on(queue, task)
            left.append(entry)
    return failed, left


def _why_pending(queue: Queue, task: Task, found: ranking.Survey) -> str:
    """Return why the run left a task pending."""
    if blocked := ranking.why_blocked(queue, task, found):
        return blocked
    if task.assigned_to:
        return f"assigned to {task.assigned_to}"
    return task.reason or "not started"


def _way_on(queue: Queue, task: Task) -> str:
    """Return what the user can do next about a task that the run left pending."""
    if task.assigned_to:
        return f"agent-queue unassign {task.id}; agent-queue run"
    if isinstance(task.delay, Excused) and task.delay.hint:
        return f"agent-queue logs {task.id}; {task.delay.hint}; agent-queue run"
    if not graph.unmet(queue, task):
        return kept_flags.run_command(task)
    if any(other.awaits_merge for other in queue.tasks.values()):
        return "merge the pull requests; agent-queue run"
    return "agent-queue plan"
