"""A rig on a clock that the test keeps."""

import pytest

from cmvr_es.base.settings.loading import load_ume_settings
from cmvr_es.sim import operator
from cmvr_es.sim.rigs import rig_for


def sag(grip):
    """How far the passive arm hangs from where the wearer means it to be."""
    rig, pose = rig_for(load_ume_settings(None), "right"), (0.0, 0.0, 0.0, 1.4, *operator.READY[4:])
    rig.wear(lambda _now: pose, grip)
    for now in (0.0, 2.0, 4.0):
        rig.advance(now)
    assert rig.wearer.intent == pose
    return max(abs(goal - q) for goal, q in zip(pose[:4], rig.plant.q, strict=False))


def test_a_callable_leads_the_wearer_and_a_firmer_grip_follows_it_more_closely():
    assert sag(4.0) < sag(1.0) / 2 < 0.1


def test_physics_keeps_the_clocks_time():
    rig = rig_for(load_ume_settings(None), "right")
    for now in (5.0, 5.001, 5.003, 5.25):
        rig.advance(now)
    assert rig.plant._data.time == pytest.approx(0.25)
