"""`init`: making a project's queue, and writing down its target and its check."""

from agent_queue.core.checks import resolving
from agent_queue.core.views import Json, checks
from agent_queue.service.project import routes, targets
from agent_queue.service.project.context import Project
from agent_queue.service.project.settings_file import SettingsFile
from agent_queue.system import settings


def initialise(project: Project, check: str | None, target: str | None) -> Json:
    """Make the queue and the settings file if they are missing, and report what is now in force."""
    answer: Json = {"project": project.name, "queue": project.store.location}
    if file := project.config.file:
        configured = _write_settings(project, file, check, target)
        answer |= _report_settings(configured)

    project.store.update(lambda queue: None)  # This makes the queue, if there is none.
    return answer | {"next": "agent-queue add-file tasks.md"}


def _write_settings(
    project: Project, file: SettingsFile, check: str | None, target: str | None
) -> Project:
    """Write the target and the check to the settings file, and return the project that uses them.

    What the file already says is kept. A check that is only guessed is not written down, so that
    it follows the project, but one that is read from CI is.
    """
    file.accept()
    current = project.settings
    if target:
        project = project.with_settings(target=target)
        targets.make_if_new(project, was_asked=True)

    found: Json = {"target": project.destination.target}
    if check:
        found["check"] = routes.typed_here(project, check)
    at_root = routes.for_folder(project).check
    if not check and not current.check and at_root:
        is_from_ci = any(step.is_from_ci for step in at_root.steps)
        if is_from_ci:
            found["check"] = resolving.as_settings(at_root)

    news = {key: value for key, value in found.items() if value and value != getattr(current, key)}
    if news:
        settings.store_values(project.root / settings.FILE_NAME, news)
        file.accept()
    return project


def _report_settings(project: Project) -> Json:
    """Return the target, check and setup for the working directory. Warn if there is no check."""
    route = routes.for_folder(project, routes.folder_here())
    if not route.command and project.settings.check != settings.NONE:
        project.notify(
            "No check was found, so nothing guards the target. "
            "Set one: agent-queue init --check CMD"
        )

    answer: Json = {
        "target": route.target,
        "remote": route.remote,
        "check": route.command or None,
        "setup": routes.setup_of(project, route, routes.recipe_for(project, route)),
    }
    if left_out := routes.left_out(project, routes.folder_here()):
        answer["left_out"] = checks.left_out_view(left_out)
    return answer
