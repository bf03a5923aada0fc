import pytest

from cmvr_es.algorithms.drag import Drag
from cmvr_es.base.joint_records import Reading, Target
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import Dynamics, RigidBody
from cmvr_es.base.settings.loading import load_robot_settings
from tests.planners import RAISED

BODY = RigidBody(load_model("openarm_right"))


def drag_with(**keys):
    return Drag(load_robot_settings(None, {f"right.{key}": keys[key] for key in keys}).right)


def left_of(drag, effort, now, speed):
    reading, body = Reading(count=8), Dynamics(load_model("openarm_right"))
    reading.q[:8], reading.dq[:8], left = RAISED, (speed,) * 8, Target.of(effort, effort).q
    body.steady_torque(reading.q, reading.dq)
    drag.remove(left, now, reading, body, body.torque[:])
    return left[:8]


@pytest.mark.parametrize("sign", [1.0, -1.0])
@pytest.mark.parametrize(
    ("effort", "speed", "left"),
    [(2.0, 1.0, 1.3), (0.6, 1.0, 0.0), (-0.6, 1.0, -0.6), (0.6, 0.0, 0.6), (0.0, 1.0, 0.0)],
)
def test_friction_only_ever_shrinks_an_effort(sign, effort, speed, left):
    drag = drag_with(friction={"coulomb": 0.5, "viscous": 0.2})
    assert left_of(drag, (sign * effort,) * 8, 0.0, sign * speed) == pytest.approx((sign * left,) * 8)


@pytest.mark.parametrize("period", [0.00125, 0.01])
def test_a_steady_acceleration_is_taken_out_at_any_rate(period):
    drag, still = drag_with(rotor_inertia=0.1), (0.0,) * 8
    assert left_of(drag, (9.0,) * 8, 0.0, 1.0) == pytest.approx((9.0,) * 8), (
        "one reading shows no acceleration"
    )
    for tick in range(1, round(0.4 / period)):
        left = left_of(drag, (9.0,) * 8, tick * period, 1.0 + 2.0 * tick * period)
    links = zip(BODY.torque(RAISED, still, (2.0,) * 8), BODY.torque(RAISED, still), strict=True)
    expected = [9.0 - max(0.0, moving - held + 0.1 * 2.0) for moving, held in links]
    assert left == pytest.approx(expected, abs=1e-4)
