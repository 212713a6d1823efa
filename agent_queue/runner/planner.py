"""From a sentence or a document to a task list, by way of a planner agent that may only read."""

import logging
import time
from collections import Counter
from pathlib import Path

from agent_queue.core import planner_reply
from agent_queue.core.errors import QueueError, usage
from agent_queue.core.model.ledger import Ledger
from agent_queue.core.model.source import TaskFile
from agent_queue.core.planner_reply import BadPlan, Step, Strategy
from agent_queue.core.queue import Queue
from agent_queue.core.tasklists import sync
from agent_queue.core.text import clipped, one_line, printable, slug
from agent_queue.core.views import Json
from agent_queue.core.views.plan import plan_view
from agent_queue.git.worktree import Worktree
from agent_queue.runner import reading_worktree
from agent_queue.runner.agent import Agent, Assignment
from agent_queue.runner.profiles import Profile, Profiles, for_lone_role
from agent_queue.service.processes import logs
from agent_queue.service.project import routes
from agent_queue.service.project.context import Project
from agent_queue.system import environment, files
from agent_queue.taskfile import reader, writer

log = logging.getLogger(__name__)

ROLE = "planner"
MAX_SHAPE = 8000
MAX_DOCUMENT = 200_000  # bytes
_MAX_GOAL = 20_000
_MAX_QUOTED_REPLY = 50_000
_DEPTHS = (100, 4, 3, 2, 1)  # The first shows every file.

_STRATEGIES = {
    "sequential": "Make a chain: each task comes after the one before it.",
    "parallel": (
        "Make the plan as wide as separate files allow. "
        "Use `after` only where one task needs another's work."
    ),
    "hierarchical": (
        "Group the tasks into phases that run one after another, "
        'and give each a "phase": "its name".'
    ),
}
_PROMPT = """\
# Plan this goal for coding agents

{goal}
{document}
Read the repository in this folder as you need, and change nothing. \
Split the goal into small tasks. Each is done by an
agent that sees only that task, and must leave the check green: {check}
List the files that each will change, from the repository's root. {strategy}
{instructions}
Reply with one JSON object:
{{"tasks": [{{"id": "short-id", "title": "…", "description": "…", \
"after": [], "files": [], "tags": []}}]}}

## The repository
{shape}
"""
_DOCUMENT = """
The plan is the document below. Give a task for each piece of open work in it, \
and invent none. Keep its order and its
dependencies, which come before any advice on width. \
Put its criteria and details into the descriptions. Leave out what
it calls done, declined, future or out of scope, and what a person must sign off.

<document>
{text}
</document>
"""


def choose(project: Project, name: str | None = None, command: str | None = None) -> Profile:
    """Return the profile that plans: the one given, or else that of the planner's role."""
    if name or command:
        return Profiles(project, name, command).default
    return for_lone_role(project, ROLE)


def read_document(path: Path) -> str:
    """Return the text of a plan that is to be rewritten as tasks. An empty one is refused."""
    text = files.read_text(path, MAX_DOCUMENT).removeprefix("\ufeff")
    if not text.strip():
        raise usage(f"{path} is empty.", 'agent-queue decompose "Move auth to JWTs"')
    return text


def decompose(
    project: Project,
    goal: str,
    strategy: Strategy,
    profile: Profile,
    output: Path | None = None,
    document: str = "",
) -> Json:
    """Have the planner split a goal into tasks, write them to a new list, and describe the plan."""
    if not goal.strip():
        raise usage("Say what the goal is.", 'agent-queue decompose "Move auth to JWTs"')
    if output and (output.exists() or not output.parent.is_dir()):
        raise QueueError(
            "bad_output",
            f"{output} exists already, or its folder does not.",
            "name another with -o",
        )
    tip = project.repository.tip(project.destination)
    with reading_worktree.opened(project, ROLE, tip) as (tree, record):
        prompt = _PROMPT.format(
            goal=clipped(goal, _MAX_GOAL),
            document=_DOCUMENT.format(text=document) if document else "",
            check=routes.for_folder(project).command or "(none is set)",
            strategy=_STRATEGIES[strategy],
            instructions=profile.settings.instructions,
            shape=_shape(tree),
        )
        phases = _ask(project, profile, printable(prompt), strategy, tree, record)
    text = writer.markdown(goal, phases, nested=strategy == "hierarchical")
    draft = Queue([], Ledger(), 0)
    sync.sync(draft, "plan", TaskFile(), reader.read(text, "plan", TaskFile()))
    view = plan_view(draft, project.settings.shared_files)
    wanted = output or project.root / f"plan-{slug(goal) or 'goal'}.md"
    path = _save(text, wanted, numbered=output is None)
    return {
        "file": str(path),
        "strategy": strategy,
        "count": sum(map(len, phases)),
        "width": view["width"],
        "critical_path": [draft.get(task_id).title for task_id in view["critical_path"]],
    }


def _ask(
    project: Project,
    profile: Profile,
    prompt: str,
    strategy: Strategy,
    tree: Worktree,
    record: Path,
) -> list[list[Step]]:
    """Run the planner, and return the steps of each phase. A bad reply gets one more try."""
    for attempt in (1, 2):
        log_path = logs.new_path(project, f"{tree.path.name}-{time.strftime('%H%M%S')}-{attempt}")
        agent = Agent(project, profile, log_path)
        env = environment.for_user_command(
            project.hidden_variables(),
            AGENT_QUEUE_ROOT=str(project.root),
            AGENT_QUEUE_ATTEMPT=str(attempt),
        )
        ending = agent.run(Assignment(prompt, tree, env), record)
        if not ending.succeeded or agent.transcript.error:
            if ending.timed_out:
                why = "it timed out"
            else:
                why = one_line(agent.transcript.complaint) or f"exit {ending.code}"
            raise QueueError(
                "planner_failed", f"The planner {profile.name} failed: {why}", f"cat {log_path}"
            )
        try:
            return planner_reply.parse(agent.transcript.message, strategy)
        except BadPlan as error:
            fault = one_line(str(error), 2000)
            log.info("Reply %d of the planner %s is unusable: %s", attempt, profile.name, fault)
            reply = clipped(printable(agent.transcript.message), _MAX_QUOTED_REPLY)
            prompt += (
                f"\n## Your last reply\n{reply}\n\n"
                f"It cannot be used: {fault}. Reply with the whole plan, fixed.\n"
            )
    raise QueueError(
        "bad_plan", f"The planner gave no usable plan in two tries: {fault}.", f"cat {log_path}"
    )


def _shape(tree: Worktree) -> str:
    """Return a list of the repository's files, or of as many levels of folders as fit."""
    paths = tree.git.paths("ls-files")
    for depth in _DEPTHS:
        lines = []
        for name, size in Counter(_cut_to_depth(path, depth) for path in paths).items():
            lines.append(f"{name} ({size} files)" if name.endswith("/") else name)
        text = "\n".join(lines)
        if len(text) <= MAX_SHAPE:
            break
    return clipped(text, MAX_SHAPE)


def _cut_to_depth(path: str, depth: int) -> str:
    """Return the path, or if it is deeper, its folder at that depth with a slash at the end."""
    parts = path.split("/")
    if len(parts) <= depth:
        return path
    return "/".join(parts[:depth]) + "/"


def _save(text: str, wanted: Path, numbered: bool) -> Path:
    """Write a new file and return its path. With `numbered`, a name that is taken gets a number."""
    path = wanted
    number = 1
    while numbered and path.exists():
        number += 1
        path = wanted.with_stem(f"{wanted.stem}-{number}")
    with open(path, "xb") as file:
        file.write(text.encode())
    return path
