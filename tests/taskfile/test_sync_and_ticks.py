import pytest

from agent_queue.service.tasklists import list_sync


def test_add_file_again_is_a_sync(repo):
    repo.plan(
        "- [x] old (id: old)\n- [ ] keep (after: old)\n- [ ] tick me\n- [ ] remove this\n- [ ] Add a login page\n"
    )
    repo.write(
        {
            "tasks.md": "- [ ] brand new\n- [x] old (id: old)\n- [ ] Add the login page -- now\n- [x] tick me\n"
        }
    )
    repo.write({"tasks.md": repo.read("tasks.md") + "- [ ] keep (after: old)\n"})
    assert [task["title"] for task in repo.aq("add-file", "tasks.md").json] == ["brand new"]
    assert repo.statuses() == ["pending", "completed", "cancelled", "pending", "pending"]
    assert (repo.task(4)["title"], repo.task(4)["description"]) == ("Add the login page", "now")
    assert repo.aq("add-file", "tasks.md").json == []
    assert repo.aq("claim", "--agent", "a")["id"] == 1


@pytest.mark.parametrize(("saved", "titles"), [("- [ ] one\n", ["one"]), ("", [])])
def test_an_empty_list_counts_only_if_its_editor_does_not_fill_it(repo, monkeypatch, saved, titles):
    repo.plan("- [ ] one\n")
    project = repo.write({"tasks.md": ""}).project
    monkeypatch.setattr(list_sync.time, "sleep", lambda _: repo.write({"tasks.md": saved}))
    (reading,) = list_sync.changed_files(project, project.store.read())
    assert [item.title for item in reading.document.items] == titles


def test_a_dry_run_creates_nothing(repo):
    assert len(repo.write({"t.md": "- [ ] one\n"}).aq("add-file", "t.md", "--dry-run").json) == 1
    assert repo.statuses() == []


def test_ticks_follow_lines_that_were_shifted_by_clean_or_by_the_user(repo):
    repo.plan("- [ ] one\n  detail\n- [ ] two\n- [ ] three\n")
    repo.aq("complete", 1, "--clean")
    repo.write(
        {
            "tasks.md": "- [ ] three\n- [ ] inserted\n"
            + repo.read("tasks.md").replace("- [ ] three\n", "")
        }
    )
    repo.aq("complete", 2)
    assert repo.read("tasks.md") == "- [ ] three\n- [ ] inserted\n- [x] two\n"


def test_twins_are_told_apart_or_left_alone(repo):
    repo.plan("## A\n- [ ] test\n## B\n- [ ] test\n- [ ] test\n")
    repo.aq("complete", 3)
    assert repo.read("tasks.md") == "## A\n- [ ] test\n## B\n- [ ] test\n- [x] test\n"
    doubtful = "## A\n- [ ] test\n- [ ] test\n"
    assert "was not ticked" in repo.write({"tasks.md": doubtful}).aq("complete", 1).err
    assert repo.read("tasks.md") == doubtful


def test_a_reworded_item_is_left_alone_and_we_say_so(repo):
    repo.plan("- [ ] Add login\n")
    assert (
        "was not ticked" in repo.write({"tasks.md": "- [ ] Drop billing\n"}).aq("complete", 1).err
    )
    assert repo.read("tasks.md") == "- [ ] Drop billing\n"


@pytest.mark.parametrize("by_landing", [False, True])
def test_every_other_byte_the_link_and_the_mode_stay(repo, by_landing):
    text = "\ufeff- [ ] one  \r\n* [ ] twö"
    real = repo.write({"docs/real.md": text}).path / "docs/real.md"
    real.chmod(0o755)
    (repo.path / "tasks.md").symlink_to("docs/real.md")
    repo.git("add", ".")
    repo.publish({"other": "x"}).aq("add-file", "tasks.md")
    repo.claim().write({"a": "1"}).aq("done") if by_landing else repo.aq("complete", 1)
    assert repo.read("tasks.md") == text.replace("[ ]", "[x]", 1)
    assert (repo.path / "tasks.md").is_symlink() and real.stat().st_mode & 0o777 == 0o755


def test_an_agents_ticks_are_dropped_and_its_other_edits_kept(repo):
    repo.plan("- [ ] one\n- [ ] two\n- [ ] three\n")
    first, second = repo.claim(), repo.claim(agent="a2")
    first.write({"a": "1"}).aq("done")
    second.write({"b": "1", "tasks.md": "- [ ] one\n- [x] two\n- [x] three\n\nA note.\n"}).aq(
        "done"
    )
    assert repo.landed("tasks.md") == "- [x] one\n- [x] two\n- [ ] three\n\nA note."


def test_the_users_unsaved_additions_survive_as_the_only_difference(repo):
    repo.plan("- [ ] one\n- [ ] two\n")
    repo.write({"tasks.md": "- [ ] one\n- [ ] added\n- [ ] two\n"})
    repo.claim().write({"a": "1"}).aq("done")
    assert repo.read("tasks.md") == "- [x] one\n- [ ] added\n- [ ] two\n"
    assert (repo.read("a"), repo.git("diff", "--numstat", "HEAD")) == ("1", "1\t0\ttasks.md")


def test_an_untracked_list_is_ticked_on_disk(repo):
    repo.write({"tasks.md": "- [ ] one\n"}).aq("add-file", "tasks.md")
    repo.claim().write({"a": "1"}).aq("done")
    assert (repo.read("tasks.md"), repo.landed("tasks.md")) == ("- [x] one\n", None)


def test_a_removed_task_does_not_take_the_place_of_its_reworded_neighbour(repo):
    repo.plan("- [ ] Add feature lambda\n- [ ] Add feature mu\n")
    repo.write({"tasks.md": "- [ ] Add feature mu quickly\n"}).aq("add-file", "tasks.md")
    assert (repo.statuses(), repo.task(2)["title"]) == (
        ["cancelled", "pending"],
        "Add feature mu quickly",
    )


def test_a_renumbered_box_is_neither_queued_again_nor_left_open(repo):
    repo.plan("## Phase 1: Setup\n- [ ] T001 Create schema\n- [ ] T002 Add routes\n")
    worker = repo.claim().write({"a": "1"})
    repo.publish(
        {
            "tasks.md": "## Phase 1: Setup\n- [ ] T001 Pick a name\n- [ ] T002 Create schema\n- [ ] T003 Add routes\n"
        }
    )
    worker.aq("done")
    assert [task["title"] for task in repo.aq("add-file", "tasks.md").json] == ["T001 Pick a name"]
    assert "[x] T002 Create schema" in repo.read("tasks.md")


def test_a_namesake_elsewhere_with_other_words_is_not_ticked(repo):
    repo.plan("## Backend\n- [ ] Write tests\n")
    repo.write({"tasks.md": "## Frontend\n- [ ] Write tests -- for the form\n"}).aq("complete", 1)
    assert "[x]" not in repo.read("tasks.md")


def test_moving_a_ticked_twin_completes_nothing(repo):
    repo.plan("- [ ] Bump version\n- [ ] Bump version\n")
    repo.aq("complete", 1)
    repo.write({"tasks.md": "- [ ] Bump version\n- [x] Bump version\n"}).aq("add-file", "tasks.md")
    assert repo.statuses() == ["completed", "pending"]


def test_a_renamed_list_keeps_its_tasks(repo):
    repo.plan("- [ ] one\n- [ ] two\n")
    repo.git("mv", "tasks.md", "TODO.md")
    assert repo.aq("add-file", "TODO.md").json == []
    repo.aq("complete", 2)
    assert repo.read("TODO.md") == "- [ ] one\n- [x] two\n"
    repo.aq("doctor")


def test_another_branchs_version_of_the_list_cancels_nothing(repo):
    repo.publish({"tasks.md": "- [ ] one\n"}).git("branch", "old")
    repo.plan("- [ ] one\n- [ ] two\n")
    repo.git("switch", "-q", "old")
    assert "Not synced" in repo.run("touch file$ID").err
    assert repo.landed("tasks.md") == "- [x] one\n- [x] two"


def test_annotations_on_a_wrapped_line_and_an_id_given_twice(repo):
    wrapped = "- [ ] A long title that\n  goes on (after: auth) #api !high\n  calling f(id: x)\n\n  See (after: y)\n"
    task = repo.plan(f"- [ ] one (id: auth)\n- [ ] two (id: auth)\n{wrapped}")[2]
    assert (task["depends_on"], task["tags"], task["priority"]) == ([1, 2], ["api"], "high")
    assert repo.task(3)["blocked"] == "waits for 1, 2"


def test_a_list_that_was_queued_may_be_emptied(repo):
    repo.write({"tasks.md": "- [ ] one\n"}).aq("add-file", "tasks.md")
    repo.write({"tasks.md": "# Nothing left\n"}).aq("add-file", "tasks.md")
    assert repo.statuses() == ["cancelled"]


def test_our_own_tick_needs_no_new_reading_and_hides_no_edit(repo):
    repo.plan("- [ ] One\n- [ ] Two\n")
    repo.aq("claim", "--agent", "a1")
    repo.aq("complete", "1", "--agent", "a1")
    project = repo.project
    assert repo.read("tasks.md") == "- [x] One\n- [ ] Two\n"
    assert list_sync.changed_files(project, project.store.read()) == []

    repo.write({"tasks.md": "- [x] One\n- [ ] Two\n- [ ] Three\n"})
    repo.aq("claim", "--agent", "a1")
    repo.aq("complete", "2", "--agent", "a1")
    assert [reading.name for reading in list_sync.changed_files(project, project.store.read())] == [
        "tasks.md"
    ]
