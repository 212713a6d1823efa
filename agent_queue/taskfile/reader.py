"""From a file's text to its items."""

from agent_queue.core.items import Document
from agent_queue.core.matching import set_anchors
from agent_queue.core.model import TaskFile
from agent_queue.taskfile import outline
from agent_queue.taskfile.annotations import item_from


def read(text: str, name: str, options: TaskFile) -> Document:
    parsed = outline.parse(text, name)
    index = {box: position for position, box in enumerate(parsed.boxes)}
    items = [item_from(box) for box in parsed.boxes]
    for box, item in zip(parsed.boxes, items, strict=True):
        item.parent = index[box.parent] if box.parent else None
    set_anchors(items)
    return Document(kind="free-form", unit="leaf", order="parallel", items=items, skipped=parsed.hidden)
