import pytest

from agent_queue.core.text import format_usage


@pytest.mark.parametrize(
    ("tokens", "cost", "shown"),
    [
        (0, 0, ""),
        (1200, 0, "1,200 tokens"),
        (9, 0.001, "9 tokens, under $0.01"),
        (9, 1.5, "9 tokens, $1.50"),
    ],
)
def test_work_is_never_shown_as_free(tokens, cost, shown):
    assert format_usage(tokens, cost) == shown
