"""The fit on the maker's present arms."""

import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.tools.fitting.judging import fit_arm
from cmvr_es.tools.fitting.sweep import plan_sweep
from tests.tools.fitting.sweeps import LOADED, PAYLOAD, on_mock_clock, swept

pytestmark = pytest.mark.slow


def test_it_weighs_a_payload_on_a_mounted_openarm_2():
    mounted = {"right.model": "openarm_v2", "right.description.mount_position": [0.0, 0.0, 0.7]}
    fit = fit_arm(*on_mock_clock(swept, mounted | LOADED))
    assert (fit.payload.mass, fit.mass_scale) == pytest.approx((PAYLOAD["mass"], 1.0), abs=0.05)


def test_an_arm_with_the_present_masses_fits_them_and_is_told_so():
    model, arm, recording = on_mock_clock(swept, {"right.model": "openarm_v1"})
    fit = fit_arm(model, arm, recording)
    assert (fit.payload, fit.mass_scale) == (None, pytest.approx(1.0, abs=0.05))
    with pytest.raises(CmvrError, match=r'right\.model = "openarm_v1"'):
        fit_arm(load_model("openarm_right"), arm, recording)


@pytest.mark.parametrize("name", ["openarm_v1", "openarm_v2"])
def test_a_left_arms_sweep_passes_the_gate(name):
    assert plan_sweep(
        load_robot_settings(None, {"arms": "left", "left.model": name}), "left", (0.0,) * 8
    ).legs


@pytest.mark.parametrize("name", ["fr3", "xarm6"])
def test_another_arm_is_not_swept(name):
    settings = load_robot_settings(None, {"right.model": name})
    with pytest.raises(CmvrError, match="laid out as OpenArm's"):
        plan_sweep(settings, "right", (0.0,) * settings.joint_count)
