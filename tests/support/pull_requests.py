"""A repository on a forge, for tests of landing by pull request."""

from agent_queue.core.model.record import replace
from support.world import Repo

EDITS = "echo $ID > task-$ID"


def hosted(hub, tmp_path, tasks, required=(), **settings):
    """The list is on a protected main."""
    repo = Repo.create(tmp_path / "app", remote=False).commit(
        {"tasks.md": tasks, "shared": "start\n"}
    )
    hub.host(repo, protected=True, required=required)
    repo.environment |= hub.environment
    repo.configured(forge=hub.setting, **settings).aq("add-file", "tasks.md")
    return repo


def recording(tmp_path, text=EDITS):
    """An agent that keeps its briefs. $BRIEF is the present one."""
    (tmp_path / "briefs").mkdir(exist_ok=True)
    return f'BRIEF=$(cat); echo "$BRIEF" >> {tmp_path}/briefs/$ID\n{text}'


def briefs(tmp_path, task_id):
    return (tmp_path / "briefs" / str(task_id)).read_text()


def only(pulls):
    (pull,) = pulls
    return pull


def age_pulls(repo, seconds=60):
    """Date the pull requests back, which spares a test the wait for CI to start."""

    def age(queue):
        then = queue.now - seconds
        for pull in list(queue.ledger.pulls.values()):
            queue.put_pull(replace(pull, changed_at=then, ready_at=then))

    repo.project.store.update(age)
