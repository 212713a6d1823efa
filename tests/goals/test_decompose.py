import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mcp_client import connected
from support.world import Gate, script

from agent_queue.core.model.source import TaskFile
from agent_queue.core.planner_reply import Step
from agent_queue.core.text import one_line
from agent_queue.taskfile import reader, writer


def plan(*tasks):
    return json.dumps(
        {"tasks": [{"id": name, "title": f"Do {name}"} | fields for name, fields in tasks]}
    )


GOOD = plan(("c", {"after": ["a", "b"]}), ("a", {"files": ["a.py"]}), ("b", {"tags": ["api"]}))


def planner(repo, *replies, first=""):
    """It gives these replies in turn, and keeps its prompts."""
    folder = repo.path.parent
    for number in (1, 2):
        (folder / f"reply{number}").write_text(replies[min(number, len(replies)) - 1])
    steps = f"cat > {folder}/prompt$AGENT_QUEUE_ATTEMPT; touch scribble; cat {folder}/reply$AGENT_QUEUE_ATTEMPT"
    return script(folder / "planner", f"{first}\n{steps}")


@pytest.mark.parametrize(
    ("strategy", "width", "length"),
    [("parallel", 2, 2), ("sequential", 1, 3), ("hierarchical", 2, 2)],
)
def test_a_goal_reaches_main(repo, strategy, width, length):
    command = planner(repo, f"Here it is:\n```json\n{GOOD}\n```\nGood luck {{!")
    made = repo.aq("decompose", "Add JWTs", "--strategy", strategy, "--command", command).json
    assert (made["count"], made["width"], len(made["critical_path"])) == (3, width, length)
    assert repo.git("status", "--porcelain") == "?? plan-add-jwts.md" and repo.statuses() == []
    repo.run("cat > brief$ID", made["file"])
    assert repo.subjects()[-1] == "Do c" and "[ ]" not in repo.read("plan-add-jwts.md")
    assert "Add JWTs" in repo.origin.git("show", "main")


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("I would begin with the database.", "no valid JSON"),
        ("", "empty"),
        ('{"tasks": []}', "wrong shape"),
        (plan(("a", {"after": ["b"]}), ("b", {"after": ["a"]})), "cycle"),
        (plan(("a", {"after": ["z"]})), "unknown"),
        (plan(("a", {"files": ["../secret"]})), "outside the repository"),
    ],
)
def test_a_bad_plan_leaves_everything_untouched(repo, reply, fault):
    assert (
        fault in repo.aq("decompose", "goal", "--command", planner(repo, reply), code=1)["message"]
    )
    assert (repo.statuses(), repo.git("status", "--porcelain")) == ([], "")


def test_the_planner_gets_its_errors_once_and_no_file_is_overwritten(repo, tmp_path):
    command = planner(repo, plan(("a", {"after": ["z"]})), GOOD)
    assert (
        repo.aq("decompose", "goal", "--command", command, "-o", "README", code=1)["error"]
        == "bad_output"
    )
    files = [repo.aq("decompose", "goal", "--command", command)["file"] for _ in range(2)]
    assert len(set(files)) == 2 and "a is after z" in (tmp_path / "prompt2").read_text()
    assert repo.aq("decompose", "goal", code=1)["error"] == "no_agent"


signs = [
    "- [ ] x",
    "\n",
    "(after: a)",
    "(id: q)",
    " #tag",
    " !high",
    " [1]",
    " -- ",
    " — ",
    "`",
    "```",
    "<!--",
    "-->",
]
signs += [
    "\\",
    "# ",
    "~~",
    "1. ",
    "T001 ",
    "⏫",
    "[x]",
    "word",
    " ",
    "---",
    "> ",
    "\r",
    "* ",
    "(files: /etc)",
    ")",
]
signs += ["(may-change: **)"]
texts = st.lists(st.sampled_from(signs), max_size=8).map("".join)


@given(
    st.lists(st.tuples(texts.filter(one_line), texts, texts), min_size=1, max_size=3),
    texts,
    st.booleans(),
)
def test_a_planners_text_stays_text(tasks, goal, nested):
    steps = [
        Step(f"{name}{n}", title, body, phase=name) for n, (title, body, name) in enumerate(tasks)
    ]
    items = reader.read(writer.markdown(f"g{goal}", [steps], nested), "p.md", TaskFile()).items[
        nested:
    ]
    assert [item.title for item in items] == [one_line(title) for title, _, _ in tasks]
    for item in items:
        assert item.may_change == ()
        assert (item.state, item.tags, item.priority, item.after, item.after_ids, item.files) == (
            "open",
            (),
            None,
            (),
            (),
            (),
        )


def test_decompose_goal_goes_on_without_its_caller_and_is_attached_to_again(repo, tmp_path):
    gate = Gate(tmp_path)
    repo.configured(agents={"planner": str(planner(repo, GOOD, first=gate.command))})
    with connected(repo, "--tools", "goals") as tools:
        goal = tools("create_goal", name="Add JWTs", description="everywhere")["id"]
        call = tools.begin("decompose_goal", goal_id=goal, strategy="hierarchical")
        gate.wait()
        call.cancel()
    with connected(repo, "--tools", "all") as tools:
        call = tools.begin("decompose_goal", goal_id=goal)
        gate.open()
        assert json.loads(call.result(60).content[0].text) == tools("decompose_goal", goal_id=goal)
        assert (tools("decompose_goal", goal_id=goal)["count"], len(gate.visitors())) == (3, 1)
        repo.run("touch work$ID")
        assert tools("get_goal", goal_id=goal)["progress"]["completed"] == 3
        assert tools("list_goals", status="completed")[0]["id"] == goal


def test_holding_and_cancelling_a_goal_reach_its_children(repo):
    repo.plan("- [ ] goal\n  - [ ] one\n  - [ ] two\n")
    repo.aq("claim", "--agent", "a")
    repo.aq("hold", 1)
    repo.aq("release", 2)
    assert repo.statuses() == ["held"] * 3 and "0/2 done" in repo.aq("plan").out
    repo.aq("cancel", 1)
    assert repo.statuses() == ["cancelled"] * 3


def test_a_document_is_rewritten_as_our_own_list(repo):
    repo.write({"notes.txt": "First {a}, then the rest.\n"})
    made = repo.aq(
        "decompose", "--from", "notes.txt", "-o", "list.md", "--command", planner(repo, GOOD)
    ).json
    assert "First {a}, then the rest." in (repo.path.parent / "prompt1").read_text()
    assert made["count"] == len(repo.aq("add-file", "list.md").json) == 3
    assert (
        repo.aq("decompose", "--from", "gone.txt", "--command", "true", code=1)["error"]
        == "no_file"
    )
