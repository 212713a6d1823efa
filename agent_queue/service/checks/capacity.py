"""How many copies of a check this machine runs at once."""

import os
import resource
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from agent_queue.core.landing import width
from agent_queue.core.landing.width import Room, Use
from agent_queue.core.model.landing import Route
from agent_queue.service import logs
from agent_queue.service.checks import checker
from agent_queue.service.project.context import Project
from agent_queue.system import files

SAMPLE_SECONDS = 0.3


def _path(project: Project) -> Path:
    return project.folder / "check-use.json"


def use_of(project: Project, route: Route) -> Use:
    return (files.read_record(_path(project), dict[str, Use]) or {}).get(route.check or "", Use())


def _remember(project: Project, route: Route, use: Use) -> None:
    known = files.read_record(_path(project), dict[str, Use]) or {}
    files.write_record(_path(project), known | {route.check or "": use})


@contextmanager
def measured(project: Project, route: Route) -> Iterator[None]:
    """Around a check that runs by itself."""
    began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    yield
    seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    use = use_of(project, route)
    if seconds >= min(width.WORTH_SECONDS, use.seconds):  # one that failed at once says little
        use.seconds = seconds
        use.cores = (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) / seconds
        use.memory = after.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        _remember(project, route, use)


def here(project: Project, route: Route, running: int = 0) -> int:
    """`running` of our checks are under way, and what they use counts as ours."""
    chosen, use = project.settings.parallel_checks, use_of(project, route)
    if chosen != "auto":
        return chosen
    if project.settings.check_lane or use.runs_in_pairs is False:
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    idle = cores * (1 - psutil.cpu_percent(SAMPLE_SECONDS) / 100)
    room = Room(min(cores, idle + running * use.cores), psutil.virtual_memory().available + running * use.memory)
    fitting = width.fitting(use, room)
    return fitting if fitting == 1 or use.runs_in_pairs or _try_a_pair(project, route) else 1


def keep_to_one(project: Project, route: Route) -> None:
    use = use_of(project, route)
    use.runs_in_pairs = False
    _remember(project, route, use)


def _try_a_pair(project: Project, route: Route) -> bool:
    """Two copies may want one port or one database. It is tried on the bare target, so nobody is blamed."""
    tip = project.repository.tip(route)
    together = threading.Barrier(2)

    def passes(opened: checker.Checker, at_once: bool) -> bool:
        if at_once:
            together.wait()
        return opened.run(tip, logs.new_path(project, f"check-pair-{opened.tree.path.name}")) == "passed"

    with ExitStack() as held, ThreadPoolExecutor(2) as threads:
        pair = [held.enter_context(checker.opened(project, route, tip, number=number)) for number in (1, 2)]
        if not passes(pair[1], at_once=False):  # which also installs, so that the two then overlap
            return False
        use = use_of(project, route)
        use.runs_in_pairs = all(list(threads.map(lambda opened: passes(opened, at_once=True), pair)))
    _remember(project, route, use)
    return use.runs_in_pairs
