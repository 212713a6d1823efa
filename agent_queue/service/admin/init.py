from agent_queue.core.checks import resolving
from agent_queue.core.views import Json, checks
from agent_queue.service.project import routes, targets
from agent_queue.service.project.context import Project
from agent_queue.service.project.settings_file import SettingsFile
from agent_queue.system import settings


def initialise(project: Project, check: str | None, target: str | None) -> Json:
    answer: Json = {"project": project.name, "queue": project.store.location}
    if project.config.file:
        answer |= _write_settings(project, project.config.file, check, target)
    project.store.update(lambda queue: None)
    return answer | {"next": "agent-queue add-file tasks.md"}


def _write_settings(
    project: Project, file: SettingsFile, check: str | None, target: str | None
) -> Json:
    """Keeps what the settings already say. A guess alone is not written down, so that it follows the project."""
    file.accept()
    current = project.settings
    if target:
        project = project.with_settings(target=target)
        targets.make_if_new(project, was_asked=True)
    found: Json = {
        "target": project.destination.target,
        "check": check and routes.typed_here(project, check),
    }
    at_root = routes.for_folder(project).check
    if (
        not check
        and not current.check
        and at_root
        and any(step.is_from_ci for step in at_root.steps)
    ):
        found["check"] = resolving.as_settings(at_root)
    news = {key: value for key, value in found.items() if value and value != getattr(current, key)}
    if news:
        settings.store_values(project.root / settings.FILE_NAME, news)
        file.accept()
    route = routes.for_folder(project, routes.folder_here())
    if not route.command and project.settings.check != settings.NONE:
        project.notify(
            "No check was found, so nothing guards the target. Set one: agent-queue init --check CMD"
        )
    setup = routes.setup_of(project, route, routes.recipe_for(project, route))
    answer: Json = {
        "target": route.target,
        "remote": route.remote,
        "check": route.command or None,
        "setup": setup,
    }
    if left_out := routes.left_out(project, routes.folder_here()):
        answer["left_out"] = checks.left_out_view(left_out)
    return answer
