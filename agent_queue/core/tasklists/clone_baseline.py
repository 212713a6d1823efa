"""What is not news in one clone's copy of a task file."""

from collections.abc import Sequence

from agent_queue.core.model.task import Task
from agent_queue.core.tasklists.items import Item
from agent_queue.core.tasklists.matching import source_of
from agent_queue.core.text import digest


def unchanged(items: Sequence[Item], before: Sequence[Item]) -> set[int]:
    """Return the indexes of the items that say what they said before."""
    known = set(_meanings(before))
    return {index for index, meaning in enumerate(_meanings(items)) if meaning in known}


def _meanings(items: Sequence[Item]) -> list[str]:
    """Return for each item a text that reflects its wording, state and links, but not its line."""
    parents = {item.parent for item in items}
    meanings = []
    for index, item in enumerate(items):
        linked = [items[other].title for other in (item.parent, *item.follows) if other is not None]
        own = (
            item.task_fields(),
            item.key,
            item.anchor.ordinal,
            item.state,
            item.after,
            item.after_ids,
        )
        meanings.append(repr((own, digest(linked), index in parents)))
    return meanings


def outdated(tasks: Sequence[Task], clone: str) -> set[str]:
    """Return digests of the boxes that another clone has since changed or removed.

    This clone's copy may still come to say those by pulling, which is then no news.
    """
    found: set[str] = set()
    for source in map(source_of, tasks):
        if clone and source.clone not in ("", clone):
            found.update(source.earlier_digests)
            if source.gone:
                found.add(source.digest)
    return found
