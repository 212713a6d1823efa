"""The run's loop: keep the slots busy until nothing is left that this run can do."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from math import inf

from agent_queue.core import breakers
from agent_queue.core.errors import QueueError
from agent_queue.core.forge import pulls
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.runs import kept_flags, outages, retry_policy, run_claims
from agent_queue.core.runs.outcomes import LoggedOut, Report
from agent_queue.core.scheduling import claims, ranking
from agent_queue.runner import agent, liveness, reviewer, slots
from agent_queue.runner.attempt import Attempt
from agent_queue.runner.forge_watch import ForgeWatch
from agent_queue.runner.options import RunOptions
from agent_queue.runner.profiles import Profiles
from agent_queue.runner.prover import Prover
from agent_queue.runner.slots import Slot
from agent_queue.runner.target_watch import TargetWatch
from agent_queue.service import transaction
from agent_queue.service.processes import build_daemons, detached_processes
from agent_queue.service.project import run_options
from agent_queue.service.project.context import Project
from agent_queue.service.project.person import is_person
from agent_queue.service.shared import work_exchange
from agent_queue.service.tasklists import ticks
from agent_queue.service.tasks import claim_task, orchestration
from agent_queue.service.worktrees import checkout, cleaning, landed_branches
from agent_queue.system.time_limits import limits

TICK_SECONDS = 0.5
CHORE_SECONDS = 1
CATCH_UP_SECONDS = 15
LOOK_SECONDS = 1.5


class Pool:
    def __init__(
        self,
        project: Project,
        terms: RunOptions,
        profiles: Profiles,
        size: int,
        budget: float | None,
        watch: bool,
        labels: Sequence[str],
    ) -> None:
        self.project = project
        self.terms = terms
        self.profiles = profiles
        self.size = size
        self.budget = inf if budget is None else budget
        self.watch = watch
        self.this_run = retry_policy.Run(project.store.read().now, project.clone)
        self.running: dict[Future[Report], Attempt] = {}
        self.cost = 0.0
        self.tokens = 0
        self.stopping: str | None = None  # why no new work starts
        self.failure: QueueError | None = None
        self.aborted = False
        self._has_started = False
        self._destination = project.destination
        self.prover = Prover(project)
        self._target_watch = TargetWatch(project)
        self._forge_watch = ForgeWatch(project, labels)
        self._news = threading.Event()
        self._chores_due = self._renewal_due = self._catch_up_due = self._look_due = 0.0
        self._seen: dict[str, claims.Activity] = {}

    def interrupt(self, at_once: bool) -> None:
        """Safe to call from a signal handler."""
        self.aborted = at_once or self.stopping == "interrupted"
        self.stopping = "interrupted"
        if self.aborted:
            limits.is_ending = True

    def run(self, observe: Callable[[Queue], None]) -> None:
        with ExitStack() as held:
            self.name = liveness.announce(self.project, held)
            run_options.announce(self.project, self.name, self.terms.flags, held)
            liveness.recover(self.project)
            self._ask_for_reviews()
            cleaning.gather(self.project)
            self._forge_watch.look()  # so that no task starts on a pull request that has been merged since
            self.slots = slots.acquire(self.project, self.size, held)
            liveness.recover(
                self.project
            )  # one of these slots may have been freed by a kill just now
            for slot in self.slots:
                slot.open()
                held.callback(slot.close)
            held.callback(self.prover.close)
            held.callback(self._target_watch.close)
            self._workers = held.enter_context(ThreadPoolExecutor(self.size))
            held.callback(self._stop_attempts, lambda _: True)
            over = threading.Event()
            held.callback(over.set)
            threading.Thread(target=self._listen, args=(over,), daemon=True).start()
            while self._step(observe):
                self._news.wait(TICK_SECONDS)
                self._news.clear()
        self._collect()
        build_daemons.end_if_idle(self.project)
        if not self.aborted:
            if self.stopping:
                self._forge_watch.look()
            checkout.repair(self.project)
            ticks.make_up_missed(self.project)
            landed_branches.delete(self.project)
            work_exchange.catch_up(self.project)
        observe(self.project.store.read())

    def _ask_for_reviews(self) -> None:
        reviews = self.terms.flags.get("review")
        if reviews == ("none",) and is_person(self.project):
            transaction.decide(self.project, kept_flags.drop_reviews)
        elif reviews:
            transaction.decide(self.project, kept_flags.ask_for_reviews, reviews)

    def _listen(self, over: threading.Event) -> None:
        told = -1  # kept between waits, or a change during the pause would go untold
        while not over.wait(0.05):
            with suppress(QueueError, OSError):  # the loop meets the same fault, and reports it
                self.project.store.wait(told, 1)
                told = self.project.store.read().ledger.revision
                self._news.set()

    def _step(self, observe: Callable[[Queue], None]) -> bool:
        self._collect()
        self._do_chores()
        queue = self.project.store.read()
        if failure := retry_policy.why_stop(queue, self.this_run) or outages.why_stop(
            queue, *self.this_run
        ):
            self._halt(failure)
        for task in retry_policy.waiting_for_green(queue, self.this_run):
            self._target_watch.ensure(pulls.builds_on(queue, self._route_for(task), task))
        if self.cost >= self.budget:
            self.stopping = self.stopping or f"the budget of ${self.budget:g} is spent"
        claims_now = {task.id: task.claim.token for task in queue.active() if task.claim}
        self._stop_attempts(
            lambda task: task.claim is None or claims_now.get(task.id) != task.claim.token
        )
        if not self.stopping:
            self._fill_slots(queue)
        self._forge_watch.keep_up(queue, is_idle=not (self.running or queue.active()))
        observe(queue)
        return not self.aborted and bool(self.running or self._has_more(queue))

    def _has_more(self, queue: Queue) -> bool:
        if self.stopping:
            return any(task.claim and task.claim.runner == self.name for task in queue.active())
        if self.prover.is_busy:
            return True
        if (
            self.watch
            or queue.active()
            or claims.reserved_for_now(queue)
            or self._ready(queue, self._is_for_us)
        ):
            return True
        if not self._forge_watch.is_settled(queue):
            return True
        return bool(orchestration.sync_changed_files(self.project))

    def _ready(self, queue: Queue, offered: Callable[[Queue, Task], object]) -> list[Task]:
        shared_files = self.project.settings.shared_files
        return ranking.survey(
            queue, shared_files, lambda task: not task.assigned_to and bool(offered(queue, task))
        ).ready

    def _is_for_us(self, queue: Queue, task: Task) -> bool:
        return retry_policy.resume_at(
            queue, task, self.this_run
        ) < inf and not self._would_overstep(task)

    def _would_overstep(self, task: Task) -> bool:
        if not task.begun_with or not kept_flags.would_overstep(
            task, self.terms.flags, self._destination
        ):
            return False
        self.project.notify_once(
            f"Task {task.id} was begun with {task.begun_with}, so it is left alone. Give that again, or --land push."
        )
        return True

    def _profile_for(self, queue: Queue, task: Task) -> str | None:
        if retry_policy.resume_at(queue, task, self.this_run) > queue.now or self._would_overstep(
            task
        ):
            return None
        if any(
            attempt.task.id == task.id for attempt in self.running.values()
        ):  # its work is not saved yet
            return None
        if (
            task.work.finished_head
            and breakers.state(queue, self.profiles.for_role(reviewer.ROLE).name) == "open"
        ):
            return None
        name = self.profiles.for_role(task.role).name
        profile = self.profiles.get(
            breakers.stand_in(queue, name) if name in queue.ledger.breakers else name
        )
        return profile.name if profile else None

    def _fill_slots(self, queue: Queue) -> None:
        busy = {attempt.slot for attempt in self.running.values()}
        free = [slot for slot in self.slots if slot not in busy]
        if not free or run_claims.is_ahead_of_the_train(
            queue, self.name, max(self.size, self.project.settings.batch)
        ):
            return
        # Looking first, at a snapshot, keeps idle slots off the queue's lock.
        overdue = any(claims.is_overdue(task, queue.now) for task in queue.active())
        if not (
            overdue or claims.lapsed_assignments(queue) or self._ready(queue, self._profile_for)
        ):
            return
        if (
            overdue or time.monotonic() >= self._look_due
        ):  # it costs two processes for each busy slot
            self._seen = claim_task.look_at_worktrees(self.project, queue)
            self._look_due = time.monotonic() + LOOK_SECONDS
        for slot in free:
            name = f"{claims.SLOT_PREFIX}{slot.number}" + (
                f"@{self.project.host}" if self.project.is_shared else ""
            )
            request = claim_task.new_request(self.project, name)._replace(
                runner=self.name, profile_for=self._profile_for, terms=dict(self.terms.flags)
            )
            try:
                self._start(slot, claim_task.take(self.project, request, self._seen))
            except QueueError as error:
                if error.code not in claims.NOTHING_TO_CLAIM:
                    raise
                return

    def _start(self, slot: Slot, task: Task) -> None:
        if not self._has_started:
            self._has_started = True
            self.project.store.update(
                lambda queue: run_claims.note_start(queue, self.this_run.began)
            )
        route = self._route_for(task)
        self.prover.ensure(route)
        job_record = liveness.job_record(self.project, self.name, slot.number)
        left = self.budget - self.cost if self.budget < inf else None
        attempt = Attempt(self.project, slot, task, route, self.profiles, job_record, left)
        future = self._workers.submit(attempt.run)
        self.running[future] = attempt
        future.add_done_callback(lambda _: self._news.set())

    def _route_for(self, task: Task) -> Route:
        profile = self.profiles.for_role(task.claim.profile if task.claim else task.role)
        is_confined = task.work.confined or agent.is_confined(self.project, profile)
        return replace(self.terms.route_for(task), confined=is_confined)

    def _stop_attempts(self, should_stop: Callable[[Task], bool]) -> None:
        for attempt in self.running.values():
            attempt.must_stop |= should_stop(attempt.task)

    def _collect(self) -> None:
        for future in [future for future in self.running if future.done()]:
            author, (outcome, usage, *_, troubled) = (
                self.running.pop(future).profile,
                future.result(),
            )
            profile = self.profiles.get(troubled) or author
            self.cost += usage.cost
            self.tokens += usage.tokens
            if isinstance(outcome, LoggedOut):
                hint = f"{profile.preset.login}, then: agent-queue run"
                self._halt(QueueError("logged_out", f"{profile.name} is {outcome.reason}", hint))

    def _halt(self, failure: QueueError) -> None:
        self.failure = self.failure or failure
        self.stopping = self.stopping or failure.message

    def _do_chores(self) -> None:
        began = time.monotonic()
        if (
            time.time() >= self._renewal_due
        ):  # by the wall clock, which goes on while a laptop sleeps
            self._renewal_due = time.time() + self.project.settings.lease / 3
            transaction.decide(self.project, run_claims.renew, self.name)
        if began >= self._catch_up_due:
            self._catch_up_due = inf  # on a thread, since a slow remote must not hold up our leases
            threading.Thread(target=self._catch_up).start()
        if began >= self._chores_due:
            liveness.recover(self.project)
            queue = self.project.store.read()
            transaction.settle(self.project, queue)
            detached_processes.help_other_clones(self.project)
            orchestration.sync_changed_files(self.project)
            self._chores_due = began + max(CHORE_SECONDS, 20 * (time.monotonic() - began))

    def _catch_up(self) -> None:
        with suppress(QueueError, OSError):  # the next time may fare better
            checkout.repair(self.project)
            work_exchange.catch_up(self.project)
        self._catch_up_due = time.monotonic() + CATCH_UP_SECONDS
