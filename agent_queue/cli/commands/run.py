"""The `run` command."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from agent_queue.cli.commands.options import (
    AsJson,
    Check,
    Command,
    DryRun,
    Order,
    ProjectName,
    Target,
    Unit,
    With,
    examples,
)
from agent_queue.cli.session import NEEDS_A_PERSON, Session
from agent_queue.core.errors import usage
from agent_queue.core.model.landing import Land
from agent_queue.core.parse import issue_labels, parse_duration, parse_reviews
from agent_queue.service.project.configuration import Overrides
from agent_queue.system import platform
from agent_queue.system.settings import NONE

app = Typer()

INTERRUPTED = 130


@app.command(
    epilog=examples(
        "agent-queue run tasks.md -j 8",
        'agent-queue run tasks.md --with codex --check "make test" --dry-run',
    )
)
def run(
    context: Context,
    paths: Annotated[list[Path] | None, Argument(metavar="[FILE...]")] = None,
    jobs: Annotated[
        int, Option("--jobs", "-j", min=1, max=256, metavar="N", help="Agents at once.")
    ] = 4,
    profile: With = None,
    command: Command = None,
    check: Check = None,
    no_check: Annotated[bool, Option("--no-check", help="Land work untested.")] = False,
    target: Target = None,
    no_push: Annotated[bool, Option("--no-push", help="Land on the local target only.")] = False,
    land: Annotated[
        Land | None, Option(help="Push, or open pull requests. [default: push]")
    ] = None,
    issues: Annotated[
        list[str] | None, Option(metavar="LABEL", help="Queue the open issues with this label.")
    ] = None,
    review: Annotated[
        list[str] | None,
        Option(metavar="WHO", help="auto, agent, person or none. May be repeated."),
    ] = None,
    timeout: Annotated[
        str | None, Option(metavar="DUR", help="The limit for one attempt. [default: 1h]")
    ] = None,
    budget: Annotated[
        float | None, Option(metavar="USD", min=0, help="Start no new work past this cost.")
    ] = None,
    watch: Annotated[bool, Option("--watch", help="Go on waiting for new tasks.")] = False,
    dry_run: DryRun = False,
    unit: Unit = None,
    order: Order = None,
    project_name: ProjectName = None,
    as_json: AsJson = False,
) -> int:
    """Start agents on the task lists, and land what they do.

    Exits 1 if a task failed, 8 if one needs a person. The first Ctrl-C stops new work. The second
    saves and ends everything.
    """
    from agent_queue.cli import progress
    from agent_queue.runner import pool, preflight, profiles, run_report
    from agent_queue.runner.options import RunOptions, pinned
    from agent_queue.service import transaction
    from agent_queue.service.forge import access
    from agent_queue.service.issues import syncing
    from agent_queue.service.project import routes
    from agent_queue.service.tasklists import list_sync
    from agent_queue.service.worktrees import checkout

    session = Session.of(context, project_name, as_json)
    if check and no_check:
        raise usage("Give --check or --no-check, not both.", "agent-queue run --help")
    project = session.project(must_exist=False)
    overrides = Overrides()
    if check or no_check:
        overrides["check"] = routes.typed_here(project, check) if check else NONE
    if no_push:
        overrides["remote"] = NONE
    if target:
        overrides["target"] = target
    if land:
        overrides["land"] = land
    if review:
        overrides["review"] = parse_reviews(review)
    if timeout:
        overrides["agent_timeout"] = parse_duration(timeout)
    project = project.with_settings(**overrides)
    lists = paths or []
    labels = issue_labels(issues)
    agents = profiles.Profiles(project, profile, command)
    draft = project.store.read()
    if dry_run:
        list_sync.add_files(project, lists, unit, order, draft)
        if labels:
            syncing.add(project, (), labels, draft)
        session.answer(preflight.preview(project, draft, agents), progress.preview_text)
        return 0

    checkout.repair(project)
    list_sync.sync_readings(project, list_sync.read_all(project, lists, unit, order), draft)
    preflight.require_sandbox(project, agents)
    if labels:
        access.forge_of(project)
    preflight.require_target(project, was_given=target is not None)
    preflight.require_safety(project, RunOptions(project, overrides).routes(draft))

    # Only now is a queue made, so that a refusal leaves nothing behind.
    project = session.project(create=all(path.is_file() for path in lists), must_exist=False)
    project = pinned(project.with_settings(**overrides))
    options = RunOptions(project, overrides)
    list_sync.add_files(project, lists, unit, order)
    if labels:
        syncing.add(project, (), labels)
    transaction.decide(project, preflight.set_breakers, project)
    jobs = preflight.slots_that_fit(project, jobs)
    summary = preflight.summary(project, options.routes(draft), agents)
    session.notify(progress.opening(summary, jobs))
    agent = agents.default
    has_cost = agent.preset.transcript.reports_cost or agent.settings.usd_per_million_tokens
    if budget and not has_cost:
        session.notify(
            f"{agent.name} reports no cost, so the budget cannot stop it. See docs/running.md."
        )

    workers = pool.Pool(project, options, agents, jobs, budget, watch, labels)
    _handle_signals(workers.interrupt)
    reporter = run_report.Reporter(workers)
    with platform.kept_awake() as is_kept_awake:
        if is_kept_awake:
            session.notify("This Mac stays awake during the run, unless you close its lid.")
        with progress.shown(session, workers, reporter) as observe:
            workers.run(observe)
    report = reporter.close()
    session.answer(report, progress.report_text)
    if workers.aborted:
        return INTERRUPTED
    if not report["ok"]:
        return 1
    if report["needs_you"] or report["pull_requests"]:
        return NEEDS_A_PERSON
    return 0


def _handle_signals(interrupt: Callable[[bool], None]) -> None:
    """Call `interrupt` on a signal, with whether to end at once, as all but Ctrl-C ask."""

    def handle(received: int, _frame: object) -> None:
        interrupt(received != signal.SIGINT)

    signal.signal(signal.SIGINT, handle)
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # An ignored one stays so, as under nohup.
            signal.signal(number, handle)
