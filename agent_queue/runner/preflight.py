"""What must hold before a run starts, and what it would do."""

import os
import re
import shlex
import shutil
from pathlib import Path

from agent_queue.core import breakers
from agent_queue.core.checks import databases
from agent_queue.core.errors import QueueError
from agent_queue.core.model.check import Check
from agent_queue.core.model.landing import Route
from agent_queue.core.queue import Queue
from agent_queue.core.runs.outcomes import LOGGED_OUT
from agent_queue.core.scheduling import ranking
from agent_queue.core.tasks import graph
from agent_queue.core.text import listing, unique
from agent_queue.core.views import Json, checks
from agent_queue.git.trees import tree_of
from agent_queue.runner import brief
from agent_queue.runner.agent import grant_for, is_confined
from agent_queue.runner.clis.payers import Launch
from agent_queue.runner.options import RunOptions
from agent_queue.runner.presets import PLAIN
from agent_queue.runner.profiles import Profiles
from agent_queue.service.checks import fixing
from agent_queue.service.forge import access
from agent_queue.service.issues.catching_up import Follower
from agent_queue.service.project import resolution, routes, targets
from agent_queue.service.project.context import Project
from agent_queue.service.project.standings import Standings
from agent_queue.system import open_files
from agent_queue.system.settings import FILE_NAME

SPARE_FILES = 64
FILES_PER_SLOT = 16  # at most, as it starts a command
_URL_WITH_SECRET = r"https?://[^/]*(:[^/]*|[^/]{20,})@"
_REVIEW_NOTE = (
    "A second agent reviews each task, which costs money. `--review none` turns that off, and "
    "`agents: {reviewer: {args: --model NAME}}` in the settings gives it a cheaper model."
)


def require_target(project: Project, was_given: bool) -> None:
    """Refuse to run without a git identity or a clear target. A new target is made."""
    project.repository.require_identity()
    try:
        targets.make_if_new(project, was_given)
    except QueueError as error:
        if error.code != "no_target":
            raise
        # Pull requests follow a target that was renamed, and may have been merged into it.
        Follower(project).look_at_pull_requests()
        raise targets.if_renamed(project) or error from None
    targets.require_chosen(project)


def require_safety(project: Project, found: list[Route]) -> None:
    """Refuse to run without a check, its programs or a way to land, or with unpushed commits."""
    for route in found:
        routes.require_check(project, route)
        _require_programs(project, route)
    access.require_way_to_land(project)
    route = project.destination
    if count := project.repository.unpushed(route):
        message = (
            f"Your local {route.target} has {count} unpushed commits, "
            "which the agents would not see."
        )
        hint = f"{project.repository.how_to_push(route)}, or run with --no-push"
        raise QueueError("unpushed", message, hint)


def slots_that_fit(project: Project, wanted: int) -> int:
    """Return how many agents the limit on open files allows, and say so if that is fewer."""
    files = open_files.allow(SPARE_FILES + FILES_PER_SLOT * wanted)
    fitting = max(1, (files - SPARE_FILES) // FILES_PER_SLOT)
    if fitting < wanted:
        project.notify(
            f"This process may open only {files} files, so it runs {fitting} agents at once."
        )
    return fitting


def require_sandbox(project: Project, profiles: Profiles) -> None:
    """Refuse to run if a sandbox is required and missing, and warn of a token that agents see."""
    if not is_confined(project, profiles.default):
        return
    remote = project.remote
    if remote and re.match(_URL_WITH_SECRET, remote.location()):
        project.notify(
            f"The address of {remote.name} holds a password or token, which agents can read. "
            "Keep it in a credential helper."
        )


def _require_programs(project: Project, route: Route) -> None:
    """Refuse to run if a guessed check needs a program that is not installed."""
    is_guessed = route.check and route.check.guessed and route.check.has_tests
    if not is_guessed or project.settings.setup:
        return
    needed = routes.recipe_for(project, route).programs
    if missing := [program for program in needed if not shutil.which(program)]:
        message = f"This project is built with {listing(missing)}, which is not on PATH."
        raise QueueError(
            "no_tool", message, "install it, or set `setup` and `check` in .agent-queue.yml"
        )


def set_breakers(queue: Queue, project: Project) -> None:
    """Give the breakers their fallbacks, and close those that an outage or a logout opened."""
    for name, agent in project.settings.agents.items():
        if agent.fallback:
            breakers.configure(queue, name, fallback_agent=agent.fallback)
    for name, breaker in list(queue.ledger.breakers.items()):
        # A new run is how the user says that they have logged in, or that the service is back.
        if breaker.outage or (breaker.reason or "").startswith(LOGGED_OUT):
            breakers.reset(queue, name)


def summary(project: Project, found: list[Route], profiles: Profiles) -> Json:
    """Return what a run on these routes will do: its target, check, setup and agent."""
    standings = Standings(project.folder)
    chosen = [route.check for route in found if route.check]
    left_out = [each for check in chosen for each in routes.left_out(project, check.folder)]
    setups = [routes.setup_of(project, route, routes.recipe_for(project, route)) for route in found]
    steps = [step for check in chosen for step in standings.due(check)]
    fixes = [fix.line for route in found for fix in fixing.fixes_of(project, route)]
    notes = _notes(project, chosen)
    if "auto" in project.settings.review and profiles.default.preset is not PLAIN:
        notes.append(_REVIEW_NOTE)

    return {
        "target": found[0].target,
        "push": found[0].remote,
        "land": found[0].land,
        "check": "; ".join(route.command for route in found if route.command) or None,
        "steps": checks.steps_view(steps),
        "left_out": checks.left_out_view(left_out),
        "fix": "; ".join(unique(fixes)) or None,
        "notes": notes,
        "setup": "; ".join(unique(filter(None, setups))) or None,
        "agent": profiles.default.name,
        "sandbox": is_confined(project, profiles.default),
        "payers": payers(project, profiles),
    }


def payers(project: Project, profiles: Profiles) -> list[Json]:
    """Return who pays for the run's agent, and for each profile of the settings if that differs."""
    configured = project.settings.agents
    fallbacks = [agent.fallback for agent in configured.values()]
    env = {**os.environ, **project.settings.env}
    found: dict[object, Json] = {}
    for profile in filter(
        None, map(profiles.get, [profiles.default.name, *configured, *fallbacks])
    ):
        if payer := profile.preset.payer(Launch(env, project.root, profile.model)):
            entry = {"agent": profile.name, **payer._asdict(), "text": payer.sentence(profile.name)}
            found.setdefault((profile.preset.program, payer), entry)
    return list(found.values())


def _notes(project: Project, chosen: list[Check]) -> list[str]:
    """Return warnings about the checks: none yet, no tests, or a database that is not set up."""
    notes = []
    if any(not check.steps for check in chosen):
        notes.append("There is no check yet. One is taken up with the first commit that has one.")
    elif any(check.guessed and not check.has_tests for check in chosen):
        notes.append(
            "There are no tests yet. They are taken up with the first commit that has some."
        )

    settings = project.settings
    if settings.services.up or settings.env:
        return notes
    commit = routes.target_commit(project)
    machine = resolution.machine(settings, project.destination.target)
    has_ci = any(check.ci_files for check in chosen)
    named = resolution.from_ci(project.root, commit, machine).databases if has_ci else ()
    if kind := databases.found_in(tree_of(project.root, commit), named):
        notes.append(databases.advice(kind, FILE_NAME))
    return notes


def preview(project: Project, queue: Queue, profiles: Profiles) -> Json:
    """Return what `run --dry-run` shows: the summary, the command, the order and a first brief."""
    try:
        targets.require_chosen(project)
    except QueueError as error:
        project.notify(f"A real run would stop here. {error.message} To go on, {error.hint}.")
    pending = ranking.likely_order(queue, project.settings.shared_files)
    stalled = graph.stalled(queue)
    order = [task for task in pending if task.id not in stalled]
    first = order[0] if order else None
    route = routes.for_task(project, first)
    folder = routes.agent_folder(first, route) if first else ""
    check = routes.check_for_agents(project, route, folder)

    found = RunOptions(project, project.config.overrides).routes(queue)
    shown = summary(project, found, profiles)
    grant = grant_for(project, profiles.default, True, check, Path("policy.toml"))
    shown["command"] = shlex.join(profiles.default.argv(grant))
    shown["order"] = [{"id": task.id, "title": task.title} for task in order]
    shown["stalled"] = [
        {"id": task.id, "title": task.title, "waits_for": stalled[task.id]}
        for task in pending
        if task.id in stalled
    ]
    shown["brief"] = None
    if first:
        shown["brief"] = brief.write(project, queue, first, route, profiles.for_role(first.role))
    return shown
