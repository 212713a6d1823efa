"""What a plan says beside its boxes is followed, or its line is named."""

import pytest

from agent_queue.core.model.source import TaskFile
from agent_queue.taskfile import marks, reader

PHASES = "## Phase 1: Cart\n- [ ] Store\n## Phase 2: Till\n- [ ] Pay\n"


def read(text, **options):
    return reader.read(text, "", TaskFile(**options))


def to_do(text):
    return [item.title for item in read(text).items if item.state == "open"]


def named(text, **options):
    return sorted(line for line, _ in read(text, **options).skipped)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("- [ ] Store ✅\n", [1]),
        ("- [ ] ✅ Store\n", [1]),
        ("- [ ] Store DONE\n", [1]),
        ("- [ ] Store (fixed in May)\n", [1]),
        ("- [ ] **Deferred:** store\n", [1]),
        ("- [ ] Store - moved to the wiki\n", [1]),
        ("- [ ] Store\n  - Status: done\n", [1]),
        ("- [x] Store (partial)\n", [1]),
        ("- [x] Store [WIP]\n", [1]),
        ("- [x] Show [TODO] for open ones\n- [ ] Show [DONE] for the rest\n", []),
        ('- [x] Add a "Cart (in progress)" tab\n', []),
        ("## Phase 1: Cart\n- [ ] A cart\n### Phase 1a: Store ✅\n- [x] Store\n", [2]),
        ("## Completed\n- [ ] Store\n", [2]),
        ("## Cart ✅\n- [ ] Store\n", [2]),
        ("## Cart\n**Status:** shipped\n\n- [ ] Store\n## Till\n- [ ] Pay\n", [4]),
        ("# Shop\n**Status:** ✅ **Implemented**\n## Task 1: Store\n", [3]),
        ("## Task 1: Store [FIXED]\n## Task 2: Pay\n", [1]),
        (PHASES + "## Comprobaciones\n- [ ] It is quick\n", [6]),
        (PHASES + "## Next steps\n- [ ] Begin the cart\n", [6]),
        ("## Design\nStore it.\n## Testing checklist\n- [ ] It is quick\n", [4]),
        ("Example:\n- [ ] A title\n\n## Cart\n- [ ] Store\n", [2]),
        ("- [ ] Store\n## Known issues\n- It leaks\n- ~~It hangs~~\n```\n- code\n```\n", [3]),
        ("- [ ] Store\n\n**To do:**\n1. Pay\n\n**Notes:**\n- A remark\n", [4]),
        ("## 1. Cart\n- [ ] Store\n## 2. Till\nTake money.\n", [3]),
        (PHASES + "## Recommended order\nThe till comes first.\n", [5]),
        ("# TODO\n* Store\n", [2]),
        ("## Task 1: Store\n**Estado:** hecho\n## Task 2: Pay\n", [2]),
        ("- [x] 1.0 Cart\n  - [ ] 1.1 Store\n", [2, 2]),
        ("## Task 1: Store\n## Task 2: Pay\nDependencies: the bank's reply\n", [3]),
        ("## Phase 1: A\n- [ ] 1.1 Store\n- [ ] 1.2 Show\n## Phase 2: B\nTake money.\n", [4]),
    ],
)
def test_a_line_in_doubt_is_named(text, lines):
    assert named(text) == lines


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] Show completed orders\n- [ ] Fixed header on scroll\n- [ ] Complete the form\n",
        "- [ ] Show a ✅ beside `(done)`\n- [ ] Cart - deferred loading\n",
        "## ✅ Tasks\n- [ ] Store\n## Complete the till\n- [ ] Pay\n",
        "# Tasks\n- Keep it small\n## Cart\n- [ ] Store\n## Notes\n- A remark\n",
        "## Exams & results\n- [ ] Profile — Complete 360° view\n## Fees\n- [ ] Pay\n",
        "## Release checklist\n- [ ] Tag\n- [ ] Announce\n",
        PHASES + "## Phase 3 - verification\n- [ ] Test it\n## Backlog\n- [ ] Refund\n",
        "We store it in order to sell it.\n\n- [ ] Store\n- [ ] Pay\n",
        "---\nkind: agent-queue\n---\n## Done\n- [ ] Store ✅\n",
    ],
)
def test_a_clean_plan_has_no_note(text):
    assert named(text) == []


@pytest.mark.parametrize(
    "text",
    [
        "1. [ ] Store\n2. [ ] Pay\n- [ ] Show\n",
        "## 1. Cart\n- [ ] Store\n## 2. Till\n- [ ] Pay\n",
        "Work from top to bottom.\n\n- [ ] Store\n- [ ] Pay\n",
    ],
)
def test_an_order_that_is_not_followed_is_named_until_one_is_chosen(text):
    assert named(text) == [1]
    assert named(text, order="sequential") == named(text, order="parallel") == []
    assert read(text, order="sequential").items[1].follows == (0,)


@pytest.mark.parametrize(
    "label",
    ["**Launch success criteria (revised):**", "Done when:", "### Exit criteria", "**Later**"],
)
@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_label_counts_as_a_header(label, gap):
    text = f"## Cart\n- [ ] Store\n{gap}{label}\n- [ ] It is quick\n- [ ] It is small\n"
    assert to_do(text + "## Till\n- [ ] Pay\n") == ["Store", "Pay"]


def test_criteria_inside_a_box_are_its_checklist():
    text = "- [ ] Store\n  - Acceptance criteria:\n    - [ ] It is quick\n    - [ ] It is small\n"
    assert to_do(text) == ["Store"]
    ticked, _ = marks.tick(text, "", TaskFile(), [read(text).items[0].anchor])
    assert ticked == text.replace("[ ]", "[x]")


def test_a_phase_whose_boxes_only_test_it_is_the_task():
    phase = "## Phase {0}: {1}\n1. Build it\n### Tests:\n- [ ] It works\n"
    criteria = "## Success criteria\n### Phase 1 ✅\n- [ ] It is quick\n"
    text = phase.format(1, "Cart") + phase.format(2, "Till") + criteria
    assert to_do(text) == ["Phase 1: Cart", "Phase 2: Till"]
    assert read(text).doubt is None


@pytest.mark.parametrize(
    ("header", "length", "is_doubted"),
    [("Implementation steps", 30, False), ("Priorities", 30, True), ("User flow", 0, True)],
)
def test_the_header_above_steps_says_whether_they_are_work(header, length, is_doubted):
    text = "## Design\n" + "Words.\n" * length + f"## {header}\n### Step 1: A\n### Step 2: B\n"
    assert bool(read(text).doubt) == is_doubted


@pytest.mark.parametrize(
    ("parent", "child", "is_a_task"),
    [
        ("1. The cart\n  - Store each line", "- [ ] 1.1 Write property tests for sums", True),
        ("1. The cart\n  - Store each line", "  - [ ]* 1.1 Draw an icon", True),
        ("1. Implement the cart", "  - [ ]* 1.1 Write unit tests", True),
        ("1. The cart\n  - Store each line", "- [ ] 1.1 Show the sum", True),
        ("1. Implement the cart", "  - [ ] 1.1 Store", False),
        ("1. Add tests", "  - [ ] 1.1 Write unit tests", False),
        ("1. Quality\n  - _Requirements: 2_", "  - [ ] 1.1 Write unit tests", False),
    ],
)
def test_a_parent_whose_children_would_not_do_its_work_is_a_task(parent, child, is_a_task):
    text = f"- [ ] {parent}\n{child}\n- [ ] 2. Pay\n"
    first, second, _ = read(text).items
    assert first.state == "open"
    assert (second.parent is None and second.follows == (0,)) == is_a_task
    ticked, _ = marks.tick(text, "", TaskFile(), [first.anchor])
    assert ticked == text.replace("[ ]", "[x]", 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## 1. Aim\n## 2. Tasks\n### 2.1 Store\n### 2.2 Pay\n", ["2.1 Store", "2.2 Pay"]),
        ("## Fix 1: Store ✅\n## Fix 2: Pay\n## Risks\n", ["Fix 2: Pay"]),
        ("## Design\n### 1. Cart\n### 2. Till\n", []),
        ("## Plan\n### 1. Goals\n### 2. Cart\n", []),
    ],
)
def test_numbered_headings_are_tasks_only_where_the_plan_calls_them_work(text, expected):
    assert to_do(text) == expected
    assert read(text).doubt is None


@pytest.mark.parametrize(
    ("first", "second", "follows"),
    [
        ("Week 1", "Week 2", (0,)),
        ("Sprint 1 — Cart", "Sprint 2 — Till", (0,)),
        ("Phase A: Cart", "Phase B: Till", (0,)),
        ("Stages", "Days", ()),
    ],
)
def test_headers_that_come_in_turn_give_the_order(first, second, follows):
    document = read(f"## {first}\n- [ ] Store\n## {second}\n- [ ] Pay\n")
    assert document.items[1].follows == follows
    assert document.skipped == []


def test_a_number_makes_no_child_of_a_box_in_another_section():
    text = "## Cart\n- [x] 3.0 Store\n## Till\n- [ ] 3.1 Pay\n"
    assert to_do(text) == ["3.1 Pay"]


def test_phases_are_the_tasks_if_the_only_boxes_check_them():
    text = "## Phase 1: Cart\nStore.\n## Phase 2: Till\nPay.\n## Testing checklist\n- [ ] Quick\n"
    document = reader.read(text, "", TaskFile(), is_new=True)
    assert [item.title for item in document.items] == ["Phase 1: Cart", "Phase 2: Till"]
    assert (document.doubt, [line for line, _ in document.skipped]) == (None, [6])


@pytest.mark.parametrize("name", ["Current status", "Estado (Status)", "状态（Status）"])
def test_a_status_field_may_have_a_longer_name(name):
    text = f"## Stage 1: Cart\n**{name}**: Done\n## Stage 2: Till\n**{name}**: Todo\n"
    assert to_do(text) == ["Stage 2: Till"]
    ticked, _ = marks.tick(text, "", TaskFile(), [read(text).items[1].anchor])
    assert ticked == text.replace("Todo", "Done")


@pytest.mark.parametrize(
    ("text", "order", "lines"),
    [
        ("- [ ] Step 1: Store\n- [ ] Step 2: Pay\n", "sequential", []),
        ("- [ ] **Phase A** - Store\n- [ ] **Phase B** - Pay\n", "sequential", []),
        ("- [ ] Step 1: Store\n- [ ] Step 2: Pay\n- [ ] Show\n", "parallel", [1]),
        ("- [ ] Stage a release\n- [ ] Step 2 of the form is slow\n", "parallel", []),
    ],
)
def test_boxes_that_name_their_turn_run_in_it_or_are_named(text, order, lines):
    document = read(text)
    assert (document.order, [line for line, _ in document.skipped]) == (order, lines)
