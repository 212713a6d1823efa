"""Runs `check` for one of `run`'s agents.

It runs in the agent's own worktree and sandbox, which cannot reach the queue.
"""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from agent_queue.core.callbacks import never
from agent_queue.core.checks import results, steps
from agent_queue.core.checks.results import StepResult
from agent_queue.core.checks.scripts import every_line_counts
from agent_queue.core.commit_messages import UNFINISHED
from agent_queue.core.model.check import Step
from agent_queue.core.views import Json, checks
from agent_queue.git import discovery
from agent_queue.service.checks import fixing, step_runner
from agent_queue.service.processes import command_launcher, logs
from agent_queue.service.project.standings import Standings
from agent_queue.service.worktrees.provision import Provisioner
from agent_queue.system import environment, files

_RECORD = "agent-queue-check.json"
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_QUIETLY = (
    "-c",
    f"core.hooksPath={os.devnull}",
    "-c",
    "commit.gpgSign=false",
    "-c",
    "core.safecrlf=false",
)


class Prepared(Struct):
    step: Step
    script: str
    variables: dict[str, str | None]  # how its environment differs from the agent's


class Plan(Struct):
    """This is all that an agent's `check` needs to know, left for it in its git folder."""

    top: str
    base: str  # where the task's work begins
    steps: list[Prepared]
    fixes: list[Prepared]
    lane: str | None
    timeout: float


def command() -> str:
    """Return the command line with which an agent runs the check."""
    return shlex.join([environment.program("agent-queue"), "check"])


def describe(provisioner: Provisioner, agents_env: Mapping[str, str], base: str) -> None:
    """Leave the steps where the agent's `check` finds them."""
    project = provisioner.project
    shell = provisioner.shell

    def prepared(step: Step) -> Prepared:
        env = provisioner.environment_of(step)
        names = {*env, *provisioner.environment(borrow_python=True), *provisioner.environment()}
        differences = {
            name: env.get(name) for name in names if env.get(name) != agents_env.get(name)
        }
        # An agent's CLI may start a login shell, which sets it anew.
        differences["PATH"] = env["PATH"]
        return Prepared(step, shell.isolation.rewritten(step.line), differences)

    due = Standings(project.folder).due(provisioner.check)
    fixes = fixing.fixes_of(project, shell.route)
    plan = Plan(
        top=str(shell.tree.path),
        base=base,
        steps=[prepared(step) for step in due],
        fixes=[prepared(fix) for fix in fixes],
        lane=project.settings.check_lane,
        timeout=project.settings.check_timeout,
    )
    files.write_record(shell.tree.git_dir / _RECORD, plan)


def plan_here() -> Plan | None:
    """Return the plan that was left for the caller, if that is an agent in its slot."""
    if "AGENT_QUEUE_SLOT" not in os.environ:
        return None
    here = discovery.working_directory()
    for folder in (here, *here.parents):
        checkout = discovery.checkout_at(folder)
        if checkout and (plan := files.read_record(checkout.git_dir / _RECORD, Plan)):
            return plan
    return None


def run(plan: Plan, name: str | None, with_fixes: bool) -> Json:
    """Run the fixes if asked, then the steps until one fails, and return the answer to show."""
    chosen = steps.named([each.step for each in plan.steps], name)
    folder = Path(tempfile.mkdtemp(prefix="check-"))
    top = Path(plan.top)
    log = folder / "check.log"
    done: list[StepResult] = []

    def run_one(each: Prepared) -> StepResult:
        variables = {**os.environ, **each.variables}
        env = {key: value for key, value in variables.items() if value is not None}
        shell = command_launcher.shell(every_line_counts(each.script), top, env, plan.timeout)
        reports = folder / f"reports-{len(done)}"
        return step_runner.run(
            each.step, shell._replace(spare_daemons=False), reports, plan.lane, log, never
        )

    fixes = plan.fixes if with_fixes else []
    outside_the_work: set[str] = set()
    for fix in fixes:
        with _as_committed(top):
            touched = _changed(top, plan.base, "HEAD")
            run_one(fix)
            if not fix.step.is_from_ci:
                outside_the_work |= _changed(top) - touched

    with _as_committed(top):
        for each in plan.steps:
            if each.step in chosen and all(result.status == "passed" for result in done):
                done.append(run_one(each))

    # The target may never have had that fix, and the landing tells which of these the work has
    # caused.
    if outside_the_work:
        restore = ("restore", "--staged", "--worktree", f"--source={plan.base}")
        _git(top, "--literal-pathspecs", *restore, "--", *outside_the_work)
    return checks.result_view(results.of_steps(done), str(log), logs.tail(log))


@contextmanager
def _as_committed(top: Path) -> Iterator[None]:
    """Commit the work for the time being, as steps such as `git diff --exit-code` expect.

    This is the agent's own repository. If we are killed, the commit that stays is one that the
    runner folds in.
    """
    is_merging = any(_git(top, "rev-parse", "--quiet", "--verify", name) for name in _UNDER_WAY)
    if is_merging or _git(top, "ls-files", "-u"):
        yield  # a commit would end what the agent has begun
        return
    before = _git(top, "rev-parse", "HEAD").strip()
    _git(top, "add", "--all")
    _git(top, "commit", "--quiet", "--message", f"{UNFINISHED} being checked")
    try:
        yield
    finally:
        _git(top, "reset", "--quiet", "--soft", before)


def _changed(top: Path, *commits: str) -> set[str]:
    """Return the paths that `git diff` names for these commits."""
    return set(_git(top, "diff", "-z", "--name-only", "--no-renames", *commits).split("\0")) - {""}


def _git(top: Path, *arguments: str) -> str:
    """Run git, and return its output whether or not it fails.

    Unlike our own git, it goes by the worktree's `.git`. It may fail where an agent's CLI keeps
    that read-only.
    """
    ended = subprocess.run(
        ["git", *_QUIETLY, *arguments], cwd=top, capture_output=True, stdin=subprocess.DEVNULL
    )
    return os.fsdecode(ended.stdout)
