from random import Random

import pytest
from support import morning
from support.night import Night

pytestmark = pytest.mark.crash


def test_accidents_and_kills_during_a_run(tmp_path):
    night = Night(tmp_path, Random(1), tasks=6)
    night.endure(faults=15)
    assert len(night.faults) >= 5
    morning.verify(night)
