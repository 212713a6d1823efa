import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.queues import claim, queue_of

from agent_queue.core.scheduling import ranking
from agent_queue.core.scheduling.file_overlap import FileIndex, overlaps
from agent_queue.core.tasks import completion
from agent_queue.core.tasks.callers import Caller


@pytest.mark.parametrize(
    ("one", "other", "clash"),
    [
        ({"files": ["src/a.py"]}, {"files": ["./src/a.py"]}, True),
        ({"files": ["src/"]}, {"title": "Mend `src/deep/a.py`."}, True),
        ({"description": "in src/a.py:12"}, {"files": ["src/*.py"]}, True),
        ({"files": ["src/**/*.py"]}, {"files": ["src/api/*"]}, True),
        ({"files": ["src/a.py"]}, {"files": ["src/ab.py", "docs/*.md"]}, False),
        ({"title": "Node.js and/or Deno"}, {"title": "Node.js and/or Bun"}, False),
        ({"files": ["CHANGELOG.md"]}, {"files": ["CHANGELOG.md"]}, False),
    ],
)
def test_which_tasks_share_a_file(one, other, clash):
    for queue in (queue_of(one, other), queue_of(other, one)):
        assert len(ranking.survey(queue, ["CHANGELOG.md"]).ready) == 2 - clash


def test_tasks_that_share_a_file_go_in_queue_order():
    queue = queue_of(
        {"files": ["a"]}, {"files": ["a", "b"]}, {"files": ["b"], "priority_level": 9}, {}
    )
    assert [claim(queue).id, claim(queue).id] == [1, 4]
    completion.complete(queue, 1, Caller())
    assert claim(queue).id == 2


def test_what_a_worktree_really_changed_counts_and_is_named(repo):
    repo.plan("- [ ] one\n- [ ] two (files: README)\n")
    repo.claim().write({"README": "edited"})
    repo.aq("claim", "--agent", "a2", code=4)
    assert repo.aq("status")["waiting_for_files"] == [{"id": 2, "file": "README", "task": 1}]
    assert "waits for README" in repo.aq("plan").out


PATHS = st.lists(
    st.sampled_from(
        ["a", "ab", "a.py", "b.py", "*", "*.py", "a*", "?", "**", "v1.2", "b", "xa.py"]
    ),
    min_size=1,
    max_size=3,
).map("/".join)


@settings(max_examples=500)
@given(st.lists(PATHS, max_size=6), PATHS)
def test_the_index_finds_what_a_scan_would(taken, wanted):
    index = FileIndex([])
    for task_id, path in enumerate(taken, 1):
        index.add(task_id, [path])
        holders = {
            number for number, other in enumerate(taken[:task_id], 1) if overlaps(wanted, other)
        }
        found = index.clash([wanted])
        assert found[1] in holders if found else not holders
