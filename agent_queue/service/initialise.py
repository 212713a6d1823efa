from agent_queue.core.errors import QueueError
from agent_queue.core.views import Json
from agent_queue.service.guessing import guess_commands
from agent_queue.service.project import Project
from agent_queue.system import settings


def initialise(project: Project, check: str | None, target: str | None) -> Json:
    """Write down what was given or guessed, keeping what the settings already say."""
    answer: Json = {"project": project.name, "queue": project.store.location}
    if project.main:
        route, current = project.route, project.settings
        git = project.repository.git
        if target and not (git.branch_head(target) or git.commit_of(f"refs/remotes/{route.remote}/{target}")):
            raise QueueError("no_target", f"There is no branch {target!r}.", "git branch --all")
        found = {"target": target or route.target, "check": check or current.check or route.check}
        if not current.check and not current.setup:
            found["setup"] = guess_commands(project.root).setup
        news = {key: value for key, value in found.items() if value and value != getattr(current, key)}
        if news:
            settings.store_values(project.root / settings.FILE_NAME, news)
        route = project.route
        answer |= {
            "target": route.target,
            "remote": route.remote,
            "check": route.check,
            "setup": project.settings.setup,
        }
        if not route.check and project.settings.check != settings.NONE:
            project.notify("No check was found, so nothing guards the target. Set one: agent-queue init --check CMD")
    project.store.update(lambda queue: None)
    return answer | {"next": "agent-queue add-file tasks.md"}
