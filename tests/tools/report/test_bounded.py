import math
import pickle

import numpy as np
import pytest

from cmvr_es.tools.report.bounded import BINS, Capped, Envelope, Histogram
from cmvr_es.tools.report.clocks import Anchors, Clock
from cmvr_es.tools.report.svg import Trace, plot


def test_an_envelope_keeps_one_spike_in_a_long_run_and_does_not_grow():
    envelope, sizes = Envelope(1, 0.001), []
    for tick in range(51_200):
        envelope.add(tick / 100, 9.0 if tick == 777 else 1.0)
        if tick + 1 in (5_120, 51_200):
            sizes.append(len(pickle.dumps(envelope)))
    times, low, high = envelope.channel(0)
    assert (len(times), sizes[0]) == (BINS, sizes[1])
    assert (np.nanmin(low), np.nanmax(high)) == (1.0, 9.0)
    assert times[np.nanargmax(high)] == pytest.approx(7.77, abs=0.5)


def test_a_line_is_not_drawn_across_a_stretch_with_no_values():
    envelope = Envelope(1, 0.1)
    for tick in (*range(100), *range(200, 300), *range(300, 400), *range(400, 500)):
        envelope.add(tick / 100, math.inf if 300 <= tick < 400 else 1.0)
    chart = plot("", [Trace("ume", *envelope.channel(0))], [], 5.0, least_span=1.0)
    assert chart.count("Z") == 3


def test_percentiles_are_within_a_bin_of_the_truth():
    histogram, values = Histogram(), np.random.default_rng(0).lognormal(-6.0, 1.0, 5000)
    assert histogram.percentile(50) is None
    for value in (*values, math.nan):
        histogram.add(value)
    for percent in (50, 99):
        assert histogram.percentile(percent) == pytest.approx(np.percentile(values, percent), rel=0.015)
    assert histogram.percentile(100) == values.max()


def test_a_capped_list_keeps_both_ends_and_counts_the_rest():
    capped = Capped(4)
    for item in range(100):
        capped.append(item)
    assert (list(capped), capped.total, capped.omitted) == ([0, 1, 98, 99], 100, 96)


def test_alignment_follows_drift_for_hours_and_ignores_other_sessions():
    anchors = Anchors()
    anchors.see("before a reboot", -1.0, 5.0, -0.999)
    for now in range(0, 20_000, 2):
        held_up = 0.05 * (now % 6 == 0)
        anchors.see("s", now, 700.0 + (now + 0.001) * 1.0001, now + 0.002 + held_up)
    clock = Clock(kept := anchors.within({"s"}))
    assert len(kept) <= 2048
    for now in (100.0, 9_000.0, 19_900.0):
        assert clock(700.0 + now * 1.0001) == pytest.approx(now, abs=0.001)
