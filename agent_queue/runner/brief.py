"""What an agent is told: short, and complete."""

import shlex
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from agent_queue.core import commit_messages, relays
from agent_queue.core.model.landing import Route
from agent_queue.core.model.task import Task
from agent_queue.core.queue import Queue
from agent_queue.core.tasks import agent_verdicts, failures, graph
from agent_queue.core.text import clipped, listing, one_line, printable
from agent_queue.git.command import Git
from agent_queue.runner.agent import is_confined
from agent_queue.runner.presets import PLAIN
from agent_queue.runner.profiles import Profile
from agent_queue.runner.slots import Start
from agent_queue.service.checks import fixing, local_check
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.service.tasklists import list_context
from agent_queue.system import environment

MAX_DESCRIPTION = 20_000
MAX_PROSE = 3000
RECENT_SUBJECTS = 5
_ADD_A_TEST = "If you change behaviour, add a test that fails without your change. We run it on the old code too."
_IN_THE_SANDBOX = "You are in a sandbox: write only here and in $TMPDIR."


def write(
    project: Project,
    queue: Queue,
    task: Task,
    route: Route,
    profile: Profile,
    resumed: bool = False,
    marked: Sequence[str] = (),
) -> str:
    role = [f"You are the {task.role}." if task.role else "", profile.settings.instructions]
    sections = {
        "Your role": "\n".join(filter(None, role)),
        **background(project, queue, task),
        "Last attempt": _last_attempt(task, resumed, marked),
        "Since it was written": "\n\n".join(clipped(note, MAX_DESCRIPTION) for note in task.notes),
        "Recent commit subjects": _recent_subjects(project),
        "Rules": "\n".join(f"- {rule}" for rule in _rules(project, task, route, profile)),
    }
    parts = [
        f"# Task {task.id}: {clipped(task.title, 2000)}",
        clipped(task.description, MAX_DESCRIPTION),
    ]
    parts += [f"## {name}\n{text}" for name, text in sections.items() if text]
    return printable("\n\n".join(filter(None, parts))) + "\n"


def background(project: Project, queue: Queue, task: Task) -> dict[str, str]:
    """Return the sections that the author and the reviewer both get."""
    if relays.relay_of(queue, task):
        return {"Context": relays.handoff_text(relays.handoff(queue, task))}
    context = "\n".join(_context(project, queue, task))
    return {"Context": context, "Results of earlier tasks": graph.earlier_results(queue, task)}


def follow_up(project: Project, task: Task, route: Route, profile: Profile, start: Start) -> str:
    """For an agent that has the first brief, and its own work, in its conversation."""
    sections = {
        "Where you are": f"You now work in {start.tree.path}. Use no other copy of the project.",
        "Last attempt": _last_attempt(task, start.resumed, start.marked),
        "Since it was written": "\n\n".join(clipped(note, MAX_DESCRIPTION) for note in task.notes),
        "Rules": "\n".join(f"- {rule}" for rule in _rules(project, task, route, profile)),
    }
    parts = [f"## {name}\n{text}" for name, text in sections.items() if text]
    return (
        printable(
            "\n\n".join([f"# Go on with task {task.id}: {clipped(task.title, 2000)}", *parts])
        )
        + "\n"
    )


def asking_for_verdict(task: Task, message: str) -> str:
    parts = [
        f"# How did task {task.id} end?",
        f"An agent was given this task: {clipped(task.title, 2000)}",
        clipped(task.description, MAX_DESCRIPTION),
        *task.notes,
        f"Its work is in this folder. It closed with no verdict, saying:\n\n{message or '(nothing)'}",
        f"Read what you need, change nothing, and give the verdict. {agent_verdicts.HOW_TO_END}",
    ]
    return printable("\n\n".join(filter(None, parts))) + "\n"


def _context(project: Project, queue: Queue, task: Task) -> list[str]:
    lines = []
    for goal in reversed(graph.ancestors(queue, task)):
        lines.append(
            f"Part of: {one_line(goal.title, 500)}\n{clipped(goal.description, MAX_PROSE)}".strip()
        )
    if task.issue:  # not its address, where an agent would read strangers' comments
        lines.append("It comes from an issue, whose text is all above. Do not look the issue up.")
    if task.files:
        lines.append(f"Files: {listing(task.files, 40)}")
    if task.source:
        item = list_context.item_of(project, queue, task)
        lines.append(
            "From: "
            + " > ".join(
                (
                    task.source.file,
                    *(filter(None, (item.list_title, *item.headers)) if item else task.tags),
                )
            )
        )
        if specs := list_context.specs_beside(project, task.source.file):
            lines.append(f"Read as needed: {listing(specs, 12)}")
        if item and item.prose:
            lines.append(clipped(item.prose, MAX_PROSE))
    elif task.tags:
        lines.append(f"Tags: {listing(task.tags)}")
    return lines


def _last_attempt(task: Task, resumed: bool, marked: Sequence[str]) -> str:
    lines = []
    if setback := failures.last_failure(task):
        kind, detail = setback
        lines.append(f"It ended with: {kind.replace('_', ' ')}.")
        if kind == "clash":
            lines.append(
                "Your work passed alone, but fails the check together with work that has landed since."
            )
        lines += [f"    {line}" for line in detail.splitlines()]
    if task.proposal and task.proposal.commit and not resumed:
        lines.append(
            "Your earlier work is in a pull request, and is committed here. Do not do it again."
        )
    if resumed:
        lines.append(
            "Its work is here, uncommitted, on the newest target. Go on from it; do not start again."
        )
    if marked:
        lines.append(
            f"It conflicts with newer work in {listing(marked, 40)}. Keep the intent of both sides."
        )
        lines.append("Remove every conflict marker.")
    return "\n".join(lines)


def _recent_subjects(project: Project) -> str:
    """People's own, since ours may be plain titles."""
    tip = project.repository.last_known_tip(project.destination)
    return _subjects_up_to(project.root, tip) if tip else ""


@lru_cache(maxsize=1)
def _subjects_up_to(top: Path, tip: str) -> str:
    not_ours = ("--invert-grep", f"--grep=^{commit_messages.TRAILER}:")
    listing_flags = ("--no-merges", "--no-commit-header", "--format=%s", f"-{RECENT_SUBJECTS}")
    subjects = Git(top)("rev-list", *listing_flags, *not_ours, tip, "--").splitlines()
    return "\n".join(f"- {one_line(subject, 100)}" for subject in subjects)


def _guarded_files(project: Project, task: Task) -> str:
    guarded = "CI, git hooks, what the check runs"
    if protected := project.settings.protected:
        guarded += f", protected paths ({listing(protected, 20)})"
    rule = f"A change to {guarded} or .agent-queue.yml waits for a person's approval."
    if permitted := graph.permitted_globs(project.store.read(), task):
        rule += f" But you may change: {listing(permitted, 40)}"
    return rule


def _about_the_check(project: Project, route: Route, steps: Sequence[str]) -> str | None:
    if not steps:
        return None
    rule = f"Your work lands only if `{local_check.command()}` passes, so run it if you can."
    if fixing.fixes_of(project, route):
        rule += " With `--fix` it first runs the project's formatters and generators."
    shown = [one_line(step, 300) for step in steps]
    if len(shown) == 1:
        return f"{rule} It runs: {shown[0]}"
    return "\n    ".join([f"{rule} It runs:", *shown])


def _rules(project: Project, task: Task, route: Route, profile: Profile) -> list[str]:
    folder = routes.agent_folder(task, route)
    check, lane = routes.check_for_agents(project, route, folder), project.settings.check_lane
    confined = is_confined(project, profile)
    may_run_anything = profile.preset is PLAIN or (confined and profile.preset.has_shell)
    tq = shlex.join([environment.program("tq"), "-q", lane or ""])
    take_turns = lane and f"Put `{tq}` before any other build or test, so that they take turns."
    rules = [
        "Edit files in this folder, for this task only. Other agents are doing the other tasks.",
        folder
        and f"This folder is {folder} in the repository. Paths in this brief are from the repository's root.",
        "Do not commit, push, stash, switch branch, tick the task list or claim tasks. That is done for you.",
        _IN_THE_SANDBOX if confined else None,
        _about_the_check(project, route, check),
        _ADD_A_TEST if route.check and route.check.has_tests and not task.needs_no_change else None,
        take_turns if may_run_anything else None,
        _guarded_files(project, task),
        "Close with a few lines on what you did, for the tasks that follow.",
        "Among them put a line `COMMIT: subject`, in the style of the project's recent commit subjects.",
        "It is fine to change no file." if task.needs_no_change else None,
        agent_verdicts.HOW_TO_END,
    ]
    return [rule for rule in rules if rule]
