"""The report's sections and sentences, as plain text. The board and the Markdown both draw it."""

from collections.abc import Sequence
from datetime import datetime

from agent_queue.core.text import format_minute, format_usage
from agent_queue.core.views import Json, inbox
from agent_queue.core.views.report import GROUPS


def outline(report: Json) -> Json:
    """Return the report in words, in the order in which it needs the eye.

    A section has `entries`, each for a task or an item of the inbox, or else `lines`.
    """
    tasks = report["tasks"]
    by_id = {task["id"]: task for task in tasks}
    items = [_item_entry(item, by_id.get(item["id"])) for item in report["inbox"]]
    flaky = [f"{each['test']}: {_times(each)}" for each in report["flaky_tests"]]
    left_out = [f"{each['name']}: {each['why']}" for each in report.get("left_out", ())]

    sections = [
        _section(GROUPS["inbox"], entries=items),
        _group_section("open", tasks),
        _group_section("unproven", tasks),
        _section("Flaky tests", lines=flaky),
        _group_section("done", tasks),
        _group_section("cancelled", tasks),
        _section("What CI checks and we did not", lines=left_out),
    ]
    return {
        "headline": _headline(report),
        "scope": _scope(report),
        "sections": [each for each in sections if each["entries"] or each["lines"]],
    }


def _section(title: str, entries: Sequence[Json] = (), lines: Sequence[str] = ()) -> Json:
    return {"title": title, "entries": entries, "lines": lines}


def _group_section(group: str, tasks: Sequence[Json]) -> Json:
    return _section(GROUPS[group], [task_entry(task) for task in tasks if task["group"] == group])


def _headline(report: Json) -> str:
    counts = ", ".join(f"{count} {name}" for name, count in report["counts"].items())
    if blockers := sum(item["kind"] in inbox.BLOCKERS for item in report["inbox"]):
        counts = f"{blockers} {'problem' if blockers == 1 else 'problems'} to fix; {counts}"
    return f"{report['project']}: {counts}"


def _scope(report: Json) -> str:
    """Return a line on what the report covers, and on what that cost."""
    sentences = []
    if report.get("since"):
        since = datetime.fromisoformat(report["since"])
        sentences.append(f"Since {format_minute(since.timestamp())}.")
    if report.get("done_earlier"):
        sentences.append(f"{report['done_earlier']} more were done before that.")
    sentences += filter(None, [_spent(report)])
    return " ".join(sentences)


def _times(flaky: Json) -> str:
    if flaky["count"] == 1:
        return "failed and then passed once"
    return f"failed and then passed {flaky['count']} times"


def _item_entry(item: Json, task: Json | None) -> Json:
    """Return an item of the inbox, with those details of its task that its text does not give."""
    if task is None:
        return {"item": item, "summary": "", "facts": []}
    flags = [flag for flag in task["flags"] if flag not in item["text"]]
    return {"item": item, "summary": task["summary"], "facts": _facts(task, flags)}


def task_entry(task: Json) -> Json:
    """Return where a task stands, what its agent said it did, and its details."""
    kept = ("id", "title", "status", "unproven", "summary", "issue", "pull_request")
    worded = {"standing": _standing(task), "facts": _facts(task, task["flags"])}
    return {name: task[name] for name in kept} | worded


def _standing(task: Json) -> str:
    if task["commit"]:
        return f"{task['label']} as {task['commit'][:10]}."
    if task["state"] == "reverted" and task["reason"]:
        return f"{task['reason'].capitalize()}."
    if not task["reason"] or task["state"] == "to_be_merged":
        return f"{task['label']}."

    reason = task["reason"].rstrip().rstrip(".")
    if task["state"] == "unfinished":  # What stopped it may have been put right since.
        return f"{task['label']}. When it last stopped: {reason}."
    return f"{task['label']}: {reason}."


def _facts(task: Json, flags: Sequence[str]) -> list[str]:
    """Return the task's files, evidence, review and cost."""
    facts = list(task["remarks"])
    if task["size"] and task["size"]["files"]:
        facts.append(_files(task))
    if task["proof"]:
        facts.append(f"Evidence: {task['proof']}.")
    if task["flaky"]:
        facts.append(f"Flaky: {task['flaky']} failed as it landed, and then passed.")
    facts += [f"Flag: {flag}" for flag in flags]
    if task["issue"]:
        facts.append(f"It is for {task['issue']}")
    if task["attempts"]:
        facts.append(f"Failed attempts: {task['attempts']}.")
    facts += filter(None, [_spent(task)])
    return facts


def _files(task: Json) -> str:
    size = task["size"]
    names = ", ".join(task["files"])
    if more := size["files"] - len(task["files"]):
        names += f" and {more} more"
    return f"+{size['added']} -{size['removed']} in {names}"


def _spent(item: Json) -> str:
    """Return a sentence on the tokens and money that were spent, or nothing if none were."""
    spent = format_usage(item["tokens"], item["cost"])
    return spent and f"{spent}."
