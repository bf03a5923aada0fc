import numpy as np
import pytest

from cmvr_es.tools.bench.ethercat.wire import Cycles

PERIOD = 0.001


def cycles(left, round_trip=0.0001):
    return Cycles(left, left + round_trip, 10.001)


@pytest.mark.parametrize("phase", [0.0, 0.1, 0.5, 0.95])
def test_a_punctual_master_is_not_late_whatever_its_phase(phase):
    jitter = np.random.default_rng(0).uniform(0.0, 0.1, 10_002)
    assert cycles((np.arange(10_002) + phase + jitter) * PERIOD).late_pct == 0.0


def test_a_master_that_follows_a_drifting_clock_is_not_late():
    assert cycles(np.arange(10_002) * PERIOD * (1 + 100e-6)).late_pct < 0.02


def test_skipped_cycles_slow_replies_and_bursts_are_all_late():
    left = (np.arange(10_001) + 0.3) * PERIOD
    assert cycles(np.delete(left, slice(1000, 2000))).late_pct == pytest.approx(10.0)
    assert cycles(left, np.where(np.arange(10_001) % 100 == 50, PERIOD, 0.0001)).late_pct == pytest.approx(
        1.0
    )
    left[50::100] = left[51::100] - 0.00005  # Made up for, just before the next.
    assert cycles(left).late_pct == pytest.approx(1.0)
