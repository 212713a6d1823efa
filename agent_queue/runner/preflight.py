"""What must hold before a run starts, and what it would do."""

import shlex
from pathlib import Path

from agent_queue.core import breakers, ranking
from agent_queue.core.attempts import LOGGED_OUT
from agent_queue.core.errors import QueueError
from agent_queue.core.queue import Queue
from agent_queue.core.views import Json
from agent_queue.runner import brief
from agent_queue.runner.agent import grant_for
from agent_queue.runner.profiles import Profiles
from agent_queue.service.project import Project
from agent_queue.system.settings import NONE


def require_safety(project: Project) -> None:
    route = project.route
    if route.check is None and project.settings.check != NONE:
        message = "No check is set, so nothing would keep broken work off the target."
        raise QueueError("no_check", message, 'agent-queue run --check "make test", or --no-check')
    project.repository.require_identity()
    if count := project.repository.unpushed(route):
        message = f"Your local {route.target} has {count} unpushed commits, which the agents would not see."
        raise QueueError("unpushed", message, f"{project.repository.how_to_push(route)}, or run with --no-push")


def set_breakers(queue: Queue, project: Project) -> None:
    for name, agent in project.settings.agents.items():
        if agent.fallback:
            breakers.configure(queue, name, fallback_agent=agent.fallback)
    for name, breaker in list(queue.ledger.breakers.items()):
        if (breaker.reason or "").startswith(LOGGED_OUT):  # a new run is how the user says that they have logged in
            breakers.reset(queue, name)


def summary(project: Project, profiles: Profiles) -> Json:
    route = project.route
    return {"target": route.target, "push": route.remote, "check": route.check, "agent": profiles.default.name}


def preview(project: Project, queue: Queue, profiles: Profiles) -> Json:
    order = ranking.likely_order(queue, project.settings.shared_files)
    sample = brief.write(project, queue, order[0], profiles.for_role(order[0].role)) if order else None
    return summary(project, profiles) | {
        "command": shlex.join(profiles.default.argv(grant_for(project, True, Path("policy.toml")))),
        "order": [{"id": task.id, "title": task.title} for task in order],
        "brief": sample,
    }
