from typer import Context, Typer

from agent_queue.cli.commands.options import AsJson, ProjectName, TaskId, examples
from agent_queue.cli.session import Session
from agent_queue.core.tasks import inbox as inbox_rules
from agent_queue.core.views import report as report_views
from agent_queue.service import transaction
from agent_queue.service.worktrees.caller import require_person

app = Typer()


@app.command(epilog=examples("agent-queue inbox"))
def inbox(context: Context, project_name: ProjectName = None, as_json: AsJson = False) -> None:
    """Show what needs a person, and the command that settles each."""
    session = Session.of(context, project_name, as_json)
    session.is_report = True
    queue = session.project().store.read()
    text = "\n".join(report_views.inbox_lines(report_views.needs_you(queue))) or "Nothing needs you."
    session.answer(report_views.inbox_view(queue), lambda _: text)


@app.command(epilog=examples('agent-queue reply 3 "Use version 2"'))
def reply(
    context: Context, task_id: TaskId, text: str, project_name: ProjectName = None, as_json: AsJson = False
) -> None:
    """Answer a task, send it back, or redirect it as it runs."""
    session = Session.of(context, project_name, as_json)
    project = session.project()
    require_person(project, "reply")
    session.answer_task(transaction.decide(project, inbox_rules.reply, task_id, text))
