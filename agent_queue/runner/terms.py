"""What a run announces, and keeps to whatever happens to the settings or the checkout."""

from agent_queue.core.model import ACTIVE, Route, Task
from agent_queue.core.queue import Queue
from agent_queue.service import routes
from agent_queue.service.project.context import Project
from agent_queue.system.settings import NONE


class Terms:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._routes: dict[str, Route] = {}
        destination = project.destination
        project.overrides |= {
            "target": destination.target,
            "remote": destination.remote or NONE,
            "check": project.settings.check,
        }

    def route_for(self, task: Task) -> Route:
        return self._for_folder(routes.list_folder(task))

    def routes(self, queue: Queue) -> list[Route]:
        """One for each check that the open tasks need. Without tasks, the one for this folder."""
        open_tasks = (task for task in queue.tasks.values() if task.status in ("pending", *ACTIVE) and not task.goal)
        folders = dict.fromkeys(map(routes.list_folder, open_tasks)) or [routes.folder_here()]
        return list(dict.fromkeys(map(self._for_folder, folders)))

    def _for_folder(self, folder: str) -> Route:
        if folder not in self._routes:
            self._routes[folder] = routes.for_folder(self.project, folder)
        return self._routes[folder]
