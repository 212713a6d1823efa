from agent_queue.core.model.record import replace
from agent_queue.core.model.source import TaskFile
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists import sync
from agent_queue.taskfile import reader
from tests.support.queues import queue_of


def test_archived_tasks_follow_their_list_to_its_new_name():
    before = queue_of()
    sync.sync(before, "/app/tasks.md", TaskFile(), reader.read("- [ ] one\n", "", TaskFile()))
    archive = [replace(before.get(1), status="completed")]
    queue = Queue([], replace(before.ledger, archived={"completed": 1}), 0, archive.copy)
    sync.rename_source(queue, "/app/tasks.md", "tasks.md")
    assert [task.title for task in sync.tasks_from(queue, "tasks.md")] == ["one"]
