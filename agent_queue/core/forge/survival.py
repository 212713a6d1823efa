"""Whether a task's work is still in a pull request that people have edited."""

from collections.abc import Collection, Mapping, Sequence

from agent_queue.core.gate.findings import Edit


def is_taken_out(
    work: Sequence[Edit], merged: Mapping[str, str | None], rewritten: Collection[str]
) -> bool:
    """Return whether most of the work is missing from what was merged.

    `merged` has the last text of each file that has changed since the work. Work is not missing
    from a file that others have `rewritten`, nor if its lines were moved to such a file.
    """
    moved = {line for path in rewritten for line in _lines(merged.get(path))}
    missing = 0
    total = 0
    for edit in work:
        added = _lines(edit.after) - _lines(edit.before)
        weight = max(1, len(added))
        total += weight

        now = merged.get(edit.path, edit.after)
        if now == edit.before:
            is_gone = True
        elif edit.path in rewritten:
            is_gone = False
        elif added:
            is_gone = added.isdisjoint(_lines(now))
        else:
            removed = _lines(edit.before) - _lines(edit.after)
            is_gone = bool(removed) and removed <= _lines(now)
        if is_gone and 2 * len(added & moved) <= len(added):
            missing += weight
    return 2 * missing > total


def _lines(text: str | None) -> set[str]:
    return {line.strip() for line in (text or "").splitlines() if line.strip()}
