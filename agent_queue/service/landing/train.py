"""One round of the merge train: stack a batch, check it, and publish what is green."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agent_queue.core.checks.results import Result
from agent_queue.core.errors import QueueError, readable
from agent_queue.core.landing import requests, verdicts
from agent_queue.core.landing.batches import Search
from agent_queue.core.model import Landing, LandingStatus
from agent_queue.core.queue import Queue
from agent_queue.git.candidate import Builder, Conflict
from agent_queue.service import checkout, logs
from agent_queue.service.checks import checker, proofs
from agent_queue.service.checks.judge import Judge
from agent_queue.service.landing import candidates, cleanup, publisher
from agent_queue.service.project.context import Project
from agent_queue.service.shared import work_exchange
from agent_queue.service.tasklists import ticks
from agent_queue.system import error_log


class Train:
    def __init__(self, project: Project, batch: Sequence[Landing]) -> None:
        self.project = project
        self.batch = batch
        self.route = batch[0].route
        if not project.owns(batch[0].clone) and (remote := project.remote):  # clones name it as they like
            self.route = replace(self.route, remote=remote.name)
        self.began = project.store.read().now
        self.seconds: Counter[str] = Counter()
        self.results: dict[str, Result] = {}

    def run(self) -> None:
        try:
            self._set_status("queued", "checking")
            with self._timing("fetch"):
                base = self.project.repository.tip(self.route)
                elsewhere = (each for each in self.batch if not self.project.owns(each.clone))
                work_exchange.fetch(self.project, [each.ref for each in elsewhere if each.ref])
            with checker.opened(self.project, self.route, base) as opened:
                self.tree = opened.tree
                self.judge = Judge(opened) if self.route.check else None
                with self._timing("rebase"):
                    stack = self._stack(base)
                self._search(stack)
        except Exception as error:
            failure = error_log.caught(error, "a round of the merge train")
            for landing in self.batch:
                self._refuse(landing, failure)
        self._set_status("checking", "queued")

    @contextmanager
    def _timing(self, step: str) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.seconds[step] += round((time.monotonic() - began) * 1000)

    def _set_status(self, old: LandingStatus, new: LandingStatus) -> None:
        def decision(queue: Queue) -> None:
            ids = {landing.id for landing in self.batch}
            for landing in queue.open_landings():
                if landing.id in ids and landing.status == old:
                    queue.change_landing(landing.id, status=new)

        self.project.store.update(decision)

    def _stack(self, base: str) -> list[Landing]:
        queue = self.project.store.read()
        pushed = requests.pushed_as(queue)
        git = self.project.repository.git
        fresh = []
        for landing in self.batch:
            # This also settles a predecessor that was killed around its push.
            tries = requests.tries(pushed.get(landing.head, landing))
            if arrived := next((each for each in tries if git.contains(base, each[1])), None):
                self._record_landed([replace(landing, base=arrived[0] or None, commit=arrived[1])], base)
            elif self.project.clone != landing.clone and not git.commit_of(landing.head):
                message = f"The commits of {landing.branch} are not on the remote."
                self._refuse(landing, QueueError("work_missing", message, "run the same command again"))
            elif git.contains(base, landing.head):
                self._record_landed([replace(landing, base=None, commit=landing.head, ticked=())], base)
            else:
                fresh.append(landing)
        self._set_status("publishing", "checking")
        stack: list[Landing] = []
        self.tree.reset(base)
        builder = Builder(self.tree)
        for landing in fresh:
            tip = str(stack[-1].commit) if stack else base
            try:
                stack.append(candidates.build(self.project, queue, builder, tip, landing, stack))
            except Conflict as conflict:
                # It may conflict only with a branch that will be refused, so it is judged in a later round.
                if not stack:
                    self._close(landing, "conflict", files=tuple(map(readable, conflict.files[:100])), base=base)
            except Exception as error:
                self._refuse(landing, error_log.caught(error, f"stacking {landing.branch}"))
        return stack

    def _search(self, stack: list[Landing]) -> None:
        search = Search(len(stack))
        while prefix := search.next_prefix():
            passed = self._check(
                str(stack[search.green].base), str(stack[prefix - 1].commit), self._log(stack[prefix - 1])
            )
            if passed and not self._publish(stack[search.green : prefix]):
                return
            search = search.after(prefix, passed)
        if search.red:
            self._blame(stack[search.red - 1])

    def _blame(self, suspect: Landing) -> None:
        """The suspect fails on a base that is published. Is it flaky, is the target red, or is it at fault?"""
        assert self.judge is not None
        commit, base, log = str(suspect.commit), str(suspect.base), self._log(suspect)
        if self.results[commit] == "cannot_fail" and not self._check_could_fail(self.judge, base):
            self._refuse(suspect, proofs.cannot_fail(self.route))
            return
        # A green that is remembered may be from before the test database went away, so the target is asked again.
        check, clone = self.judge.failed_check, self.project.clone
        base_is_green = not verdicts.was_just_red(self.project.store.read(), base, check, clone)
        if base_is_green:
            with self._timing("check"):
                base_is_green = self.judge.target(base, check).result == "passed"
            self.project.store.update(lambda queue: verdicts.remember(queue, base, check, clone, base_is_green))
        # The rerun comes last, so that it also acquits a suspect that met an outage which is over.
        may_be_flaky = base_is_green and self.results[commit] in ("failed", "setup_failed")
        for _ in range(self.project.settings.reruns if may_be_flaky else 0):
            if self._check(base, commit, log):
                self._publish([replace(suspect, flaky=True)])
                return
        outcome = {"log": str(log), "tail": logs.tail(log), "target_red": not base_is_green, "base": base}
        log_host = None if self.project.owns(suspect.clone) else self.project.host
        proof = proofs.recall(self.project, self.judge.failed_check, base)
        hint = None if base_is_green else proofs.remedy_for_red_target(self.route, proof)
        self._close(suspect, "check_failed", log_host=log_host, hint=hint, **outcome)

    def _check_could_fail(self, judge: Judge, base: str) -> bool:
        """Before the suspect changed it."""
        known = judge.known_can_fail(base)
        if known is None and judge.target(base).result == "passed":
            known = judge.can_fail(base, base)
        return known == "yes"

    def _log(self, landing: Landing) -> Path:
        return logs.new_path(self.project, f"check-{landing.id}", landing.task)

    def _check(self, base: str, commit: str, log: Path) -> bool:
        if self.judge is None:
            return True
        with self._timing("check"):
            self.results[commit] = self.judge.candidate(base, commit, log)
        return self.results[commit] == "passed"

    def _publish(self, green: list[Landing]) -> bool:
        base, commit = str(green[0].base), str(green[-1].commit)
        if not self.project.store.update(lambda queue: requests.begin_publishing(queue, green)):
            return False
        with self._timing("push"):
            if self.tree.has_hook("pre-push"):  # it judges the files around it
                self.tree.reset(commit)
            landed = publisher.publish(self.project, self.route, base, commit, self.tree)
        if landed:
            self._record_landed(green, commit, checked=True)
            return True

        def restart(queue: Queue) -> None:
            for landing in green:
                requests.restart(queue, landing.id)

        self.project.store.update(restart)
        return False

    def _record_landed(self, landed: list[Landing], tip: str, checked: bool = False) -> None:
        """The record comes first, so that no trouble in the checkout can undo it. Callers wait for both."""

        def decision(queue: Queue) -> list[Landing]:
            if checked and self.route.check:
                verdicts.remember(queue, tip, self.route.check, self.project.clone, passed=True)
            closed = []
            for landing in (each for each in landed if requests.is_open(queue, each.id)):
                outcome: dict[str, Any] = {"commit": landing.commit, "base": landing.base}
                closed.append(requests.close(queue, landing.id, "merged", seconds=self._times(landing), **outcome))
                # A checkout gets these ticks with the commit. On disk they would be in its way.
                for task_id in landing.ticked:
                    ticks.mark_settled(queue, task_id)
            return closed

        with checkout.turn(self.project):
            checkout.note_due(self.project, self.route)
            closed = self.project.store.update(decision)
            behind = checkout.follow(self.project, self.route.target, tip)
            if behind:
                self.project.store.update(lambda queue: requests.add_note(queue, closed, self.project.clone, behind))
            elif not self.project.is_shared:  # we cannot speak for other checkouts
                ticks.repeat_in_edited_lists(
                    self.project, self.route.target, [each for one in landed for each in one.ticked]
                )
        ticks.tick_on_disk(self.project, target=self.route.target)
        for landing in closed:
            cleanup.delete_free_branch(self.project, landing)

    def _times(self, landing: Landing) -> dict[str, float]:
        steps = {step: milliseconds / 1000 for step, milliseconds in self.seconds.items()}
        return {"wait": round(max(0, self.began - landing.requested_at), 3)} | steps

    def _refuse(self, landing: Landing, error: QueueError) -> None:
        self._close(landing, "error", error=error.code, message=error.message, hint=error.hint)

    def _close(self, landing: Landing, status: LandingStatus, **outcome: Any) -> None:
        max_attempts = self.project.settings.max_attempts

        may_be_our_fault = status == "error" or outcome.get("target_red")

        def decision(queue: Queue) -> None:
            if not requests.is_open(queue, landing.id):
                return
            if not (may_be_our_fault and requests.pass_on(queue, landing.id, self.project.clone)):
                requests.close(queue, landing.id, status, max_attempts, seconds=self._times(landing), **outcome)

        self.project.store.update(decision)
