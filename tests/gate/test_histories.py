"""Whatever has happened, all that tells of it agrees with the queue and with git.

`HISTORY_SEEDS=1-30` plays other seeds, and `HISTORY_SEEDS=7` plays one.
"""

import os

import pytest
from support import history_oracle
from support.histories import History
from support.world import Repo

STEPS = 20


def seeds():
    first, _, last = os.environ.get("HISTORY_SEEDS", "1-3").partition("-")
    return range(int(first), int(last or first) + 1)


@pytest.mark.crash
@pytest.mark.parametrize("seed", seeds())
def test_every_account_of_a_random_history_is_true(tmp_path, seed):
    history = History(Repo.create(tmp_path / "app"), seed)
    try:
        seen = history_oracle.look(history)
        for _ in range(STEPS):
            history.play_one(seen.tasks, seen.work)
            before, seen = seen, history_oracle.look(history)
            history_oracle.verify(history, seen, before)
    except Exception as error:
        error.add_note("\n".join([f"HISTORY_SEEDS={seed} played:", *history.steps]))
        raise
    finally:
        history.close()
