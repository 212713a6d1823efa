from copy import deepcopy

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from support.queues import claim, queue_of

from agent_queue.core.errors import QueueError
from agent_queue.core.landing import requests
from agent_queue.core.model import ACTIVE, Landing, Route
from agent_queue.core.scheduling import orchestrator
from agent_queue.core.tasks import editing, lifecycle
from agent_queue.core.tasks.lifecycle import Caller

ids = st.integers(1, 6)
agents = st.sampled_from("abc")


class Lifecycle(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.queue = queue_of({}, {"depends_on": (1,)}, {})
        self.created = 3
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
        self.created += bool(self.attempt(editing.add, title="t", depends_on=after, parent=parent, tags=[tag]))

    @rule(agent=agents)
    def claim(self, agent):
        before = self.queue
        if task := self.attempt(claim, agent):
            earlier = before.get(task.id).claim
            assert earlier is None or (earlier.expires_at <= before.now and before.get(task.id).status != "merging")
            assert all(self.queue.get(other).status == "completed" for other in task.depends_on)
            assert not task.goal and task.assigned_to in (None, agent)
            self.grants.append((task.id, task.claim.token))

    @rule(pick=st.integers(0, 5), action=st.sampled_from(["complete", "release", "fail", "merge"]))
    def act_as_an_owner_past_or_present(self, pick, action):
        if not self.grants:
            return
        task_id, token = self.grants[-1 - pick % len(self.grants)]
        task, caller = self.queue.get(task_id), Caller(token)
        if action == "merge":
            outcome = self.attempt(requests.request, Landing(f"b{task_id}", token, Route("main"), task=task_id), caller)
            outcome = outcome and outcome.open
        else:
            outcome = self.attempt(getattr(lifecycle, action), task_id, caller, "why")
        assert not outcome or token in (task.claim and task.claim.token, task.last_token)

    @rule(status=st.sampled_from(["merged", "conflict", "check_failed", "error"]))
    def settle_a_landing(self, status):
        for landing in self.queue.open_landings()[:1]:
            assert self.queue.get(landing.task).claim.token == landing.token
            self.attempt(requests.close, landing.id, status, 2)

    @rule(task_id=ids, action=st.sampled_from([lifecycle.cancel, lifecycle.hold, lifecycle.unhold, lifecycle.retry]))
    def steer(self, task_id, action):
        self.attempt(action, task_id)

    @rule(seconds=st.sampled_from([1, 61, 700]))
    def let_time_pass(self, seconds):
        self.queue.now += seconds

    @rule()
    def orchestrate_twice(self):
        self.attempt(orchestrator.advise, 3)
        assert not self.attempt(orchestrator.advise, 3)

    @invariant()
    def no_task_is_lost_and_only_active_ones_have_an_owner(self):
        assert sorted(self.queue.tasks) == list(range(1, self.created + 1))
        latest = dict(self.grants)
        for task in self.queue.tasks.values():
            assert (task.claim is not None) == (task.status in ACTIVE)
            assert task.claim is None or task.claim.token == latest[task.id]


TestLifecycle = Lifecycle.TestCase
TestLifecycle.settings = settings(max_examples=100, stateful_step_count=40)
