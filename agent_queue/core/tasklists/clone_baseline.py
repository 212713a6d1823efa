"""What is not news in one clone's copy of a task file."""

from collections.abc import Sequence

from agent_queue.core.model.task import Task
from agent_queue.core.tasklists.items import Item
from agent_queue.core.tasklists.matching import source_of
from agent_queue.core.text import digest


def unchanged(items: Sequence[Item], before: Sequence[Item]) -> set[int]:
    """The indexes of the items that say what they said before."""
    known = set(_meanings(before))
    return {index for index, meaning in enumerate(_meanings(items)) if meaning in known}


def _meanings(items: Sequence[Item]) -> list[str]:
    parents = {item.parent for item in items}

    def meaning(index: int, item: Item) -> str:
        links = digest(
            [items[other].title for other in (item.parent, *item.follows) if other is not None]
        )
        own = (
            item.task_fields(),
            item.key,
            item.anchor.ordinal,
            item.state,
            item.after,
            item.after_ids,
        )
        return repr((own, links, index in parents))

    return [meaning(index, item) for index, item in enumerate(items)]


def outdated(tasks: Sequence[Task], clone: str) -> set[str]:
    """Digests of what the copy may come to say by pulling, although another clone has moved on from it."""
    found: set[str] = set()
    for source in map(source_of, tasks):
        if clone and source.clone not in ("", clone):
            found.update(source.earlier_digests, [source.digest] if source.gone else [])
    return found
