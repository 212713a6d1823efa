"""Lists that were pasted, typed a little differently, or exported by another tool."""

import json

import pytest

from agent_queue.core.errors import QueueError
from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import marks, reader


def read(text):
    return reader.read(text, "", TaskFile())


def titles(text):
    return [item.title for item in read(text).items]


def reported(text):
    return sorted(line for line, _ in read(text).skipped)


def ticked(text, index):
    result, found = marks.tick(text, "", TaskFile(), [read(text).items[index].anchor])
    assert found == [True]
    return result


WORK = "## Cart\n- [ ] 1.1 Store\n- [ ] 1.2 Show\n- [ ] 1.3 Empty\n- [ ] 1.4 Pay\n"


@pytest.mark.parametrize(
    ("aside", "lines"),
    [
        ("## Legend\n- [ ] Open\n- [x] Finished\n- [-] Under way\n", [2, 3, 4]),
        ("**Status key:**\n\n- [ ] = not started\n- [x] Done: it is merged\n", [3, 4]),
        ("- [ ] Not started\n- [~] In progress\n", [1, 2]),
        ("## Legend\n- [ ] Open\n- [->] Begun\n\n- [x] Done & live\n", [2, 3, 5]),
        ("## Legend\n- [x] in C\n- [~] a skeleton\n- [ ] in assembly\n", [2, 3, 4]),
        ("## Current status\n- [ ] Not started\n- [ ] In progress\n- [x] Verified\n", [2, 3, 4]),
        ("## Progress\n- [ ] Finish the cart\n", [2]),
        ("## Task summary\n- [ ] Cart (0/4)\n", [2]),
    ],
)
def test_a_key_and_a_summary_are_reported_and_not_run(aside, lines):
    assert titles(aside + WORK) == titles(WORK)
    assert reported(aside + WORK) == lines


@pytest.mark.parametrize(
    "text",
    [
        "## Legend\n- [ ] Open it on a click\n- [ ] Colour it\n",
        "## Progress\n- [ ] Store\n- [ ] Show\n## Notes\n- [ ] Ask\n",
        "## Menu\n- [ ] Draw\n- [ ] Close\n## Progress\n- [ ] Save the game\n",
        "## API key\n- [ ] Store it\n- [~] Rotate it\n- [x] Mask it\n",
        "- [ ] TODO: store\n- [ ] TODO: show\n",
        "---\nkind: agent-queue\n---\n- [ ] Open\n- [ ] Done\n",
    ],
)
def test_work_under_such_words_is_still_work(text):
    assert len(titles(text)) == text.count("- [")


@pytest.mark.parametrize(
    ("box", "done"),
    [
        ("☐ ", "☑ "),
        ("•\t☐\u00a0", "•\t☑\u00a0"),
        ("- ☐", "- ☑"),
        ("• [ ] ", "• [x] "),
        ("–\u2009[\u00a0] ", "–\u2009[x] "),
        ("- ［\u3000］", "- ［x］"),
        ("-[ ] ", "-[x] "),
        ("- [] ", "- [x] "),
    ],
)
def test_a_pasted_box_is_read_and_ticked_in_its_own_style(box, done):
    text = f"To do:\n{box}Store\n{box}Show\n"
    after = ticked(text, 1)
    assert after == f"To do:\n{box}Store\n{done}Show\n"
    assert [item.state for item in read(after).items] == ["open", "done"]
    assert [item.state for item in read(marks.without_ticks(text, after)).items] == ["open"] * 2


@pytest.mark.parametrize(
    "box",
    ["- ( )", r"- \[ \]", "- ⬜", "a. [ ]", "- **[ ]**", "- [ ][P]", "[~]", "o\t☐", "- [     ]"],
)
def test_what_only_looks_like_a_box_is_reported(box):
    assert reported(f"- [ ] Store\n\n{box} Show\n") == [3]


@pytest.mark.parametrize(
    "words",
    [
        "(depends on: login)",
        "(after login)",
        "（after：login）",
        "( after : login )",
        "[blocked by `login`]",
        "- blocked by login.",
        "(requires Add a login page)",
        "\n  - **Depends on:** login",
    ],
)
def test_a_dependency_in_other_words_is_followed(words):
    document = read(f"- [ ] Add a login page (id: login)\n- [ ] Log out {words}\n")
    second = document.items[1]
    assert second.follows == (0,) or second.after == ("login",)
    assert document.skipped == []


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Store\n- [ ] Show (after lunch)\n",
        "- [ ] Store\n- [ ] Show, blocked by the design\n",
        "- [ ] 1.1 Store\n- [ ] 1.2 Show (depends on 1.3)\n- [ ] 1.3 Pay\n",
        "- [ ] Cart (id: cart)\n  - [ ] Show (after cart)\n",
    ],
)
def test_a_dependency_that_cannot_be_followed_is_reported(text):
    assert reported(text) == [2]


TABLE = (
    "| ID | Task | Depends on |\n|-|-|-|\n| T-a | Store | |\n| T-b | Show | |\n| T-c | Pay | |\n"
)


@pytest.mark.parametrize("first", ["1. T-c\n2. T-b", "Tasks: T-c, T-b", "- **T-c**: Pay\n- T-b"])
def test_phases_that_list_a_tables_ids_give_its_order(first):
    document = read(f"{TABLE}## Phase 1: Till\n{first}\n## Phase 2: Cart\n- T-a\n")
    assert document.doubt is None
    assert [item.follows for item in document.items] == [(2, 1), (), ()]


def test_only_units_that_read_a_doubtful_list_are_offered():
    other_work = f"{TABLE}## Phase 1: Till\n- T-a\n- Write the docs\n"
    assert read(other_work).doubt
    assert reader.units_that_read(other_work, "") == {}
    with_boxes = f"{TABLE}## More\n- [ ] Ask\n- [ ] Tell\n- [ ] Wait\n"
    assert reader.units_that_read(with_boxes, "") == {"leaf": 3, "top": 3, "section": 1}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda both: {"stories": both},
        lambda both: {"prd": {"user_stories": both}},
        lambda both: {"features": both},
        lambda both: {"tasks": both},
        lambda both: {"epics": [{"stories": both[:1]}, {"stories": both[1:]}]},
        lambda both: both,
    ],
)
@pytest.mark.parametrize(
    ("title", "status", "value", "after"),
    [
        ("title", "status", "todo", "depends_on"),
        ("name", "completed", False, "blockedBy"),
        ("description", "passes", False, "dependsOn"),
    ],
)
def test_the_usual_names_in_a_prd(wrap, title, status, value, after):
    first = {"id": "a", title: "Store", status: value}
    text = json.dumps(wrap([first, {"id": "b", title: "Show", status: value, after: ["a"]}]))
    document = read(ticked(text, 0))
    assert document.doubt is None
    assert [(item.title.split()[-1], item.state, item.after) for item in document.items] == [
        ("Store", "done", ()),
        ("Show", "open", ("a",)),
    ]


def test_a_second_array_of_work_is_a_doubt():
    work = [{"title": "Store", "passes": False}]
    assert read(json.dumps({"stories": work, "bugs": work})).doubt == "it has more tasks under bugs"


def bead(name, status="open", links=(), **more):
    dependencies = [{"depends_on_id": other, "type": kind} for kind, other in links]
    fields = {"id": name, "title": "é\u2028", "status": status, "dependencies": dependencies}
    return json.dumps(fields | more, ensure_ascii=False) + "\r\n"


BEADS = "".join(
    [
        bead("b", links=[("parent-child", "e"), ("blocks", "a"), ("blocks", "gone")], priority=0),
        bead("a", links=[("parent-child", "e"), ("related", "b")], priority=4),
        bead("e", "in_progress", [("blocks", "a")], issue_type="epic"),
        bead("gone", "tombstone"),
        bead("old", "closed"),
        bead("empty", issue_type="epic"),
        bead("gate", issue_type="gate"),
        bead("else", links=[("conditional-blocks", "a")]),
    ]
)


def test_an_export_of_beads():
    items = read(BEADS).items
    assert [(item.key, item.state, item.parent, item.after, item.priority) for item in items] == [
        ("e", "open", None, (), None),
        ("b", "open", 0, ("a",), 10),
        ("a", "open", 0, (), 2),
        ("old", "done", None, (), None),
        ("empty", "held", None, (), None),
        ("gate", "held", None, (), None),
        ("else", "held", None, (), None),
    ]
    assert reported(BEADS) == [4]


def test_a_tick_changes_only_that_issues_status():
    after = ticked(BEADS, 1)
    assert after == BEADS.replace('"open"', '"closed"', 1)
    assert marks.without_ticks(BEADS, after) == BEADS


@pytest.mark.parametrize("line", ["<<<<<<< HEAD\n", '{"id": "x"}\n', bead("a"), "[]\n"])
def test_a_bad_line_of_an_export_is_named(line):
    with pytest.raises(QueueError, match="line 9"):
        read(BEADS + line)


@pytest.mark.parametrize("more", [{}, {"closed_at": None}])
def test_an_issue_has_a_closing_time_only_while_it_is_closed(more):
    time = "2026-03-01T09:00:00Z"
    first = {"id": "a", "title": "A", "status": "open", **more, "updated_at": time}
    before = json.dumps(first) + "\n" + bead("b")
    after = ticked(before, 0)
    assert json.loads(after.splitlines()[0]) == first | {"status": "closed", "closed_at": time}
    assert ticked(after, 0) == after
    reopened = marks.untick(after, "", TaskFile(), [read(after).items[0].anchor])
    assert "closed" not in reopened
    assert marks.without_ticks(before, after) == before


def states(text, **options):
    return [item.state for item in reader.read(text, "", TaskFile(**options)).items]


STEPS = (
    "## Phase 1: Cart\n### ✅ 1. Store\n### ✅ 2. Show\n"
    "## Phase 2: Till\n### 1. Pay\n### **Fix 2.2: Refund**\n"
    "## Phase 3: Launch\nTell everyone.\n"
)


def test_numbered_headings_inside_phases_are_the_tasks():
    document = read(STEPS)
    assert (document.doubt, document.order) == (None, "sequential")
    assert [item.label for item in document.items] == ["1.1", "1.2", "2.1", "2.2", "3"]
    assert states(STEPS) == ["done", "done", "open", "open", "open"]
    assert states(STEPS, unit="section") == ["done", "open", "open"]


@pytest.mark.parametrize(
    "text",
    [
        "## Phase 1: Cart\n### 1. Goal\n### 2. Work\n",
        "## Phase 1: Cart\n### 1. Code\n## Phase 2: Till\n### 1. Code\n",
        "## Phase 1: Cart\n### 1.1 Store\n### 1.2 Show\n### Empty it\n",
    ],
)
def test_headings_that_may_not_be_the_steps_of_a_phase_are_a_doubt(text):
    assert read(text).doubt


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Phase 1: A ✅\n### Task 1: B\n## Phase 2: C\n### Task 2: D\n", ["done", "open"]),
        ("## Phase 1: A (done)\n### 1.1 B\n## Phase 2: C\n### 2.1 D\n", ["done", "open"]),
        ("## Task 1: A (SKIPPED)\n## Task 2: B ❌ cancelled\n", ["held", "held"]),
        ("## Task 1: A [blocked]\n## Task 2: List what is blocked\n", ["held", "open"]),
    ],
)
def test_a_state_that_only_headings_give(text, expected):
    assert states(text) == expected


def test_a_heading_that_lacks_its_colon_is_reported():
    assert reported("## Task 1: Store\n## Task 2 Show\n## Task 3: Pay\n") == [2]


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({"passes": False, "status": "blocked"}, "held"),
        ({"passes": False, "status": "done"}, "held"),
        ({"passes": False, "skipped": True}, "held"),
        ({"passes": False, "status": "in progress", "skipped": False}, "open"),
        ({"passes": True, "blocked": True}, "done"),
        ({"isDone": True}, "done"),
        ({"implemented": True}, "done"),
    ],
)
def test_each_field_that_gives_a_storys_state_counts(fields, state):
    assert states(json.dumps({"stories": [{"title": "Store", **fields}]})) == [state]


@pytest.mark.parametrize(
    ("header", "state"),
    [
        ("Common pitfalls to avoid", "held"),
        ("Ground rules", "held"),
        ("Docs: gotchas", "open"),
        ("Success criteria", "held"),
        ("Open questions", "held"),
        ("Search criteria", "open"),
    ],
)
def test_boxes_of_advice_or_about_the_plan_are_held(header, state):
    assert states(f"## {header}\n- [ ] Never round a price\n{WORK}") == [state] + ["open"] * 4


@pytest.mark.parametrize("bullet", ["- ⏳ Pay", "- TODO: Pay", "* **Todo:** Pay", "1. 🚧 Pay"])
def test_a_bullet_of_work_with_no_box_is_reported(bullet):
    assert reported(f"- [ ] Store\n{bullet}\n- A remark\n") == [2]
    assert reported(f"- [x] Store\n  {bullet}\n") == [2]
    assert reported(f"- [ ] Store\n  {bullet}\n\n```\n{bullet}\n```\n") == []


@pytest.mark.parametrize("line", ["✅ Done", "**✅ Done**", "✅ **Completed**", "✅ Done (May)"])
def test_a_status_may_stand_alone_under_its_heading(line):
    text = f"## Task 1: Store\n{line}\n## Task 2: Show\n```\n{line}\n```\n"
    assert states(text) == ["done", "open"]
    opened = marks.untick(text, "", TaskFile(), [read(text).items[0].anchor])
    assert states(opened) == ["open", "open"]
    assert states(ticked(opened, 0)) == ["done", "open"]


@pytest.mark.parametrize("key", ["requires", "blockedBy", "needs"])
@pytest.mark.parametrize("value", [["B"], "B"])
def test_other_names_for_a_storys_dependencies(key, value):
    stories = [
        {"id": "A", "title": "Show", key: value},
        {"id": "B", "title": "Store", "needs": ["a fast disk"]},
    ]
    assert [item.after for item in read(json.dumps({"stories": stories})).items] == [("B",), ()]


@pytest.mark.parametrize("place", range(5))
def test_an_issue_that_is_opened_again_loses_its_closed_at(place):
    fields = [("id", "a"), ("status", "closed"), ("title", "Store"), ("issue_type", "task")]
    text = json.dumps(dict([*fields[:place], ("closed_at", "2025-01-01"), *fields[place:]]))
    opened = marks.untick(text, "", TaskFile(), [read(text).items[0].anchor])
    assert json.loads(opened) == dict(fields) | {"status": "open"}


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        ("✅ DONE (2026-02-27)", "held"),
        ("(done)", "held"),
        ("— **COMPLETE**", "held"),
        ("until it is done", "open"),
        ("and show `✅ Done`", "open"),
        ("(done when it passes)", "open"),
    ],
)
def test_an_open_box_that_says_it_is_done_is_held(ending, state):
    text = f"# Fix plan\n- [ ] Store {ending}\n- [ ] Show\n"
    assert states(text) == [state, "open"]
    assert bool(read(text).items[1].follows) == (state == "open")
    assert states(ticked(text, 0)) == ["done", "open"]


def test_a_plain_box_needs_no_bullet():
    text = "[x] Store\n[ ] Show\n    - [ ] Sort\n[a] A footnote\n"
    assert states(text) == ["done", "open", "open"]
    assert reported(text) == [4]
    assert ticked(text, 1) == text.replace("[ ] Show", "[x] Show")
