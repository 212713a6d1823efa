"""The merge train's planner on simulated work, where only checks and agents take time and no check names a test."""

import heapq
import random
from itertools import count
from statistics import mean

from night_model import CHECK_SECONDS, SLOTS, draw, ideal
from scratch import report

from agent_queue.core.landing import batch_sizing, learning, planner
from agent_queue.core.landing.jobs import Branch, Observation, Policy, Publish, Reject, Start
from agent_queue.core.landing.train_state import TrainState

ROUNDS = 20


def play(work, width, are_independent, slots=SLOTS, repairs=True):
    """Return how long the work takes, and how many checks are begun."""
    ready, events, order = [(task, 0) for task in range(len(work))], [], count()
    state, attempts, outcomes = TrainState("0"), [], []
    state.green_targets.add((None, state.tip))
    now, free, left = 0, slots, len(work)
    while left:
        while ready and free:
            task, attempt = heapq.heappop(ready)
            free -= 1
            heapq.heappush(
                events, (now + work[task][attempt], next(order), "worked", (task, attempt))
            )
        state.policy = Policy(
            width, are_independent, recent_failures=outcomes[-batch_sizing.WINDOW :]
        )
        action = None if events and events[0][0] <= now else planner.next_action(state)
        if isinstance(action, Start):
            for job in action.jobs:
                is_bad = any(
                    attempts[each][1] + 1 < len(work[attempts[each][0]]) for each in job.members
                )
                ending = (
                    state.begin(job, action.is_trusted).number,
                    Observation("failed" if is_bad else "passed"),
                )
                heapq.heappush(events, (now + CHECK_SECONDS, next(order), "checked", ending))
        elif isinstance(action, Publish):
            members = action.run.job.members
            state.land(members, str(action.run.number))
            learning.read_results(state)
            left -= len(members)
            outcomes += [False] * len(members)
        elif isinstance(action, Reject):
            task, attempt = attempts[action.member]
            state.drop(action.member)
            learning.read_results(state)
            outcomes.append(True)
            if repairs:
                heapq.heappush(ready, (task, attempt + 1))
            else:
                left -= 1
        else:
            now, _, what, about = heapq.heappop(events)
            if what == "checked":
                learning.finish(state, *about)
                continue
            free += 1
            is_repair = about[1] > 0
            state.admit(
                len(attempts),
                Branch(is_repair, own_base="older" if repairs else None, began_on_green=True),
            )
            attempts.append(about)
    return now, state.started


def waiting_branches(seed):
    bad = random.Random(seed).sample(range(30), 3)
    return [[0] * (2 if number in bad else 1) for number in range(30)]


if __name__ == "__main__":
    nights = [draw(seed) for seed in range(ROUNDS)]
    for width in (1, 2, 4, 8, 16):
        for are_independent in (False, True) if width > 1 else (False,):
            name = f"{width} checks, {'as a number' if are_independent else 'as `auto`'}"
            played = [play(work, width, are_independent) for work in nights]
            ratio = mean(
                seconds / ideal(work) for (seconds, _), work in zip(played, nights, strict=True)
            )
            piles = [
                play(waiting_branches(seed), width, are_independent, repairs=False)
                for seed in range(ROUNDS)
            ]
            pile = mean(seconds for seconds, _ in piles) / CHECK_SECONDS
            report(
                name,
                f"a night: {ratio:.2f}x the ideal; 30 branches, 3 bad: {pile:.1f} checks' time",
            )
