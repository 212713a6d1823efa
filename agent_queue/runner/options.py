"""What a run announces, and keeps to whatever happens to the settings or the checkout."""

from agent_queue.core.model.landing import Route
from agent_queue.core.model.status import ACTIVE
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.service.project import routes
from agent_queue.service.project.configuration import Overrides
from agent_queue.service.project.context import Project
from agent_queue.system.settings import NONE

OUTAGE_FACTOR = 5  # a run has more to lose by giving up on the database than a command has


def pinned(project: Project) -> Project:
    """Return the project with its target, check and sandbox fixed for the length of a run."""
    destination = project.destination
    return project.with_settings(
        target=destination.target,
        remote=destination.remote or NONE,
        land=destination.land,
        check=project.settings.check,
        sandbox=project.settings.sandbox,
        store_timeout=OUTAGE_FACTOR * project.settings.store_timeout,
    )


class RunOptions:
    """A run's flags, and the route for each task list.

    A route stays once its check has tests, since the agents' own work could change a guess.
    """

    def __init__(self, project: Project, flags: Overrides) -> None:
        self.project = project
        self.flags = flags
        self._routes: dict[str, Route] = {}

    def route_for(self, task: Task) -> Route:
        return self._for_folder(routes.list_folder(task))

    def routes(self, queue: Queue) -> list[Route]:
        """Return the distinct routes of the open tasks, or this folder's if there are none."""
        open_tasks = (
            task
            for task in queue.tasks.values()
            if task.status in ("pending", *ACTIVE) and not task.goal
        )
        folders = dict.fromkeys(map(routes.list_folder, open_tasks)) or [routes.folder_here()]
        return list(dict.fromkeys(map(self._for_folder, folders)))

    def _for_folder(self, folder: str) -> Route:
        """Return the folder's route. One whose guessed check has no tests yet is guessed again."""
        known = self._routes.get(folder)
        if known is None or (known.check and known.check.guessed and not known.check.has_tests):
            route = routes.for_folder(self.project, folder)
            self._routes[folder] = route
            if known and known.command != route.command:
                self.project.notify(f"The check is now: {route.command}")
        return self._routes[folder]
