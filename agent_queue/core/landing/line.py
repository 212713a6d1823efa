"""What is known of the branches that wait, while several checks run side by side. `parallel_planner.py` acts on it."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from agent_queue.core.model.check import Result

# A lead is meant to land. A screen only judges its branches. The others check the bare target, or one branch as it is.
Purpose = Literal["lead", "screen", "target", "alone"]


class Trial(NamedTuple):
    number: int
    purpose: Purpose
    members: tuple[int, ...]  # stacked in this order, on the target as it then stood
    wave: int  # those of one wave began together
    on_green: bool  # that target is known to pass
    is_current: bool = True  # its commit could still become the target
    result: Result | None = None
    only_sorts: bool = False  # it was cut short, or ran on another machine: nothing lands or is blamed on its word

    @property
    def is_red(self) -> bool:
        return self.result not in (None, "passed")


class Line(NamedTuple):
    waiting: tuple[int, ...] = ()
    trials: tuple[Trial, ...] = ()
    wave: int = 0
    last_number: int = 0
    target_is_green: bool = False
    was_troubled: bool = False  # by the outcomes of recent landings
    in_doubt: frozenset[int] = frozenset()  # they were in a red trial, even if that no longer shows anything
    deferred: frozenset[int] = frozenset()  # they conflict with others that wait
    may_clash: frozenset[int] = frozenset()  # to be checked alone before they are blamed

    @property
    def has_failed(self) -> bool:
        return self.was_troubled or not self.in_doubt.isdisjoint(self.waiting)

    @property
    def running(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.result is None]


def admit(line: Line, members: Collection[int], may_clash: Collection[int] = ()) -> Line:
    return line._replace(waiting=(*line.waiting, *members), may_clash=line.may_clash.union(may_clash))


def begin(line: Line, purpose: Purpose, members: tuple[int, ...], only_sorts: bool = False) -> Line:
    trial = Trial(line.last_number + 1, purpose, members, line.wave, line.target_is_green, only_sorts=only_sorts)
    return line._replace(trials=(*line.trials, trial), last_number=trial.number)


def forget(line: Line, number: int) -> Line:
    return line._replace(trials=tuple(trial for trial in line.trials if trial.number != number))


def finish(line: Line, number: int, result: Result) -> Line:
    ended = next((trial._replace(result=result) for trial in line.trials if trial.number == number), None)
    if ended is None or (ended.is_red and not ended.is_current and not ended.on_green):  # it shows nothing
        return forget(line, number)
    trials = [ended if trial.number == number else trial for trial in line.trials]
    if ended.purpose == "target" and ended.is_current and not ended.is_red:
        trials = [trial._replace(on_green=trial.on_green or trial.is_current) for trial in trials]
        line = line._replace(target_is_green=True)
    in_doubt = line.in_doubt.intersection(line.waiting).union(ended.members if ended.is_red else ())
    return line._replace(trials=tuple(trials), wave=line.wave + 1, in_doubt=in_doubt)


def cut_short(line: Line, number: int) -> Line:
    """A branch that hangs must not hold up those beside it, so they are split as if they had failed."""
    trials = (trial._replace(only_sorts=True) if trial.number == number else trial for trial in line.trials)
    return finish(line._replace(trials=tuple(trials)), number, "failed")


def land(line: Line, members: tuple[int, ...]) -> Line:
    """A trial that was stacked on them goes on from the new target."""

    def moved(trial: Trial) -> Trial:
        if trial.is_current and trial.purpose != "alone" and trial.members[: len(members)] == members:
            return trial._replace(members=trial.members[len(members) :], on_green=True)
        return trial._replace(is_current=False)

    waiting = tuple(member for member in line.waiting if member not in members)
    line = line._replace(waiting=waiting, trials=tuple(map(moved, line.trials)), target_is_green=True)
    return _pruned(line._replace(deferred=frozenset()))


def lose_target(line: Line) -> Line:
    """Someone else has moved it."""
    trials = tuple(trial._replace(is_current=False) for trial in line.trials)
    return _pruned(line._replace(trials=trials, target_is_green=False, deferred=frozenset()))


def drop(line: Line, member: int) -> Line:
    """It was refused or withdrawn. That may explain any trial that held it, so only their passes still count."""
    kept = (trial for trial in line.trials if member not in trial.members or trial.result == "passed")
    trials = tuple(trial._replace(is_current=trial.is_current and member not in trial.members) for trial in kept)
    waiting = tuple(each for each in line.waiting if each != member)
    return _pruned(line._replace(waiting=waiting, trials=trials, deferred=frozenset()))


def _pruned(line: Line) -> Line:
    """A pass is kept for as long as it may show that a failure around it was no outage."""
    waiting = set(line.waiting)
    unsettled = [trial for trial in line.trials if trial.result != "passed" and waiting.intersection(trial.members)]
    oldest = min((trial.wave for trial in unsettled), default=line.wave)

    def matters(trial: Trial) -> bool:
        if trial.result == "passed":
            return trial.wave >= oldest or bool(waiting.intersection(trial.members))
        if trial.purpose == "target":
            return trial.is_current or trial.result is None
        return bool(waiting.intersection(trial.members)) and (
            trial.result is None or trial.is_current or trial.on_green
        )

    return line._replace(trials=tuple(filter(matters, line.trials)))
