"""Tasks' branches whose work has landed, but which another machine's lander, or a killed one, did not delete."""

import re
from contextlib import suppress

from agent_queue.core import work_refs
from agent_queue.core.errors import QueueError
from agent_queue.service.project import Project


def delete_branches(project: Project) -> None:
    with suppress(QueueError):  # the next call does what this cannot
        repository, queue = project.repository, project.store.read()
        listed = repository.git("for-each-ref", "--format=%(objectname) %(refname:lstrip=2)", "refs/heads/agent-queue/")
        for head, branch, task_id in re.findall(r"(?m)^(\w+) (agent-queue/(\d+)\b.*)$", listed):
            if (task := queue.find(int(task_id))) and repository.has_content_of(head, work_refs.landed_work(task)):
                repository.delete_free_branch(branch, head)
