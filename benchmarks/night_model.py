"""The night that `night.py` runs and `train_plans.py` simulates."""

import heapq
import random

TASKS, SLOTS, CHECK_SECONDS = 150, 50, 6


def draw(seed=8, tasks=TASKS, broken=0.1):
    """For each task: its agent's seconds at each attempt. The first of two attempts is broken."""
    chance = random.Random(seed)
    bad = set(chance.sample(range(tasks), round(broken * tasks)))
    return [
        [round(chance.uniform(10, 30), 1) for _ in range(2 if task in bad else 1)]
        for task in range(tasks)
    ]


def ideal(work, slots=SLOTS):
    """Nothing waits: each piece of work is checked the moment it ends, and a repair takes the next free slot."""
    ready = [(task, 0) for task in range(len(work))]
    events, now, free = [], 0, slots
    while ready or events:
        while ready and free:
            task, attempt = heapq.heappop(ready)
            free -= 1
            heapq.heappush(events, (now + work[task][attempt], "worked", task, attempt))
        now, what, task, attempt = heapq.heappop(events)
        if what == "worked":
            free += 1
            heapq.heappush(events, (now + CHECK_SECONDS, "checked", task, attempt))
        elif attempt + 1 < len(work[task]):
            heapq.heappush(ready, (task, attempt + 1))
    return now


def merge_lock(work):
    """The best that one check for each attempt, one at a time, could do."""
    return min(attempts[0] for attempts in work) + CHECK_SECONDS * sum(map(len, work))
