import pytest

from agent_queue.core import posts
from agent_queue.core.forge import authorship, survival
from agent_queue.core.forge.authorship import Heading
from agent_queue.core.forge.facts import Look
from agent_queue.core.gate.findings import Edit
from agent_queue.core.model.landing import Route
from agent_queue.core.model.pull_request import PullRequest


@pytest.mark.parametrize(
    ("posted_draft", "shown", "wanted_draft", "expected"),
    [
        (True, ("Ours", True), False, ("New", False)),
        (True, ("WIP: Ours", True), False, ("New", False)),
        (False, ("Ours", False), True, ("New", True)),
        (False, ("Ours", True), False, ("New", True)),  # A person made it a draft.
        (None, ("Ours", True), False, ("New", True)),
        (True, ("Ours", False), True, ("New", False)),  # A person marked it as ready.
        (True, ("Theirs", True), False, ("Theirs", False)),
        (True, ("WIP: wait for legal", True), False, ("WIP: wait for legal", True)),
        (True, ("Don't merge yet", True), False, ("Don't merge yet", True)),
        (False, ("Theirs", False), True, ("Theirs", False)),
    ],
)
def test_the_heading(posted_draft, shown, wanted_draft, expected):
    pull = PullRequest(
        "b", "list", Route("main"), 0, posted_title="Ours", posted_draft=posted_draft
    )
    look = Look("open", "head", shown[1], "none", (), title=shown[0])
    assert authorship.heading(pull, look, Heading("New", wanted_draft)) == expected


def test_a_description_that_lost_a_mark_is_theirs():
    once = authorship.with_our_part(f"Mine {authorship.BEGIN} and more", "one")
    assert (
        authorship.with_our_part(once, "two")
        == f"Mine {authorship.BEGIN} and more\n\n{authorship.marked('two')}"
    )


@pytest.mark.parametrize(
    ("work", "merged", "rewritten", "is_out"),
    [
        ([("a", None, "x\ny")], {"a": None}, [], True),
        ([("a", "old", "old\nx")], {"a": "old\nof another task"}, [], True),
        ([("a", "old", None)], {"a": "old"}, ["a"], True),
        ([("a", None, "x\ny"), ("docs", "d", "d\ne")], {"a": None}, [], True),
        ([("a", None, "x\ny"), ("docs", "d", "d\ne")], {"docs": "d"}, [], False),
        ([("a", None, "x\ny")], {"a": None, "b": "  x\n  y"}, ["b"], False),
        ([("a", None, "x")], {"a": "better"}, ["a"], False),
        ([("a", None, "x")], {}, [], False),
        ([("a", "old\nx", "old")], {"a": "old\nx\nof the target"}, [], True),
        ([("a", "old\nx", "old")], {"a": "old\nof the target"}, [], False),
    ],
)
def test_whether_work_was_taken_out(work, merged, rewritten, is_out):
    assert survival.is_taken_out([Edit(*each) for each in work], merged, rewritten) == is_out


@pytest.mark.parametrize(("length", "has_our_part"), [(10, True), (40_000, True), (65_500, False)])
def test_our_part_makes_room_for_a_long_text_of_theirs(length, has_our_part):
    theirs = "t" * length
    whole = authorship.with_our_part(authorship.marked("old") + theirs, "o" * 59_000)
    assert len(whole) <= 65_536 and whole.endswith(theirs)
    assert ("ooo" in whole) == has_our_part


def test_a_post_full_of_mentions_still_fits():
    assert len(posts.harmless("@a " * 20_000)) <= 65_536


def test_a_quoted_mark_does_not_move_our_part():
    first = authorship.marked(f"It says {authorship.END} and {authorship.BEGIN}")
    after = authorship.with_our_part(f"Mine\n{first}\nMine too", "new")
    assert after == f"Mine\n{authorship.marked('new')}\nMine too"
