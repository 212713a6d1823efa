from support.world import Gate, finish

LIST = """\
# Shop

No new dependencies.

## Fruit

Prices are in cents.

- [ ] Offer apples (id: apples)
- [ ] Offer pears
"""


def test_a_brief_has_the_lists_words_the_guide_and_the_notes_of_landed_tasks(repo):
    repo.publish({"CONTRIBUTING.md": "Be kind."})
    repo.plan(LIST)
    repo.run(
        "cat > brief$ID; printf 'COMMIT: Add it\\nIt is in %s/shop.\\nNOTE: Use price().\\nDONE\\n' $PWD"
    )
    repo.plan(LIST.replace("[ ]", "[x]") + "- [ ] Offer plums\n")
    repo.run("cat > brief$ID")

    for expected in (
        "No new dependencies.",
        "Prices are in cents.",
        "CONTRIBUTING.md",
        "Its note: Use price().",
    ):
        assert expected in repo.landed("brief3")
    assert repo.origin.git("log", "-1", "--format=%b", repo.task(1)["commit"]).startswith(
        "It is in shop.\n"
    )


def test_a_conflicts_repair_is_told_of_the_other_side_and_keeps_its_description(repo, tmp_path):
    repo.publish({"list": "start\n"})
    repo.plan(LIST)
    both_began = Gate(tmp_path)
    agent = f"""
        cat > {tmp_path}/brief$ID-$TRY
        if [ $TRY = 1 ]; then {both_began.command}; echo line$ID >> list
            printf 'COMMIT: Add %s\\nIt sells %s.\\nDONE\\n' $ID $ID
        else printf 'start\\nline1\\nline2\\n' > list
            printf 'COMMIT: Resolve conflicts\\nDONE\\n'; fi
    """
    running = repo.start("agent-queue", "run", "-j", "2", *repo.agent(agent))
    both_began.wait(2)
    both_began.open()
    finish(running)

    (repair,) = tmp_path.glob("brief?-2")
    mine = int(repair.name[5])
    other = 3 - mine
    for expected in (
        f"Task {other}, Offer",
        f"> It sells {other}.",
        f"> +line{other}",
        f"> Add {mine}",
    ):
        assert expected in repair.read_text()
    assert repo.subjects()[-1] == f"Add {mine}" and repo.task(mine)["result"].startswith(
        f"It sells {mine}."
    )


def test_a_worker_gets_the_same_facts_and_leaves_a_note(repo):
    repo.plan(LIST)
    repo.aq("add-file", "tasks.md")
    repo.claim().write({"a": "1"}).aq("done", "--result", "It sells apples.\nNOTE: Use price().")
    context = repo.aq("claim", "--agent", "a2", "--worktree")["context"]
    assert "No new dependencies." in context and "Its note: Use price()." in context
    body = repo.origin.git("log", "-1", "--format=%b", "main")
    assert body == "It sells apples.\n\nAgent-Queue-Agent: a1\nAgent-Queue-Task: 1"


def test_an_agent_can_read_the_work_that_has_yet_to_land(repo):
    repo.plan(LIST)
    first = (
        "echo apples > fruit; mkdir -p .github/workflows; echo 'on: push' > .github/workflows/a.yml"
    )
    second = "eval $(grep -o 'git diff HEAD.*') > seen"
    repo.run(f"if [ $ID = 1 ]; then {first}; else {second}; fi; echo DONE", "-j", "1", code=8)
    assert "+apples" in repo.landed("seen")
