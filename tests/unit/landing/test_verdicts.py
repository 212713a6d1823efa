"""What the check last said of the target, and for how long that holds."""

import pytest
from support.queues import landing_request, put_landing, queue_of

from agent_queue.core.landing import verdicts
from agent_queue.core.model.landing import CheckLog, Conflicted, Merged, TargetRed

RED = TargetRed("base", CheckLog("log", "the end"), "fix main")


@pytest.mark.parametrize(
    ("asked", "seconds", "expected"),
    [
        (("commit", "check", "ant"), 0, True),
        (("commit", "check", "ant"), verdicts.RED_VERDICT_SECONDS, False),
        (("commit", "check", "bee"), 0, False),
        (("commit", "another check", "ant"), 0, False),
        (("another commit", "check", "ant"), 0, False),
    ],
)
def test_a_red_verdict_holds_briefly_and_only_where_it_was_given(asked, seconds, expected):
    queue = queue_of()
    verdicts.remember(queue, "commit", "check", "ant", False)
    queue.now += seconds
    assert verdicts.was_just_red(queue, *asked) == expected


@pytest.mark.parametrize(("passes", "green"), [((False, True), "commit"), ((True, False), None)])
def test_the_latest_verdict_counts(passes, green):
    queue = queue_of()
    for passed in passes:
        verdicts.remember(queue, "commit", "check", "ant", passed)
    assert verdicts.latest_commit_if_green(queue, "check", "ant") == green
    assert verdicts.was_just_red(queue, "commit", "check", "ant") == (green is None)


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([], None),
        ([Merged("commit"), RED], (landing_request().route, RED)),
        ([RED, Conflicted("base", ())], (landing_request().route, RED)),
        ([RED, Merged("commit")], None),
    ],
)
def test_a_target_is_red_until_something_lands(results, expected):
    queue = queue_of()
    for result in results:
        queue.now += 1
        put_landing(queue, landing_request(), result)
    assert verdicts.red_target(queue) == expected
