"""The report, as a page of Markdown."""

from collections.abc import Sequence

from agent_queue.core.text import printable
from agent_queue.core.views import Json, inbox, report_outline
from agent_queue.core.views.markdown import code, inline, quotation

_MAX_LINE = 1000


def markdown(report: Json) -> str:
    """Return the whole report, in the order in which it needs the eye."""
    outline = report_outline.outline(report)
    lines = [f"# {inline(outline['headline'])}"]
    if outline["scope"]:
        lines += ["", outline["scope"]]

    for section in outline["sections"]:
        lines += ["", f"## {section['title']}", *_bullets(section["lines"])]
        for entry in section["entries"]:
            lines += _item_lines(entry) if "item" in entry else _task_lines(entry)
    return printable("\n".join(lines))


def task_section(task: Json) -> list[str]:
    """Return the lines on one task: where it stands, and then its details."""
    return _task_lines(report_outline.task_entry(task))


def _task_lines(entry: Json) -> list[str]:
    heading = f"### {entry['id']} {inline(entry['title'])}"
    return ["", heading, "", inline(entry["standing"]), *_details(entry)]


def _item_lines(entry: Json) -> list[str]:
    """Return the lines on one item of the inbox, which end with the command that settles it."""
    item = entry["item"]
    lines = ["", f"### {inline(inbox.heading(item))}"]
    if item["kind"] in ("answer", "help"):
        lines += quotation(f"{item.get('context', '')}\n{item['text']}")
    else:
        lines += code(item["text"])

    if holding_up := inbox.holding_up(item):
        lines += ["", holding_up]
    hint = item["hint"]
    if item["id"] and item["kind"] == "approval":
        hint = f"agent-queue diff {item['id']}, and then: {hint}"
    return [*lines, *_details(entry), "", f"Next: {inline(hint)}"]


def _details(entry: Json) -> list[str]:
    return [*quotation(entry["summary"]), *_bullets(entry["facts"])]


def _bullets(texts: Sequence[str]) -> list[str]:
    lines = [f"- {inline(text, _MAX_LINE)}" for text in texts]
    return ["", *lines] if lines else []
