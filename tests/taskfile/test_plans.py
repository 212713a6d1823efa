"""Plans that are not lists of boxes."""

import json

import pytest

from agent_queue.core.errors import QueueError
from agent_queue.core.model.source import TaskFile
from agent_queue.core.numbering import without_number
from agent_queue.taskfile import marks, reader

STORIES = """# PRD
### US-001: Storage
**Acceptance Criteria:**
- [ ] Typecheck passes
### US-002: Form
- [ ] Typecheck passes
## Success Metrics
- [ ] It is fast
"""
MILESTONES = "# Plan\n## Milestone 1 — Storage\n- the schema\n## Milestone 2 — Form\n- the form\n"
STAGES = "## Stage 1: Storage\n**Status**: Not Started\n## Stage 2: Form\n**Status**: Not Started\n"
TABLE = """\
| ID | Task | Depends on | Status |
|---|---|---|---|
| T1 | Storage | — | todo |
| T2 | Form | T1 | todo |
"""
TASKS = [
    {
        "id": 1,
        "title": "Storage",
        "status": "pending",
        "dependencies": [],
        "details": '"status": "pending" é',
    },
    {"id": 2, "title": "Form", "status": "pending", "dependencies": [1]},
]
TASK_MASTER = json.dumps({"master": {"tasks": TASKS}})
PRD = json.dumps(
    {
        "userStories": [
            {"id": "US-2", "title": "Form", "priority": 2, "passes": False},
            {"id": "US-1", "title": "Storage", "priority": 1, "passes": False},
        ]
    },
    indent="\t",
)
TICKED = {
    STORIES: STORIES.replace("[ ] Type", "[x] Type"),
    MILESTONES: MILESTONES,
    STAGES: STAGES.replace("Not Started", "Done"),
    TABLE: TABLE.replace("todo", "done"),
    TASK_MASTER: TASK_MASTER.replace('"pending",', '"done",'),
    PRD: PRD.replace("false", "true"),
}
NAMES = ["stories", "milestones", "stages", "table", "task-master", "prd"]
every_shape = pytest.mark.parametrize("text", TICKED, ids=NAMES)
with_a_status = pytest.mark.parametrize("text", [STAGES, TABLE, TASK_MASTER, PRD], ids=NAMES[2:])


def read(text):
    return reader.read(text, "plan", TaskFile())


def ticked(text, index):
    return marks.tick(text, "plan", TaskFile(), [read(text).items[index].anchor])[0]


def states(text):
    return [item.state for item in read(text).items]


@every_shape
def test_each_shape_runs_in_order_once_and_is_written_back(repo, text):
    repo.publish({"plan": text})
    said = repo.run("[ $ID = 1 ] || [ -f f1 ] || exit 1; echo x > f$ID", "plan").err
    assert "not ticked" not in said and "tick_missed" not in repo.events()
    assert "Storage" in repo.task(1)["title"] and repo.statuses() == ["completed"] * 2
    assert repo.landed("plan").strip() == TICKED[text].strip()
    assert repo.aq("add-file", "plan").json == []


@every_shape
def test_a_bom_and_crlf_are_kept(text):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    assert ticked(ticked(saved(text), 0), 1) == saved(TICKED[text])


@with_a_status
def test_an_agents_own_status_is_dropped_and_its_other_edits_stay(text):
    assert marks.without_ticks(text, TICKED[text] + "\n") == text + "\n"


@with_a_status
def test_neighbouring_statuses_merge(text):
    def only_if_equal(base, ours, theirs):
        return base if base == ours == theirs else None

    assert marks.merge(text, ticked(text, 0), ticked(text, 1), only_if_equal) == TICKED[text]


@with_a_status
def test_reopen_writes_the_status_back(repo, text):
    repo.plan(text)
    repo.aq("complete", 1)
    assert states(repo.read("tasks.md")) == ["done", "open"]
    repo.aq("reopen", 1)
    assert states(repo.read("tasks.md")) == ["open", "open"]


@every_shape
def test_clean_removes_the_whole_task(text):
    cleaned = marks.remove(text, "plan", TaskFile(), read(text).items[1].anchor)
    assert "Form" not in cleaned and [item.title for item in read(cleaned).items] == [
        read(text).items[0].title
    ]


@pytest.mark.parametrize("text", [TABLE, TASK_MASTER])
def test_clean_keeps_a_task_that_another_names(text):
    assert marks.remove(text, "plan", TaskFile(), read(text).items[0].anchor) is None


def test_a_finished_task_without_a_box_survives_renumbering_and_rewording(repo):
    repo.plan(MILESTONES)
    repo.aq("complete", 1)
    edited = MILESTONES.replace("2 —", "3 —").replace(
        "1 — Storage", "1 — Login\n## Milestone 2 — Storage"
    )
    added = repo.write({"tasks.md": edited}).aq("add-file", "tasks.md").json
    assert [task["title"] for task in added] == ["Milestone 1 — Login"]
    assert (
        repo.write({"tasks.md": edited.replace("Storage", "Storage layer")})
        .aq("add-file", "tasks.md")
        .json
        == []
    )


def test_a_new_prd_that_reuses_ids_is_new_work(repo):
    repo.plan(PRD)
    repo.aq("complete", 1)
    assert (
        len(
            repo.write({"tasks.md": PRD.replace("Storage", "Billing")})
            .aq("add-file", "tasks.md")
            .json
        )
        == 1
    )


def test_steps_stay_with_their_text():
    body = "- [ ] Step 1\n\nFirst.\n\n#### Detail\n- [ ] Step 2\n\nSecond."
    assert read(f"### Task 1: Storage\n{body}\n").items[0].description == body


def test_subtasks_are_children_and_other_tags_are_held(repo):
    subtasks = [
        {"id": 1, "title": "Fields", "status": "pending"},
        {"id": 2, "title": "Button", "status": "pending", "dependencies": [1]},
    ]
    form = TASKS[1] | {"status": "in-progress", "priority": "high", "subtasks": subtasks}
    repo.plan(json.dumps({"draft": {"tasks": TASKS[:1]}, "master": {"tasks": [TASKS[0], form]}}))
    assert repo.statuses() == ["held", "pending", "pending", "pending", "pending"]
    assert [task["title"] for task in repo.aq("plan", "--json")["ready"]] == ["Storage"]
    assert (repo.task(5)["depends_on"], repo.task(5)["priority"]) == ([4], "high")
    repo.run("echo x > f$ID", code=None)
    assert states(repo.landed("tasks.md")) == ["held", "done", "done", "done", "done"]


def test_a_table_reads_ranges_and_holds_what_it_cannot_read():
    rows = "| T3 | Test | T1-T2 | |\n| T4 | Ship | the vendor | |\n| T5 | Docs | | blocked |\n| T6 | a | b | | |\n"
    assert read(TABLE + rows).items[2].after == ("T1", "T2")
    assert states(TABLE + rows) == ["open"] * 3 + ["held"] * 3
    assert read(f"```\n{TABLE}```\n").items == []


@pytest.mark.parametrize(
    ("header", "state"),
    [
        ("Future Enhancements (Post-MVP)", "held"),
        ("7. Out of scope", "held"),
        ("Won't do", "held"),
        ("Sign-off", "held"),
        ("Deferred loading", "open"),
        ("Future-proof the API", "open"),
        ("Approval flow", "open"),
    ],
)
def test_not_now_is_held_with_the_reason(header, state):
    item = read(f"## {header}\n- [ ] a\n").items[0]
    assert item.state == state and (state == "open" or header in item.held_because)


def test_what_is_put_off_blocks_only_what_names_it(repo):
    repo.plan("---\norder: sequential\n---\n## Later\n- [ ] shop\n## Now\n- [ ] form\n")
    assert [task["title"] for task in repo.aq("plan", "--json")["ready"]] == ["form"]
    assert (
        not read("## Later\n- [ ] shop (id: s)\n## Now\n- [ ] cart (after: s)\n").items[0].optional
    )


@pytest.mark.parametrize(
    "command", [["add-file"], ["run", "--no-check", "--command", "true"]], ids=["add", "run"]
)
@pytest.mark.parametrize(
    "text",
    [
        "Prose.\n",
        '{"name": "x"}',
        TABLE + "\n- [ ] Other work\n",
        "## Phase 1: A\n### 1.1 Scope\n### 1.2 C\n",
    ],
    ids=["prose", "json", "table-and-boxes", "two-units"],
)
def test_a_file_without_clear_tasks_is_refused_before_a_queue_is_made(repo, command, text):
    before = set(repo.write({"p": text}).path.rglob("*"))
    assert repo.aq(*command, "p", code=1)["hint"] == "agent-queue decompose --from p"
    assert set(repo.path.rglob("*")) == before


def test_a_finished_list_is_no_error(repo):
    assert repo.plan(TICKED[TABLE]) == []


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (TASK_MASTER[:-1], "bad_json"),
        ('{"tasks": [3]}', "bad_json"),
        ('{"a":' + "[" * 5000, "too_deep"),
    ],
    ids=range(3),
)
def test_bad_json_is_refused(text, code):
    with pytest.raises(QueueError) as raised:
        read(text)
    assert raised.value.code == code


@pytest.mark.parametrize(
    ("first", "second"), [('"2"', '"10"'), ('"P0"', '"P1"'), ('"high"', '"low"'), ("7", "null")]
)
def test_priorities_order_stories_however_they_are_written(first, second):
    text = PRD.replace('"priority": 1', f'"priority": {first}').replace(
        '2,\n\t\t\t"passes', f'{second}, "passes'
    )
    assert [item.label for item in read(text).items] == ["US-1", "US-2"]


@pytest.mark.parametrize("line", ["**Status: todo**", "- Status: `todo` | Owner: Ann"])
def test_only_the_status_changes_in_its_line(line):
    text = f"## Stage 1: Storage\n{line}\n"
    assert ticked(text, 0) == text.replace("todo", "done")


def test_boxes_under_phases_run_in_order_and_a_phase_without_any_is_reported():
    document = read("## Phase 1: A\n- [ ] a\n## Phase 2: B\n- [ ] b\n## Phase 3: C\nProse.\n")
    assert [item.follows for item in document.items] == [(), (0,)]
    assert [line for line, _ in document.skipped] == [5]


@pytest.mark.parametrize(
    ("before", "after", "is_same"),
    [
        ("US-003: Log in", "US-004: Log in", True),
        ("Story 2.1: Log in", "Story 3.1: Log in", True),
        ("2.1 Log in", "3. Log in", True),
        ("M1 chips", "M2 chips", False),
        ("3 retries", "5 retries", False),
        ("task 1", "task 2", False),
    ],
)
def test_renumbering_is_no_rewording(before, after, is_same):
    assert (without_number(before) == without_number(after)) == is_same


def test_a_heading_is_done_by_the_same_words_as_a_status(repo):
    repo.plan(
        "## Task 1: One (merged)\nA.\n\n## Task 2: Two (done when it builds)\nB.\n\n## Task 3: Three\nC.\n"
    )
    waiting = [
        task["title"] for task in repo.aq("list", "--json").json if task["status"] == "pending"
    ]
    assert waiting == ["Task 2: Two (done when it builds)", "Task 3: Three"]
