"""How many copies of a check this machine runs at once."""

import os
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psutil

from agent_queue.core.landing import verdicts, width
from agent_queue.core.landing.width import Room, Use
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import Route
from agent_queue.core.model.record import replace
from agent_queue.service import logs
from agent_queue.service.checks import checker
from agent_queue.service.checks.judge import Judge
from agent_queue.service.project.context import Project
from agent_queue.system import files

SAMPLE_SECONDS = 0.3


def _path(project: Project) -> Path:
    return project.folder / "check-use.json"


def use_of(project: Project, route: Route) -> Use:
    return (files.read_record(_path(project), dict[str, Use]) or {}).get(route.command, Use())


def _remember(project: Project, route: Route, use: Use) -> None:
    known = files.read_record(_path(project), dict[str, Use]) or {}
    files.write_record(_path(project), known | {route.command: use})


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


def here(project: Project, route: Route) -> int:
    """For `auto`, it first shows that so many copies can pass at once."""
    if (chosen := project.settings.parallel_checks) != "auto":
        return chosen
    wanted = _fitting(project, route, running=0)
    while (copies := width.next_to_try(use_of(project, route), wanted)) and _try_together(project, route, copies):
        continue
    return min(wanted, use_of(project, route).together)


def proved(project: Project, route: Route, running: int) -> int:
    """As `here`, with no new trial. `running` of our checks are under way, and what they use counts as ours."""
    if (chosen := project.settings.parallel_checks) != "auto":
        return chosen
    return min(_fitting(project, route, running), use_of(project, route).together)


def _fitting(project: Project, route: Route, running: int) -> int:
    use = use_of(project, route)
    if project.settings.check_lane or (use.is_at_limit and use.together == 1):
        return 1
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    idle = cores * (1 - psutil.cpu_percent(SAMPLE_SECONDS) / 100)
    room = Room(min(cores, idle + running * use.cores), psutil.virtual_memory().available + running * use.memory)
    return width.fitting(use, room)


def keep_to_one(project: Project, route: Route) -> None:
    use = use_of(project, route)
    use.together, use.is_at_limit = 1, True
    _remember(project, route, use)


def _try_together(project: Project, route: Route, copies: int) -> bool:
    """They may want one port, or too many connections. It is tried on the bare target, so nobody is blamed."""
    tip, use = project.repository.tip(route), use_of(project, route)
    if verdicts.was_just_red(project.store.read(), tip, route.command, project.clone):
        return False

    def passes(opened: checker.Checker, check: Check) -> bool:
        log = logs.new_path(project, f"check-copy-{opened.tree.path.name}")
        return opened.run(tip, log, check).result in ("passed", "no_tests")

    check = route.check or Check()
    only_installs = replace(check, steps=tuple(replace(step, command="true") for step in check.steps))
    with ExitStack() as held, ThreadPoolExecutor(copies) as threads:
        crowd = [held.enter_context(checker.opened(project, route, tip, number=each + 1)) for each in range(copies)]
        installed = list(threads.map(partial(passes, check=only_installs), crowd))  # first, so that the checks overlap
        passed = list(threads.map(partial(passes, check=check), crowd)) if all(installed) else [False]
        if all(passed):
            use.together = copies
        else:
            use.is_at_limit = Judge(crowd[0]).target(tip).result == "passed"
    _remember(project, route, use)
    return all(passed)
