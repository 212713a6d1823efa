"""Starting the lander, the detached process that lands requests. There is no daemon: it runs while there are any."""

from pathlib import Path

from agent_queue.core.queue import Queue
from agent_queue.service.project import Project
from agent_queue.system.locks import is_locked, try_lock


def lock_path(project: Project) -> Path:
    return project.folder / "lander.lock"


def log_path(project: Project) -> Path:
    return project.folder / "lander.log"


def is_running(project: Project) -> bool:
    return is_locked(lock_path(project))


def wake(project: Project, queue: Queue) -> bool:
    """Start the lander if there are requests and it is not running. True if this call started it."""
    if not queue.open_landings() or project.main is None or not (lock := try_lock(lock_path(project))):
        return False
    from agent_queue.system import processes

    processes.start_detached("agent_queue.service.lander", [str(project.folder)], lock, log_path(project))
    return True
