from random import Random

from support import morning
from support.night import Night


def test_accidents_and_kills_during_a_run(tmp_path):
    night = Night(tmp_path, Random(1), tasks=6)
    night.endure(faults=15)
    assert len(night.faults) >= 5
    morning.verify(night)
