"""Random moves of workers, the merge worker, the operator and the task list, against what must always hold."""

from copy import deepcopy
from functools import partial

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from support.queues import claim, queue_of

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import progress, requests
from agent_queue.core.model.landing import (
    Candidate,
    CheckFailed,
    CheckLog,
    Conflicted,
    Errored,
    LandingRequest,
    Merged,
    Route,
    TargetRed,
)
from agent_queue.core.model.source import TaskFile
from agent_queue.core.model.status import ACTIVE, FINISHED, NeedsPerson
from agent_queue.core.scheduling import claims, orchestrator
from agent_queue.core.tasklists import sync
from agent_queue.core.tasks import completion, editing, failures, graph, inbox, lifecycle, undoing
from agent_queue.core.tasks.callers import Caller
from agent_queue.core.tasks.transitions import holding_goal
from agent_queue.taskfile import reader

ids = st.integers(1, 8)
agents = st.sampled_from("abc")
LOG = CheckLog("log", "tail")
OUTCOMES = [
    Merged("commit"),
    Conflicted("base", ("a.py",)),
    CheckFailed("base", LOG),
    TargetRed("base", LOG, "hint"),
    Errored("push_failed", "message", "hint"),
]


def merge(queue, task_id, caller):
    wanted = LandingRequest(
        f"b{task_id}", f"head{queue.ledger.last_landing}", Route("main"), task=task_id
    )
    return requests.request(queue, wanted, caller)


def fail(queue, task_id, caller):
    return failures.fail(queue, task_id, caller, "why")


ON_A_WORD = [
    completion.complete,
    lifecycle.release,
    lifecycle.requeue,
    claims.heartbeat,
    fail,
    merge,
]
STEERING = [
    lifecycle.cancel,
    partial(lifecycle.hide, caller=Caller()),
    lifecycle.hold,
    lifecycle.unhold,
    lifecycle.retry,
    undoing.reopen,
]


class Lifecycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.queue = queue_of({}, {"depends_on": (1,)}, {}, {"parent": 3})
        self.grants = []  # (task id, token), in order

    def attempt(self, decision, *args, **fields):
        """As a store does it: all of a decision, or nothing."""
        draft = deepcopy(self.queue)
        try:
            outcome = decision(draft, *args, **fields)
        except QueueError:
            return None
        self.queue = draft
        return outcome

    @rule(after=st.lists(ids, max_size=2), parent=st.none() | ids, tag=agents)
    def add(self, after, parent, tag):
        task = self.attempt(
            editing.add, title="t", depends_on=tuple(after), parent=parent, tags=(tag,)
        )
        assert not task or task.status == ("held" if holding_goal(self.queue, task) else "pending")

    @rule(task_id=ids, after=st.lists(ids, max_size=2))
    def edit_dependencies(self, task_id, after):
        self.attempt(editing.edit, task_id, depends_on=tuple(after))

    @rule(task_id=ids, parent=ids)
    def move_to_a_goal(self, task_id, parent):
        # A task that is given only finished children waits for more, or for a person to complete it.
        if task_id in self.queue.tasks and self.queue.get(task_id).status not in FINISHED:
            self.attempt(editing.edit, task_id, parent=parent)

    @rule(task_id=ids, other=ids, agent=st.none() | agents)
    def arrange(self, task_id, other, agent):
        self.attempt(editing.assign, task_id, agent)
        self.attempt(editing.set_priority, task_id, other)
        self.attempt(editing.reorder, task_id, other, None)

    @rule(
        boxes=st.lists(
            st.tuples(st.sampled_from("xyz"), st.sampled_from(" x-"), st.booleans()), max_size=3
        )
    )
    def edit_the_list(self, boxes):
        text = "".join(
            f"{'  ' * is_nested}- [{mark}] {title}\n" for title, mark, is_nested in boxes
        )
        options = TaskFile(unit="leaf")
        self.attempt(
            lambda queue: sync.sync(
                queue, "tasks.md", options, reader.read(text, "tasks.md", options)
            )
        )

    @rule(agent=agents)
    def claim(self, agent):
        before = self.queue
        if task := self.attempt(claim, agent):
            earlier = before.get(task.id)
            assert earlier.status == "pending" or (
                earlier.status == "in-progress" and earlier.claim.expires_at <= before.now
            )
            assert not graph.unmet(self.queue, task)
            assert not task.goal and task.assigned_to in (None, agent)
            self.grants.append((task.id, task.claim.token))

    @rule(pick=st.integers(0, 5), action=st.sampled_from(ON_A_WORD))
    def act_as_an_owner_past_or_present(self, pick, action):
        if not self.grants:
            return
        task_id, token = self.grants[-1 - pick % len(self.grants)]
        task = self.queue.get(task_id)
        self.attempt(action, task_id, Caller(token))
        owners = [each.token for each in (task.claim, task.completion) if each]
        is_retry = action is lifecycle.requeue and (task.status == "failed" or task.goal)
        assert token in owners or is_retry or self.queue.get(task_id) == task

    @rule(task_id=ids, action=st.sampled_from(ON_A_WORD))
    def act_as_the_operator(self, task_id, action):
        self.attempt(action, task_id, Caller())

    @rule(task_id=ids, action=st.sampled_from(STEERING))
    def steer(self, task_id, action):
        self.attempt(action, task_id)

    @rule(task_id=ids, kind=st.sampled_from(["answer", "approval"]))
    def ask(self, task_id, kind):
        self.attempt(inbox.wait_for_person, task_id, Caller(), NeedsPerson(kind, "why"))

    @rule(task_id=ids)
    def reply(self, task_id):
        self.attempt(inbox.reply, task_id, "because")

    @rule(task_id=ids, title=agents)
    def reword(self, task_id, title):
        self.attempt(editing.edit, task_id, title=title)

    @rule()
    def begin_a_push(self):
        for landing in self.queue.open_landings()[:1]:
            assert self.attempt(
                progress.begin_publishing, {landing.id: Candidate("base", "commit")}
            )

    @rule(outcome=st.sampled_from(OUTCOMES))
    def settle_a_landing(self, outcome):
        for landing in self.queue.open_landings()[:1]:
            assert self.attempt(progress.close, landing, outcome, 2), (
                "the merge worker can always record what happened"
            )
            task = self.queue.get(landing.request.task)
            assert task.status == "completed" or not isinstance(outcome, Merged)
            assert task.status != "completed" or isinstance(outcome, Merged)

    @rule(task_id=ids)
    def withdraw(self, task_id):
        self.attempt(requests.withdraw_branch, f"b{task_id}", "")

    @rule(seconds=st.sampled_from([1, 61, 700]))
    def let_time_pass(self, seconds):
        self.queue.now += seconds

    @rule()
    def orchestrate_twice(self):
        self.attempt(orchestrator.decide, 3)
        assert not self.attempt(orchestrator.decide, 3)

    @invariant()
    def no_task_is_lost(self):
        assert sorted(self.queue.tasks) == list(range(1, self.queue.ledger.last_task + 1))

    @invariant()
    def a_task_holds_only_what_is_valid_in_its_status(self):
        latest = dict(self.grants)
        for task in self.queue.tasks.values():
            assert task.claim is None or (
                task.status in ACTIVE and task.claim.token == latest[task.id]
            )
            assert task.claim or task.status != "in-progress"
            assert (task.hold is not None) == (task.status == "held")
            assert (task.completion is not None) == (task.status == "completed")

    @invariant()
    def nothing_under_a_held_goal_is_pending_unless_a_person_let_it_go(self):
        for task in self.queue.tasks.values():
            if task.status == "pending" and holding_goal(self.queue, task):
                assert any("hold" in each.overrides for each in graph.lineage(self.queue, task))

    @invariant()
    def exactly_the_merging_tasks_have_one_open_landing(self):
        merging = [task.id for task in self.queue.tasks.values() if task.status == "merging"]
        assert sorted(landing.request.task for landing in self.queue.open_landings()) == sorted(
            merging
        )

    @invariant()
    def nothing_waits_for_itself(self):
        assert not graph.untangle(graph.edges(self.queue))[1]

    @invariant()
    def a_goal_whose_children_are_done_is_not_left_waiting(self):
        for goal in self.queue.tasks.values():
            assert goal.status in FINISHED or not completion.is_fulfilled(
                self.queue.children(goal.id)
            )


TestLifecycle = Lifecycle.TestCase
# Failing examples are not shrunk, since that takes minutes.
TestLifecycle.settings = settings(
    max_examples=2 * settings().max_examples, stateful_step_count=50, phases=[Phase.generate]
)
