"""`check` for one of `run`'s agents. It runs in the agent's own worktree and sandbox, which cannot reach the queue."""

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
    top: str
    base: str  # where the task's work begins
    steps: list[Prepared]
    fixes: list[Prepared]
    lane: str | None
    timeout: float


def command() -> str:
    return shlex.join([environment.program("agent-queue"), "check"])


def describe(provisioner: Provisioner, agents_env: Mapping[str, str], base: str) -> None:
    """Leave the steps where the agent's `check` finds them."""
    project, shell = provisioner.project, provisioner.shell

    def prepared(step: Step) -> Prepared:
        env = provisioner.environment_of(step)
        names = {*env, *provisioner.environment(borrow_python=True), *provisioner.environment()}
        differences = {
            name: env.get(name) for name in names if env.get(name) != agents_env.get(name)
        }
        differences["PATH"] = env[
            "PATH"
        ]  # an agent's CLI may start a login shell, which sets it anew
        return Prepared(step, shell.isolation.rewritten(step.line), differences)

    due, fixes = (
        Standings(project.folder).due(provisioner.check),
        fixing.fixes_of(project, shell.route),
    )
    limits = (project.settings.check_lane, project.settings.check_timeout)
    plan = Plan(str(shell.tree.path), base, [*map(prepared, due)], [*map(prepared, fixes)], *limits)
    files.write_record(shell.tree.git_dir / _RECORD, plan)


def plan_here() -> Plan | None:
    """Return None unless the caller is an agent in its slot."""
    if "AGENT_QUEUE_SLOT" not in os.environ:
        return None
    here = discovery.working_directory()
    checkouts = filter(None, map(discovery.checkout_at, (here, *here.parents)))
    return next(
        filter(None, (files.read_record(each.git_dir / _RECORD, Plan) for each in checkouts)), None
    )


def run(plan: Plan, name: str | None, with_fixes: bool) -> Json:
    chosen = steps.named([each.step for each in plan.steps], name)
    folder, top = Path(tempfile.mkdtemp(prefix="check-")), Path(plan.top)
    log = folder / "check.log"
    done: list[StepResult] = []

    def run_one(each: Prepared) -> StepResult:
        env = {
            key: value
            for key, value in {**os.environ, **each.variables}.items()
            if value is not None
        }
        shell = command_launcher.shell(every_line_counts(each.script), top, env, plan.timeout)
        reports = folder / f"reports-{len(done)}"
        return step_runner.run(
            each.step, shell._replace(spare_daemons=False), reports, plan.lane, log, never
        )

    others: set[str] = set()
    for fix in plan.fixes if with_fixes else ():
        with _as_committed(top):
            touched = _changed(top, plan.base, "HEAD")
            run_one(fix)
            others |= set() if fix.step.is_from_ci else _changed(top) - touched
    with _as_committed(top):
        for each in plan.steps:
            if each.step in chosen and all(result.status == "passed" for result in done):
                done.append(run_one(each))
    if others:  # the target may never have had that fix, and the landing tells which of these the work has caused
        _git(
            top,
            "--literal-pathspecs",
            "restore",
            "--staged",
            "--worktree",
            f"--source={plan.base}",
            "--",
            *others,
        )
    return checks.result_view(results.of_steps(done), str(log), logs.tail(log))


@contextmanager
def _as_committed(top: Path) -> Iterator[None]:
    """Steps such as `git diff --exit-code` expect the work to be committed.

    This is the agent's own repository. If we are killed, the commit that stays is one that the runner folds in.
    """
    if any(_git(top, "rev-parse", "--quiet", "--verify", name) for name in _UNDER_WAY) or _git(
        top, "ls-files", "-u"
    ):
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
    return set(_git(top, "diff", "-z", "--name-only", "--no-renames", *commits).split("\0")) - {""}


def _git(top: Path, *arguments: str) -> str:
    """Unlike our own git, it goes by the worktree's `.git`. It may fail, where an agent's CLI keeps that read-only."""
    ended = subprocess.run(
        ["git", *_QUIETLY, *arguments], cwd=top, capture_output=True, stdin=subprocess.DEVNULL
    )
    return os.fsdecode(ended.stdout)
