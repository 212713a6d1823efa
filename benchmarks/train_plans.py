"""Plans for checks side by side, played against each other on simulated nights. Only checks and agents take time."""

import heapq
from itertools import count
from statistics import mean

from night_model import CHECK_SECONDS, SLOTS, draw, ideal
from scratch import report

from agent_queue.core.landing import line as lines
from agent_queue.core.landing import parallel_planner
from agent_queue.core.landing.parallel_planner import Plan, Publish, Refuse, Start

NIGHTS = 10


def prefixes(line, plan):
    """The usual speculation: each check adds one branch to the one before, and the first red one is refused."""
    current = [trial for trial in line.trials if trial.is_current and trial.members]
    for trial in sorted(current, key=lambda trial: -len(trial.members)):
        if trial.result == "passed":
            return Publish(trial, frozenset())
        if trial.is_red and len(trial.members) == 1:
            return Refuse(trial.members[0], "branch", trial)
    depth = max((len(trial.members) for trial in current), default=0)
    if len(line.running) < plan.width and depth < len(line.waiting) and not any(trial.is_red for trial in current):
        return Start("lead", line.waiting[: depth + 1])
    return None


PLANS = {
    "ours": (parallel_planner.next_step, {}),
    "ours, with one lead at a time": (parallel_planner.next_step, {"checks_per_lead": 99}),
    "ours, screening each branch alone": (parallel_planner.next_step, {"group": 1}),
    "ours, screening even on a quiet line": (parallel_planner.next_step, {"unjudged": 0}),
    "ours, with groups of 8": (parallel_planner.next_step, {"group": 8}),
    "speculative prefixes, with no reruns": (prefixes, {}),
}


def play(work, next_step, plan):
    """The night's length, and how many checks were begun."""
    ready, events, order = [(task, 0) for task in range(len(work))], [], count()
    line, attempts, now, free, landed = lines.Line(), [], 0, SLOTS, 0
    while landed < len(work):
        while ready and free:
            task, attempt = heapq.heappop(ready)
            free -= 1
            heapq.heappush(events, (now + work[task][attempt], next(order), "worked", (task, attempt)))
        step = next_step(line, plan)
        if isinstance(step, Start):
            line = lines.begin(line, step.purpose, step.members)
            is_bad = any(attempts[each][1] + 1 < len(work[attempts[each][0]]) for each in step.members)
            ending = (line.last_number, "failed" if is_bad else "passed")
            heapq.heappush(events, (now + CHECK_SECONDS, next(order), "checked", ending))
        elif isinstance(step, Publish):
            line, landed = lines.land(line, step.trial.members), landed + len(step.trial.members)
        elif isinstance(step, Refuse):
            task, attempt = attempts[step.member]
            heapq.heappush(ready, (task, attempt + 1))
            line = lines.drop(line, step.member)._replace(was_troubled=True)
        else:
            now, _, what, about = heapq.heappop(events)
            if what == "worked":
                free, line = free + 1, lines.admit(line, [len(attempts)])
                attempts.append(about)
            else:
                line = lines.finish(line, *about)
    return now, line.last_number


if __name__ == "__main__":
    nights = [draw(seed) for seed in range(NIGHTS)]
    for width in (2, 4, 8, 16):
        for name, (next_step, tuning) in PLANS.items():
            played = [play(work, next_step, Plan(width, 32, 1, **tuning)) for work in nights]
            ratio = mean(seconds / ideal(work) for (seconds, _), work in zip(played, nights, strict=True))
            report(f"{width} checks: {name}", f"{ratio:.2f}x the ideal, {mean(each[1] for each in played):.0f} checks")
