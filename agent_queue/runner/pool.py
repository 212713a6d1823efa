"""The run's loop: keep the slots busy until nothing is left that this run can do."""

import logging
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

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
CHORE_SECONDS = 1
CHORE_PAUSE_FACTOR = 20  # Slow chores take at most a twentieth of the loop's time.
CATCH_UP_SECONDS = 15
LOOK_SECONDS = 1.5
LOOK_FOR_BRIEFS_SECONDS = 15  # A brief names the files that the other agents have changed.


class Pool:
    """Claims tasks for the free slots of one run, and runs an attempt at each on a thread."""

    def __init__(
        self,
        project: Project,
        options: RunOptions,
        profiles: Profiles,
        size: int,
        budget: float | None,
        watch: bool,
        labels: Sequence[str],
    ) -> None:
        self.project = project
        self.options = options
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
        self._look_for_briefs_due = 0.0
        self._activity: dict[str, claims.Activity] = {}  # as last seen in the busy worktrees
        self._logged_pause: str | None = None

    def interrupt(self, at_once: bool) -> None:
        """Start no new work, and with `at_once` or a second call, end what is running too.

        It is safe to call from a signal handler.
        """
        self.aborted = at_once or self.stopping == "interrupted"
        self.stopping = "interrupted"
        if self.aborted:
            limits.is_ending = True

    def run(self, observe: Callable[[Queue], None]) -> None:
        """Work until nothing is left or the run is stopped. `observe` sees the queue each step."""
        with ExitStack() as held:
            self._set_up(held)
            while self._step(observe):
                self._news.wait(TICK_SECONDS)
                self._news.clear()
            if self.aborted:
                log.info("The run ends at once, on a signal, with %d attempts", len(self.running))
            else:
                log.info("The run ends: %s", self.stopping or "nothing is left that it can do")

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

    def _set_up(self, held: ExitStack) -> None:
        """Announce the run, clear up after killed ones, and take slots until `held` is closed."""
        self.name = liveness.announce(self.project, held)
        log.info(
            "Starting %s with %d slots and the profile %s, %s",
            self.name,
            self.size,
            self.profiles.default.name,
            self.profiles.why_default,
        )
        run_options.announce(self.project, self.name, self.options.flags, held)
        liveness.recover(self.project)
        self._ask_for_reviews()
        cleaning.gather(self.project)
        # No task may start on a pull request that has been merged since the last look.
        self._forge_watch.look()

        self.slots = slots.acquire(self.project, self.size, held)
        # One of these slots may have been freed by a kill just now.
        liveness.recover(self.project)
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

    def _ask_for_reviews(self) -> None:
        """Record in the queue the reviews that `--review` asks for. Only a person drops them."""
        reviews = self.options.flags.get("review")
        if reviews == ("none",) and is_person(self.project):
            transaction.decide(self.project, kept_flags.drop_reviews)
        elif reviews:
            transaction.decide(self.project, kept_flags.ask_for_reviews, reviews)

    def _listen(self, over: threading.Event) -> None:
        """Wake the run's loop whenever the queue changes, until `over` is set."""
        told = -1  # kept between waits, or a change during the pause would go untold
        while not over.wait(0.05):
            with suppress(QueueError, OSError):  # the loop meets the same fault, and reports it
                self.project.store.wait(told, 1)
                told = self.project.store.read().ledger.revision
                self._news.set()

    def _step(self, observe: Callable[[Queue], None]) -> bool:
        """Make one pass of the run's loop, and return whether the run goes on."""
        self._collect()
        self._do_chores()
        queue = self.project.store.read()

        failure = retry_policy.why_stop(queue, self.this_run)
        failure = failure or outages.why_stop(queue, *self.this_run)
        if failure:
            self._halt(failure)
        for task in retry_policy.waiting_for_green(queue, self.this_run):
            self._target_watch.ensure(pulls.builds_on(queue, self._route_for(task), task))
        if self.cost >= self.budget:
            self.stopping = self.stopping or f"the budget of ${self.budget:g} is spent"

        # An attempt that has lost its claim is stopped.
        tokens = {task.id: task.claim.token for task in queue.active() if task.claim}
        self._stop_attempts(
            lambda task: task.claim is None or tokens.get(task.id) != task.claim.token
        )
        if self.stopping:
            self._log_pause(self.stopping)
        else:
            self._fill_slots(queue)

        self._forge_watch.keep_up(queue, is_idle=not (self.running or queue.in_flight()))
        observe(queue)
        if self.aborted:
            return False
        return bool(self.running) or self._has_more(queue)

    def _log_pause(self, why: str) -> None:
        """Log why no new work starts, unless that has not changed since the last start."""
        if why != self._logged_pause:
            self._logged_pause = why
            log.info("No new work starts: %s", why)

    def _has_more(self, queue: Queue) -> bool:
        """Return whether a run with no attempt under way still has something to do or wait for."""
        if self.stopping:
            return any(task.claim and task.claim.runner == self.name for task in queue.active())
        if self.prover.is_busy or self.watch or queue.in_flight():
            return True
        if claims.reserved_for_now(queue) or self._ready(queue, self._is_for_us):
            return True
        if not self._forge_watch.is_settled(queue):
            return True
        return bool(orchestration.sync_changed_files(self.project))

    def _ready(self, queue: Queue, offered: Callable[[Queue, Task], object]) -> list[Task]:
        """Return the ready tasks that are assigned to nobody and that `offered` accepts."""

        def is_wanted(task: Task) -> bool:
            return not task.assigned_to and bool(offered(queue, task))

        return ranking.survey(queue, self.project.settings.shared_files, is_wanted).ready

    def _is_for_us(self, queue: Queue, task: Task) -> bool:
        """Return whether this run may take the task, now or after a pause."""
        is_given_up = retry_policy.resume_at(queue, task, self.this_run) == inf
        return not is_given_up and not self._would_overstep(task)

    def _would_overstep(self, task: Task) -> bool:
        """Return whether the task was begun with stricter flags than this run has, and say so."""
        if not task.begun_with:
            return False
        if not kept_flags.would_overstep(task, self.options.flags, self._destination):
            return False
        self.project.notify_once(
            f"Task {task.id} was begun with {task.begun_with}, so it is left alone. "
            "Give that again, or --land push."
        )
        return True

    def _profile_for(self, queue: Queue, task: Task) -> str | None:
        """Return the profile that would do the task now, or None if this run must not take it."""
        if retry_policy.resume_at(queue, task, self.this_run) > queue.now:
            return None
        if self._would_overstep(task):
            return None
        if any(attempt.task.id == task.id for attempt in self.running.values()):
            return None  # Its work is not saved yet.
        reviewers_name = self.profiles.for_role(reviewer.ROLE).name
        if task.work.finished_head and breakers.state(queue, reviewers_name) == "open":
            return None  # It waits only for its reviewer, who is paused.

        name = self.profiles.for_role(task.role).name
        if name in queue.ledger.breakers:
            profile = self.profiles.get(breakers.stand_in(queue, name))
        else:
            profile = self.profiles.get(name)
        return profile.name if profile else None

    def _fill_slots(self, queue: Queue) -> None:
        """Claim a task for each free slot, and start an attempt at it."""
        busy = {attempt.slot for attempt in self.running.values()}
        free = [slot for slot in self.slots if slot not in busy]
        if not free:
            return
        longest_lead = max(self.size, self.project.settings.batch)
        if run_claims.is_ahead_of_the_train(queue, self.name, longest_lead):
            self._log_pause("enough of this run's work already waits to land")
            return

        # Looking first, at a snapshot, keeps idle slots off the queue's lock.
        overdue = any(claims.is_overdue(task, queue.now) for task in queue.active())
        may_claim = overdue or claims.lapsed_assignments(queue)
        if not (may_claim or self._ready(queue, self._profile_for)):
            self._log_pause("no task is ready that this run's profiles may take now")
            return
        # A look costs two processes for each busy slot.
        is_for_briefs = time.monotonic() >= self._look_for_briefs_due
        if overdue or is_for_briefs or time.monotonic() >= self._look_due:
            self._activity = claim_task.look_at_worktrees(self.project, queue, is_for_briefs)
            if is_for_briefs:
                self._look_for_briefs_due = time.monotonic() + LOOK_FOR_BRIEFS_SECONDS
            self._look_due = time.monotonic() + LOOK_SECONDS

        for slot in free:
            name = f"{claims.SLOT_PREFIX}{slot.number}"
            if self.project.is_shared:
                name += f"@{self.project.host}"
            request = claim_task.new_request(self.project, name)._replace(
                runner=self.name, profile_for=self._profile_for, terms=dict(self.options.flags)
            )
            try:
                self._start(slot, claim_task.take(self.project, request, self._activity))
            except QueueError as error:
                if error.code not in claims.NOTHING_TO_CLAIM:
                    raise
                return

    def _start(self, slot: Slot, task: Task) -> None:
        """Start an attempt at a claimed task, on a thread of its own."""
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
        self._log_start(attempt)
        future = self._workers.submit(attempt.run)
        self.running[future] = attempt
        future.add_done_callback(lambda _: self._news.set())

    def _log_start(self, attempt: Attempt) -> None:
        """Log which profile an attempt uses, and why."""
        task = attempt.task
        name = attempt.profile.name
        usual = self.profiles.for_role(task.role).name
        if name != usual:
            why = f"the fallback of {usual}, whose breaker is not closed"
        elif name == task.role:
            why = "which its role names"
        else:
            why = "the run's default"
        log.info("Task %d starts in slot %d with %s, %s", task.id, attempt.slot.number, name, why)
        self._logged_pause = None

    def _route_for(self, task: Task) -> Route:
        """Return the task's route, which is confined if any of its agents was or will be."""
        profile = self.profiles.for_role(task.claim.profile if task.claim else task.role)
        is_confined = task.work.confined or agent.is_confined(self.project, profile)
        return replace(self.options.route_for(task), confined=is_confined)

    def _stop_attempts(self, should_stop: Callable[[Task], bool]) -> None:
        """Tell the attempts at the tasks that `should_stop` picks to stop, without waiting."""
        for attempt in self.running.values():
            attempt.must_stop |= should_stop(attempt.task)

    def _collect(self) -> None:
        """Count what the ended attempts have used, and stop the run if an agent is logged out."""
        for future in [future for future in self.running if future.done()]:
            attempt = self.running.pop(future)
            report = future.result()
            self.cost += report.usage.cost
            self.tokens += report.usage.tokens
            if isinstance(report.outcome, LoggedOut):
                profile = self.profiles.get(report.reviewer) or attempt.profile
                message = f"{profile.name} is {report.outcome.reason}"
                hint = f"{profile.preset.login}, then: agent-queue run"
                self._halt(QueueError("logged_out", message, hint))

    def _halt(self, failure: QueueError) -> None:
        """Start no new work, because of this failure. The first reason is the one that is kept."""
        self.failure = self.failure or failure
        self.stopping = self.stopping or failure.message

    def _do_chores(self) -> None:
        """Do what is due: renew leases, catch up with the remote, recover, and sync the lists."""
        began = time.monotonic()
        # Leases go by the wall clock, which goes on while a laptop sleeps.
        if time.time() >= self._renewal_due:
            self._renewal_due = time.time() + self.project.settings.lease / 3
            transaction.decide(self.project, run_claims.renew, self.name)
        if began >= self._catch_up_due:
            self._catch_up_due = inf  # on a thread, since a slow remote must not hold up our leases
            threading.Thread(target=self._catch_up).start()
        if began >= self._chores_due:
            liveness.note_life(self.project, self.name)
            liveness.recover(self.project)
            queue = self.project.store.read()
            transaction.settle(self.project, queue)
            detached_processes.help_other_clones(self.project)
            orchestration.sync_changed_files(self.project)
            took = time.monotonic() - began
            self._chores_due = began + max(CHORE_SECONDS, CHORE_PAUSE_FACTOR * took)

    def _catch_up(self) -> None:
        """Repair the user's checkout, exchange work with other machines, and set the next time."""
        with suppress(QueueError, OSError):  # the next time may fare better
            checkout.repair(self.project)
            work_exchange.catch_up(self.project)
        self._catch_up_due = time.monotonic() + CATCH_UP_SECONDS
