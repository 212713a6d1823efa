"""A task completes only when all of its work is on the target."""

import pytest
from support.queues import claim, put_task, queue_of, runner_claim

from agent_queue.core.errors import QueueError
from agent_queue.core.model.task import Work
from agent_queue.core.tasks.landed_before_complete import (
    BranchFacts,
    Head,
    branches_to_examine,
    require_landed,
)

TASK = queue_of({}).get(1)
LANDED = Head("commit", has_changes=False)
LANDED_AND_REWRITTEN = Head("commit", has_changes=True)
EMPTY = Head(None, has_changes=False)
UNLANDED = Head(None, has_changes=True)


@pytest.mark.parametrize(
    ("heads", "last_merged_as", "commit"),
    [
        pytest.param([], None, None, id="no work"),
        pytest.param([EMPTY], None, None, id="nothing that the target lacks"),
        pytest.param([LANDED], None, "commit", id="landed"),
        pytest.param([LANDED_AND_REWRITTEN], None, "commit", id="landed, then changed by others"),
        pytest.param([EMPTY, LANDED], "older", "commit", id="landed twice"),
        pytest.param([], "older", "older", id="landed, and the branch is gone"),
    ],
)
def test_landed_work_completes_with_its_commit(heads, last_merged_as, commit):
    assert require_landed(TASK, BranchFacts("work", heads, last_merged_as=last_merged_as)) == commit


@pytest.mark.parametrize("heads", [[UNLANDED], [LANDED, UNLANDED], [UNLANDED, LANDED]])
def test_one_unlanded_head_refuses_it_whatever_else_has_landed(heads):
    with pytest.raises(QueueError) as refusal:
        require_landed(TASK, BranchFacts("work", heads, last_merged_as="older"))
    assert (refusal.value.code, refusal.value.hint) == ("not_landed", "agent-merge work")


@pytest.mark.parametrize("heads", [[], [LANDED], [UNLANDED]])
def test_uncommitted_files_refuse_it_and_are_named(heads):
    with pytest.raises(QueueError, match=r"a\.py in /worktree") as refusal:
        require_landed(TASK, BranchFacts("work", heads, "/worktree", ["a.py"]))
    assert (refusal.value.code, refusal.value.hint) == ("not_landed", "agent-queue done 1")


@pytest.mark.parametrize(
    ("exists", "callers", "examined"),
    [
        (True, "mine", ["named"]),
        (True, None, ["named"]),
        (False, None, ["named"]),
        (False, "mine", ["mine", "named"]),
    ],
)
def test_a_mistyped_branch_does_not_hide_the_callers_work(exists, callers, examined):
    assert branches_to_examine(TASK, "named", exists, callers) == examined


@pytest.mark.parametrize(
    ("owner", "work", "callers", "examined"),
    [
        (None, Work(), None, []),
        (None, Work(), "mine", ["mine"]),
        (None, Work("recorded", "/worktree"), "mine", ["recorded"]),
        (claim, Work("recorded"), "mine", ["recorded"]),
        (claim, Work("recorded", "/worktree"), None, ["recorded"]),
        (claim, Work("recorded", "/worktree"), "mine", ["mine"]),
        (runner_claim, Work("recorded", "/worktree"), "mine", ["recorded"]),
    ],
)
def test_the_recorded_branch_counts_unless_a_worker_has_left_it(owner, work, callers, examined):
    queue = queue_of({})
    if owner:
        owner(queue)
    assert branches_to_examine(put_task(queue, 1, work=work), None, False, callers) == examined
