"""A whole list reaches a protected main on the real Gitea, through all that a team does to it, and kills."""

import os
import random
import signal

import pytest
from support.pull_requests import briefs, hosted, recording
from support.world import finish, signal_all, until

TASKS = "".join(
    f"- [ ] task {n} (id: t{n})" + (f" (after: t{n - 4})\n" if n > 4 else "\n")
    for n in range(1, 13)
)
AGENT = """
case $BRIEF in *"conflicts with"*) grep -q '<<<<<<<' shared && echo ours theirs > shared;; esac
case $BRIEF in *"CI fails"*) echo mended > for-ci;; esac
case $BRIEF in *"asks for changes"*) echo said > for-review;; esac
[ $ID -gt 12 ] || [ -f task-$ID ] || { echo $ID >> task-$ID; [ $ID != 3 ] || echo ours > shared; }
[ $ID -le 4 ] || [ $ID -gt 12 ] || test -f task-$((ID - 4))
"""


class Team:
    """It has one red job, one review and one conflicting push in store. Then it merges whatever is ready."""

    def __init__(self, hub, repo):
        self.hub, self.repo = hub, repo
        self.mischief = ["red", "review", "conflict"]
        self.troubled = {}

    def look(self):
        for pull in self.hub.pulls():
            if not pull["draft"] and self.troubled.get(pull["number"]) != pull["head"]:
                self._see_to(pull)

    def _see_to(self, pull):
        changed = self.repo.origin.git("diff", "--name-only", f"main...{pull['head']}").split()
        deed = next(
            (deed for deed in self.mischief if deed != "conflict" or "shared" in changed), None
        )
        if "shared" in changed and "conflict" in self.mischief and "task-1" not in changed:
            deed = "conflict"
        if deed:
            self.mischief.remove(deed)
            self.troubled[pull["number"]] = pull["head"]
        if deed == "red":
            self.hub.status(pull["head"], "failure", log="the linter is sad")
        elif deed == "review":
            self.hub.review(pull["number"], "changes", "Say more")
        elif deed == "conflict":
            self.hub.push("main", {"shared": "theirs\n"})
        elif self._is_mended(pull, changed):
            self.hub.status(pull["head"], "success")
            self.hub.review(pull["number"], "approve", "Fine")
            self.hub.merge(pull["number"], "squash", delete_branch=True)

    def _is_mended(self, pull, changed):
        merged = self.hub.clone().git("merge-tree", "--write-tree", "main", pull["head"], code=None)
        is_repaired = pull["number"] not in self.troubled or {
            "for-ci",
            "for-review",
            "shared",
        } & set(changed)
        return is_repaired and "CONFLICT" not in merged


@pytest.mark.parametrize("mode", ["pr", "pr-per-task"])
def test_twelve_tasks_reach_a_protected_main_once_each(gitea_hub, tmp_path, mode):
    repo = hosted(gitea_hub, tmp_path, TASKS, required=["ci"], land=mode, max_attempts=10)
    team, chance, agent = (
        Team(gitea_hub, repo),
        random.Random(1),
        repo.agent(recording(tmp_path, AGENT)),
    )
    victims = {"VICTIM": os.environ["STARTED_BY_TEST"]}
    for _ in range(40):
        run = repo.start("agent-queue", "run", *agent, env=victims)
        if chance.random() < 0.6:
            events = repo.project.store.read().ledger.last_event + chance.randint(2, 12)
            until(
                lambda run=run, events=events: (
                    run.poll() is not None or repo.project.store.read().ledger.last_event >= events
                )
            )
            signal_all(victims, signal.SIGKILL)
        if finish(run, None).code == 0:
            break
        team.look()
    assert set(repo.statuses()) == {"completed"} and not team.mischief and not gitea_hub.pulls()
    assert [repo.landed(f"task-{n}") for n in range(1, 13)] == [str(n) for n in range(1, 13)]
    assert [repo.landed(name) for name in ("shared", "for-ci", "for-review")] == [
        "ours theirs",
        "mended",
        "said",
    ]
    assert repo.landed("tasks.md").count("[x]") == 12
    assert len(gitea_hub.pulls("all")) == (1 if mode == "pr" else 13)
    assert any(
        "the linter is sad" in briefs(tmp_path, path.name)
        for path in (tmp_path / "briefs").iterdir()
    )
