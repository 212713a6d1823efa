"""Which red jobs and which reviews go to an agent. See docs/pull-requests.md."""

import pytest

from agent_queue.core.forge import repairs
from agent_queue.core.forge.facts import FailedJob, Remark, Review

FAILED = FailedJob("test", "", "it broke")
HUNG = FailedJob("test", "", "waiting", is_cancelled=True)
STOPPED = HUNG._replace(name="other")


@pytest.mark.parametrize(
    ("jobs", "on_target", "own"),
    [
        pytest.param([FAILED], [], [FAILED], id="failed"),
        pytest.param([FAILED], [FAILED], [], id="fails on the target too"),
        pytest.param([FAILED], [HUNG], [FAILED], id="only cancelled on the target"),
        pytest.param([HUNG], [], [HUNG], id="ran out of time"),
        pytest.param([HUNG], [HUNG], [], id="hangs on the target too"),
        pytest.param([HUNG._replace(log="")], [], [], id="never began"),
        pytest.param([FAILED, STOPPED], [], [FAILED], id="stopped by a failure"),
        pytest.param([FAILED, STOPPED], [FAILED], [], id="stopped by the target's failure"),
    ],
)
def test_only_a_pull_request_s_own_failures_go_to_an_agent(jobs, on_target, own):
    assert repairs.own_failures(jobs, on_target) == own


@pytest.mark.parametrize(
    ("text", "remark", "asks"),
    [
        ("LGTM", "", False),
        ("Looks good to me, thanks! 🎉 :shipit:", "nice", False),
        ("", "", False),
        ("LGTM, but rename it", "", True),
        ("LGTM", "Say more", True),
        ("Not good", "", True),
        ("ok?", "", True),
        ("请改名", "", True),
    ],
)
def test_a_comment_goes_to_an_agent_unless_it_is_mere_praise(text, remark, asks):
    review = Review("me", text, (Remark("a", 1, remark),), is_comment=True)
    assert repairs.asks_for_something(review) == asks
    assert repairs.asks_for_something(review._replace(is_comment=False))
