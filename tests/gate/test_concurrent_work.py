"""One task never erases what another landed meanwhile, or hides it behind a second definition."""

from functools import partial

import pytest
from support.world import script

TWO_TASKS = "- [ ] search\n- [ ] export\n"
SHOP = "".join(f"def f{n}():\n    return {n}\n\n\n" for n in range(4))
MONEY = "def money():\n    return 1\n\n\n"


def squash_onto_the_target(place):
    place.git("fetch", "-q", "origin")
    place.git("reset", "-q", "--soft", "origin/main")
    place.git("commit", "-qm", "squashed")


def test_a_repair_that_keeps_only_its_own_side_goes_back_and_then_to_a_person(repo, tmp_path):
    repo.publish({"routes": "home\n"}).plan(TWO_TASKS)
    first, second = repo.claim(), repo.claim(agent="a2")
    second.commit({"routes": "home\nexport\n"})
    second.aq("release", 2)
    first.write({"routes": "home\nsearch\n"}).aq("done")

    repo.run(f"cat > {tmp_path}/brief; printf 'home\\nexport\\n' > routes; echo DONE", code=8)
    brief = (tmp_path / "brief").read_text()
    assert 'undoes what task 1 ("search") landed' in brief and "removes: search" in brief
    assert repo.task(2)["needs"]["kind"] == "approval" and repo.landed("routes") == "home\nsearch"
    assert repo.project.store.read().get(2).failure.files == ("routes",)

    repo.aq("approve", 2)
    assert repo.landed("routes") == "home\nexport"


@pytest.mark.parametrize("is_task", [True, False])
def test_a_squash_onto_a_moved_target_does_not_undo_a_persons_commit(repo, is_task):
    repo.publish({"old": "unwanted\n"}).plan(TWO_TASKS)
    if is_task:
        place = repo.claim().commit({"mine": "1\n"})
        submit = partial(place.aq, "done")
    else:
        place = repo.branch("side", {"mine": "1\n"})
        submit = place.merge
    repo.git("rm", "-q", "old")
    repo.publish({"new": "wanted\n", "logo": "\0png"})
    squash_onto_the_target(place)

    message = submit(code=1)["message"]
    assert "removes: wanted" in message and "old is back" in message
    assert "logo is no longer" in message and '("change")' in message

    place.git("rm", "-q", "old")
    place.git("checkout", "origin/main", "--", "new", "logo")
    place.git("commit", "-qm", "restored")
    submit()
    assert repo.landed("mine") and repo.landed("new") and not repo.landed("old")


def test_a_squash_does_not_undo_a_mode_or_an_update_of_a_lock_file(repo):
    repo.publish({"deploy": "true\n", "deps.lock": "old\n"}).plan(TWO_TASKS)
    worker = repo.claim().commit({"mine": "1\n"})
    (repo.path / "deploy").chmod(0o755)
    repo.git("add", "deploy")
    repo.publish({"deps.lock": "patched\n"})
    squash_onto_the_target(worker)

    message = worker.aq("done", code=1)["message"]
    assert "deploy loses the mode 100755" in message and "deps.lock is no longer" in message


def test_the_reviewer_decides_on_an_erasure_that_its_author_insists_on(repo, tmp_path):
    reviewer = script(tmp_path / "reviewer", f"cat > {tmp_path}/shown; echo APPROVE")
    repo.configured(review="agent", agents={"reviewer": {"command": str(reviewer)}})
    repo.plan(TWO_TASKS)
    worker = repo.claim().commit({"mine": "1\n"})
    repo.publish({"new": "wanted\n"})
    squash_onto_the_target(worker)

    assert worker.aq("done", code=1)["error"] == "gate_refused"
    assert not (tmp_path / "shown").exists()
    worker.aq("done")
    assert "removes: wanted" in (tmp_path / "shown").read_text() and not repo.landed("new")


def test_a_later_task_may_rewrite_an_earlier_one(repo):
    repo.plan(TWO_TASKS)
    repo.claim().write({"routes": "search\n"}).aq("done")
    repo.claim().write({"routes": "export\n"}).aq("done")
    assert repo.landed("routes") == "export"


def test_two_definitions_are_a_clash_that_costs_nothing_and_cannot_be_rebased_away(repo):
    repo.publish({"shop.py": SHOP}).plan(TWO_TASKS)
    first, second = repo.claim(), repo.claim(agent="a2")
    first.write({"shop.py": MONEY + SHOP}).aq("done")

    named = 'shop.py defines `money` twice, together with what task 1 ("search")'
    assert named in second.write({"shop.py": SHOP + MONEY}).aq("done", code=None)["message"]
    task = repo.project.store.read().get(2)
    assert (task.failure.kind, task.failure.files, task.attempts) == ("clash", ("shop.py",), 0)

    second.git("pull", "-q", "--rebase", "origin", "main")
    assert named in second.aq("done", code=1)["message"]
    second.write({"shop.py": MONEY + SHOP + "price = money()\n"}).aq("done")
    assert repo.landed("shop.py").count("def money") == 1
