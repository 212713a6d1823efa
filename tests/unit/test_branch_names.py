import pytest

from agent_queue.core.branch_names import near_match

BRANCHES = ["main", "develop", "release/1.2", "night-1", "feature/login"]


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("Main", "main"),
        ("mian", "main"),
        ("maim", "main"),
        ("master", "main"),
        ("origin/main", "main"),
        ("refs/heads/main", "main"),
        ("development", "develop"),
        ("devlop", "develop"),
        ("release-1.2", "release/1.2"),
        ("release/1.3", None),
        ("night-2", None),
        ("agents", None),
        ("feature/billing", None),
    ],
)
def test_a_slip_is_told_from_a_new_name(name, meant):
    assert near_match(name, BRANCHES, "origin") == meant
