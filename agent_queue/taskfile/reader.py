"""Turns a task file's text into its items."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from agent_queue.core.errors import QueueError
from agent_queue.core.model.record import replace
from agent_queue.core.model.source import Numbering, TaskFile
from agent_queue.core.tasklists.items import Document, Item, lines_of
from agent_queue.core.tasklists.matching import set_anchors
from agent_queue.taskfile import (
    asides,
    beads,
    bullets,
    cautions,
    headings,
    json_lists,
    loose_dependencies,
    not_now,
    ordering,
    outline,
    outside,
    preamble,
    repairs,
    statuses,
    tables,
    units,
)
from agent_queue.taskfile.dialects import (
    ai_dev_tasks,
    backlog_md,
    boxed,
    counted,
    headed,
    kiro,
    listed,
    marked,
    obsidian,
    openspec,
    ralph,
    spec_kit,
    task_table,
)
from agent_queue.taskfile.dialects.base import Dialect
from agent_queue.taskfile.outline import Note, Outline

# The surest signs come first.
DIALECTS = (
    backlog_md.BacklogMd,
    spec_kit.SpecKit,
    ralph.RalphSections,
    ai_dev_tasks.AiDevTasks,
    kiro.Kiro,
    openspec.OpenSpec,
    obsidian.Obsidian,
    boxed.Boxed,
    task_table.TaskTable,
    headed.Steps,
    headed.Headed,
    listed.Listed,
    counted.CountedSteps,
    counted.Counted,
    ralph.Ralph,
    headed.Phased,
    Dialect,
)
_BOXES_ALONE = (ralph.Ralph, headed.Phased, Dialect)
_STEPS = (headed.Steps, counted.CountedSteps)
_OF_HEADINGS = (*_STEPS, headed.Headed, listed.Listed, counted.Counted)
_WORK_HAS_NO_BOXES = "most of its work is in headings or tables that have no boxes"
_UNITS = ("leaf", "top", "section")
_ORDERS = {"parallel": ordering.parallel, "sequential": ordering.sequential}


def read(text: str, name: str, options: TaskFile, is_new: bool = False) -> Document:
    """Return the tasks of a markdown or JSON list, each with an anchor to find it again.

    Only a file that `is_new` to the queue may turn out to be written in bullets or labels.
    """
    if beads.is_export(text, name):
        document = _settled(beads.read(text, name), options)
    elif json_lists.is_json(text, name):
        document = _settled(json_lists.read(text, name), options)
    elif options.written_in == "bullets":
        document = _bulleted(outline.parse(text, name), options)
    elif options.written_in == "topics":
        document = _bulleted(outline.parse(text, name, repairs.BOLD_LABEL), options, by_topic=True)
    elif options.written_in == "headings":
        document = _in_headings(outline.parse(text, name, repairs.NUMBERED_LABEL), options)
    elif is_new and options.unit in (None, "section"):
        document = _new_markdown(text, name, options)
    else:
        document = _markdown(outline.parse(text, name), options)
    set_anchors(document.items)
    return document


def units_that_read(text: str, name: str) -> dict[str, int]:
    """Return each unit whose reading holds the plan's work, with how many tasks it leaves to do."""
    doubt = read(text, name, TaskFile()).doubt or ""
    if doubt.startswith(_WORK_HAS_NO_BOXES):  # Each unit would read only the boxes.
        return {}
    counts = {}
    for unit in _UNITS:
        with suppress(QueueError):
            document = read(text, name, TaskFile(unit=unit))
            if not document.doubt and _holds_the_work(outline.parse(text, name), document.items):
                counts[unit] = sum(item.state == "open" for item in document.items)
    return counts


def _holds_the_work(parsed: Outline, items: list[Item]) -> bool:
    """Return whether the open items are work, and are no less than the work that they leave out."""
    to_do = [item for item in items if item.state == "open"]
    above = [[heading.text for heading in parsed.enclosing(item.line)] for item in to_do]
    if all(map(not_now.are_criteria, above)):
        return False
    if not any(item.boxes for item in items) and headed.Headed(parsed).doubt_about_being_work():
        return False
    return sum(len(item.boxes) or 1 for item in to_do) >= len(_left_out(parsed, items))


def _settled(document: Document, options: TaskFile) -> Document:
    """Return a JSON list with its holds passed down, and in the order that the user chose."""
    not_now.keep_what_is_needed(document.items, [False] * len(document.items))
    _pass_down_holds(document.items)
    if options.order:
        document.order = _ORDERS[options.order](document.items)
    return document


def _new_markdown(text: str, name: str, options: TaskFile) -> Document:
    """Read a file by its dialect, or else by its shape, if that shows what its work is."""
    parsed = outline.parse(text, name)
    document = _markdown(parsed, options)
    if _WORK_HAS_NO_BOXES in (document.doubt or ""):
        return _by_sure_headings(text, name, options) or document
    if document.items or parsed.boxes or parsed.front_matter.get("kind") == "agent-queue":
        return document
    if options.unit:
        return _markdown(parsed, replace(options, written_in="sections"))
    if bullets.are_the_plan(parsed):
        return _bulleted(parsed, options)
    if by_headings := _by_sure_headings(text, name, options):
        return by_headings
    parsed = outline.parse(text, name, repairs.BOLD_LABEL)
    if bullets.are_sorted_by_topic(parsed):
        return _bulleted(parsed, options, by_topic=True)
    parsed = outline.parse(text, name)
    if marked.Marked(parsed).are_the_plan():
        return _markdown(parsed, replace(options, written_in="sections"))
    return document


def _by_sure_headings(text: str, name: str, options: TaskFile) -> Document | None:
    """Read a plan by its numbered headings and labels, if they hold its work and its progress."""
    parsed = outline.parse(text, name, repairs.NUMBERED_LABEL)
    if not parsed.boxes and not headings.is_called_a_plan(parsed):
        return None
    # A tick outside the sections may say that one of them is done.
    if any(box.mark for box in asides.outside_the_sections(parsed)):
        return None
    document = _in_headings(parsed, options)
    if document.doubt or sum(bool(item.description) for item in document.items) < 2:
        return None
    return document


def _in_headings(parsed: Outline, options: TaskFile) -> Document:
    """Read a plan's numbered headings as its tasks, whatever boxes it has beside them."""
    why = "not queued: the tasks of this plan are its numbered headings"
    asides.hide(parsed, asides.outside_the_sections(parsed), why)
    document = _markdown(parsed, replace(options, written_in="headings"))
    document.written_in = "headings"
    return document


def _bulleted(parsed: Outline, options: TaskFile, by_topic: bool = False) -> Document:
    """Read a plan's bullets of work as if each had a box. Numbered ones run in their order."""
    lines = bullets.of_work(parsed, by_topic)
    if not lines:
        return _markdown(parsed, options)

    order = options.order or _chosen(parsed, "order", tuple(_ORDERS))
    if not order and bullets.are_numbered(parsed, lines):
        order = "sequential"
    labels = repairs.BOLD_LABEL if by_topic else None
    with_boxes = outline.parse(bullets.with_boxes(parsed, lines), parsed.name, labels)
    document = _markdown(with_boxes, replace(options, unit="top", order=order))
    unboxed = set(lines)
    for item in document.items:
        item.boxes = {line: entry for line, entry in item.boxes.items() if line not in unboxed}
    document.kind = "bulleted"
    document.written_in = "topics" if by_topic else "bullets"
    document.skipped += bullets.notes(parsed, by_topic)
    return document


def _markdown(parsed: Outline, options: TaskFile) -> Document:
    """Read a markdown list in the first dialect that recognises it.

    The options, or else the front matter, may override that dialect's unit and order.
    """
    is_ours = parsed.front_matter.get("kind") == "agent-queue"
    if not is_ours:
        outline.attach_labels(parsed)
        asides.set_aside(parsed)
    unit = options.unit or _chosen(parsed, "unit", _UNITS)
    dialect = Dialect(parsed) if is_ours else _dialect_of(parsed, unit, options)
    order = options.order or _chosen(parsed, "order", tuple(_ORDERS))

    items = _items(dialect, unit)
    if not is_ours:
        _hold_what_is_not_for_now(parsed, items)
    _pass_down_holds(items)

    own = {item.line for item in items}
    skipped = [note for note in parsed.hidden if note[0] not in own] + _not_tasks(dialect, items)
    skipped += _without_a_box(parsed, items)
    doubt = None
    if not unit and not is_ours:
        doubt = dialect.doubt()
    if isinstance(dialect, headed.Headed):
        skipped += headings.nearly_numbered(parsed, items) + dialect.guesses()
        if not order:
            skipped += dialect.unread_dependencies()
    if isinstance(dialect, (kiro.Kiro, openspec.OpenSpec)):
        skipped += _passed_over(parsed, items)
    if not is_ours and type(dialect) in _BOXES_ALONE:
        passed_over = _passed_over(parsed, items)
        skipped += passed_over
        if not unit and items and len(passed_over) > _count_sections(items):
            line, _ = passed_over[0]
            doubt = f"{_WORK_HAS_NO_BOXES} (line {line})"
    if unit and not is_ours:
        skipped += _unless_named(_left_out(parsed, items), skipped)
        skipped += _unless_named(outside.most_of_the_text(parsed, items), skipped)

    arranged = _ORDERS[order](items) if order else dialect.arrange(items)
    if not is_ours:
        skipped += loose_dependencies.link(items, parsed.boxes)
        skipped += cautions.about(parsed, items)
        skipped += _unless_named(outside.sections(parsed, items), skipped)
    if not is_ours and type(dialect) is Dialect and not unit:
        skipped += _unless_named(bullets.beside_boxes(parsed, items), skipped)
    if not is_ours and not order:
        skipped += cautions.about_order(parsed, items, arranged)
        skipped += _unless_named(outside.orders(parsed, items), skipped)
    if not items and not skipped and not options.written_in:
        skipped += bullets.first_step(parsed)
    numbering = None
    if isinstance(dialect, headed.Headed) and dialect.has_sections() and not parsed.boxes:
        numbering = dialect.numbering()
    for_every_task = preamble.of(parsed, items)
    for item in items:
        item.list_title = parsed.title
        item.preamble = for_every_task
    return Document(
        kind=dialect.kind,
        unit=unit or dialect.unit,
        order=arranged,
        items=items,
        skipped=skipped,
        tolerates_cycles=dialect.tolerates_cycles,
        doubt=doubt,
        written_in="sections" if isinstance(dialect, marked.Marked) else None,
        numbering=numbering,
    )


def _unless_named(notes: Iterable[Note], named: list[Note]) -> list[Note]:
    """Return one note for each of these lines that has none yet."""
    lines = {line for line, _ in named}
    return [(line, why) for line, why in dict(notes).items() if line not in lines]


def _dialect_of(parsed: Outline, unit: str | None, options: TaskFile) -> Dialect:
    """Return the first dialect that recognises the file. The last one recognises any.

    No unit names the steps of a phase, so choosing one is the way to run whole phases.
    When a list loses its boxes, the headings and tables that are left do not become its tasks.
    Nor does a plan of headings lose them to a box, a table or more text.
    """
    if options.written_in == "sections" and marked.Marked(parsed).is_recognised():
        return marked.Marked(parsed)
    if options.numbering and unit in (None, "section"):
        as_before = _numbered_as(parsed, options.numbering, unit)
        if as_before.has_sections():
            return as_before

    ruled_out: tuple[type[Dialect], ...] = ()
    if unit:
        ruled_out = _STEPS
    elif options.written_in == "headings":
        ruled_out = tuple(set(DIALECTS) - {*_OF_HEADINGS, Dialect})
    elif options.written_in:
        ruled_out = (task_table.TaskTable, *_OF_HEADINGS)
    dialects = (kind(parsed) for kind in DIALECTS if kind not in ruled_out)
    found = next(dialect for dialect in dialects if dialect.is_recognised())
    if options.written_in == "headings" and type(found) is Dialect and parsed.boxes:
        return headed.Headed(parsed)  # Those boxes are the checklists of its sections.
    return found


def _numbered_as(parsed: Outline, known: Numbering, unit: str | None) -> headed.Headed:
    """Return the dialect in which a plan's headings were read before."""
    if known.of == "list":
        return listed.Listed(parsed, known)
    if known.of == "steps" and not unit:
        return counted.CountedSteps(parsed, known) if known.word else headed.Steps(parsed)
    return counted.Counted(parsed, known) if known.word else headed.Headed(parsed)


def _items(dialect: Dialect, unit: str | None) -> list[Item]:
    """Return the tasks in the chosen unit. If the dialect finds none, any box may be one."""
    if not unit:
        return dialect.items()
    items = dialect.items() if unit == dialect.unit else _overridden(dialect, unit)
    return items or _overridden(Dialect(dialect.outline), unit)


def _count_sections(items: list[Item]) -> int:
    """Return how many sections have tasks, or 0 if all the tasks are done."""
    if all(item.state == "done" for item in items):
        return 0
    return len({item.headers for item in items})


def _chosen(parsed: Outline, key: str, choices: tuple[str, ...]) -> Any:
    """Return the front matter's choice for this key, or None if it makes none."""
    value = str(parsed.front_matter.get(key, "")).lower()
    if value in choices:
        return value
    if not value or value.isdigit():  # Site generators number their pages with `order`.
        return None
    message = f"{parsed.name}: `{key}` must be {' or '.join(choices)}."
    raise QueueError("bad_front_matter", message, f"edit {parsed.name}")


def _overridden(dialect: Dialect, unit: str) -> list[Item]:
    """Return the tasks in a unit that the user chose in place of the dialect's own."""
    if unit == "section":
        return units.by_section(dialect.outline, dialect.read)
    return units.by_box(dialect.outline, dialect.read, dialect.is_task, nested=unit == "leaf")


def _hold_what_is_not_for_now(parsed: Outline, items: list[Item]) -> None:
    """Hold the items that say they are done, or whose header or label says they are no work now.

    One whose own box makes it optional stays so, even if another task names it.
    """
    labels = {box.line: box.label for box in parsed.boxes}
    labelled = [(item, (*item.headers, labels.get(item.line, ""))) for item in items]
    with_own_box = [(item, above) for item, above in labelled if item.line in item.boxes]
    for item, _ in with_own_box:
        statuses.hold_if_disputed(item, parsed.lines[item.line - 1])
    not_now.hold_remarks(with_own_box)

    by_its_box = [item.optional and item.boxes.get(item.line) == "" for item in items]
    for item, above in labelled:
        not_now.hold(item, above)
    not_now.keep_what_is_needed(items, by_its_box)


def _pass_down_holds(items: list[Item]) -> None:
    """Hold the open children of each held item."""
    for item in items:
        if item.parent is None or items[item.parent].state != "held":
            continue
        item.optional |= items[item.parent].optional
        if item.state == "open":
            item.state = "held"
            item.held_because = "the box above it is held"


def _passed_over(parsed: Outline, items: list[Item]) -> list[Note]:
    """Return the line of each heading or table that looks like work, in a list of boxes."""
    of_tasks = filter(task_table.is_of_tasks, tables.find(parsed))
    found = [(table.line, "a table, in a list of boxes") for table in of_tasks]
    return _bare_headings(parsed, items) + found


def _left_out(parsed: Outline, items: list[Item]) -> list[Note]:
    """Return the line of each open heading or row that is in no task."""
    rows = sorted(set(task_table.open_rows(parsed)) - lines_of(items))
    return _bare_headings(parsed, items) + [(row, "not queued: a table's open row") for row in rows]


def _bare_headings(parsed: Outline, items: list[Item]) -> list[Note]:
    """Return the line of each open numbered heading that has no boxes, and is in no task."""
    taken = lines_of(items)
    with_boxes = {heading for box in parsed.boxes for heading in box.headings}
    with_boxes |= headings.repeated_as_boxes(parsed)
    bare = [each for each in headings.numbered_headings(parsed) if each not in with_boxes]
    return [
        (item.line, "a heading with no boxes, in a list of boxes")
        for item in units.by_heading(parsed, bare)
        if item.state == "open" and item.line not in taken
    ]


def _without_a_box(parsed: Outline, items: list[Item]) -> list[Note]:
    """Return the line of each bullet that looks like work, and that no agent would be shown."""
    to_do = [item for item in items if item.state != "done"]
    shown = lines_of(to_do)
    why = "it looks like work, but has no box: write `- [ ]`"
    return [(line, why) for line in parsed.bullets_of_work() if line not in shown]


def _not_tasks(dialect: Dialect, items: list[Item]) -> list[Note]:
    """Return the line of each box that is no task, with the reason."""
    own = {item.line for item in items}
    inside: set[int] = set()
    for item in items:
        inside.update(range(item.line + 1, item.end + 1))

    skipped = []
    for box in dialect.outline.boxes:
        if box.line in own or box.mark == "P":  # That is spec-kit's key to its `[P]`.
            continue
        if box.line in inside:
            skipped.append((box.line, "part of a task's checklist"))
        else:
            skipped.append((box.line, dialect.why_no_task))
    above = {heading for line in own for heading in dialect.outline.enclosing(line)}
    for heading in dialect.outline.headings:
        if heading.mark == "" and heading not in above:
            skipped.append((heading.line, "a box in a heading, in a list of other tasks"))
    return skipped
