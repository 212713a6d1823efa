"""The report, as a page of Markdown."""

from collections.abc import Sequence

from agent_queue.core.text import printable
from agent_queue.core.views import Json, inbox
from agent_queue.core.views.markdown import code, inline, quotation
from agent_queue.core.views.report import GROUPS


def markdown(report: Json) -> str:
    """Return the whole report, in the order in which it needs the eye."""
    tasks = report["tasks"]
    lines = _heading(report)

    if report["inbox"]:
        lines += ["", f"## {GROUPS['inbox']}"]
    by_id = {task["id"]: task for task in tasks}
    for item in report["inbox"]:
        lines += _item_section(item, by_id.get(item["id"]))

    for group in ("open", "unproven"):
        lines += _group_section(group, tasks)
    if report["flaky_tests"]:
        lines += ["", "## Flaky tests", ""]
        lines += [f"- {inline(each['test'])}: {_times(each)}" for each in report["flaky_tests"]]
    for group in ("done", "cancelled"):
        lines += _group_section(group, tasks)

    if report.get("left_out"):
        lines += ["", "## What CI checks and we did not", ""]
        lines += [f"- {inline(each['name'])}: {inline(each['why'])}" for each in report["left_out"]]
    return printable("\n".join(lines))


def _heading(report: Json) -> list[str]:
    """Return the title with its counts, and a line on what the report covers."""
    counts = ", ".join(f"{count} {name}" for name, count in report["counts"].items())
    if blockers := sum(item["kind"] in inbox.BLOCKERS for item in report["inbox"]):
        counts = f"{blockers} {'problem' if blockers == 1 else 'problems'} to fix; {counts}"

    sentences = []
    if report.get("since"):
        sentences.append(f"Since {report['since'][:16].replace('T', ' ')} UTC.")
    if report.get("done_earlier"):
        sentences.append(f"{report['done_earlier']} more were done before that.")
    sentences += filter(None, [_spent(report)])

    title = f"# {inline(report['project'])}: {counts}"
    return [title, "", " ".join(sentences)] if sentences else [title]


def _item_section(item: Json, task: Json | None) -> list[str]:
    """Return the lines on one item of the inbox, which end with the command that settles it."""
    lines = ["", f"### {inline(inbox.heading(item))}"]
    if item["kind"] in ("answer", "help"):
        lines += quotation(f"{item.get('context', '')}\n{item['text']}")
    else:
        lines += code(item["text"])

    if holding_up := inbox.holding_up(item):
        lines += ["", holding_up]
    if task:
        lines += _details(task, [flag for flag in task["flags"] if flag not in item["text"]])
    return [*lines, "", f"Next: {inline(item['hint'])}"]


def _group_section(group: str, tasks: Sequence[Json]) -> list[str]:
    lines = [line for task in tasks if task["group"] == group for line in task_section(task)]
    return ["", f"## {GROUPS[group]}", *lines] if lines else []


def _times(flaky: Json) -> str:
    if flaky["count"] == 1:
        return "failed and then passed once"
    return f"failed and then passed {flaky['count']} times"


def task_section(task: Json) -> list[str]:
    """Return the lines on one task: where it stands, and then its details."""
    standing = task["label"]
    if task["commit"]:
        standing += f" as {task['commit'][:10]}"
    elif task["state"] == "reverted" and task["reason"]:
        standing = task["reason"].capitalize()
    elif task["reason"] and task["state"] != "to_be_merged":
        standing += f": {inline(task['reason']).rstrip('.')}"

    heading = ["", f"### {task['id']} {inline(task['title'])}", "", f"{standing}."]
    return heading + _details(task, task["flags"])


def _details(task: Json, flags: Sequence[str]) -> list[str]:
    """Return what the task's agent said it did, and its files, evidence, review and cost."""
    facts = list(task["remarks"])
    if task["size"] and task["size"]["files"]:
        facts.append(_files(task))
    if task["proof"]:
        facts.append(f"Evidence: {task['proof']}.")
    if task["flaky"]:
        facts.append(f"Flaky: {inline(task['flaky'])} failed as it landed, and then passed.")
    facts += [f"Flag: {inline(flag)}" for flag in flags]
    if task["issue"]:
        facts.append(f"It is for {task['issue']}")
    if task["attempts"]:
        facts.append(f"Failed attempts: {task['attempts']}.")
    facts += filter(None, [_spent(task)])

    lines = quotation(task["summary"])
    return [*lines, "", *(f"- {fact}" for fact in facts)] if facts else lines


def _files(task: Json) -> str:
    size = task["size"]
    names = ", ".join(task["files"])
    if more := size["files"] - len(task["files"]):
        names += f" and {more} more"
    return f"+{size['added']} -{size['removed']} in {inline(names)}"


def _spent(item: Json) -> str:
    """Return a sentence on the tokens and money that were spent, or nothing if none were."""
    if not item["tokens"] and not item["cost"]:
        return ""
    return f"{item['tokens']:,} tokens, ${item['cost']:.2f}."
