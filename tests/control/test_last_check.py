import math
from functools import partial
from itertools import pairwise

import pytest

from cmvr_es.base.faults import Code
from cmvr_es.base.joint_records import MotorCommand, Reading
from cmvr_es.base.joints import ArmReading, ServoCommand, zeros
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.control.last_check import LastCheck
from tests.benches import PERIOD, POSE
from tests.entries import screen

ROBOT, UME = load_robot_settings(None, None), load_ume_settings(None, None)
SERVO, OPENARM = ROBOT.servo, load_model("openarm_right")
CODES = {
    "q": Code.DENIED_POSITION,
    "dq": Code.DENIED_SPEED,
    "kp": Code.DENIED_GAINS,
    "kd": Code.DENIED_GAINS,
    "torque": Code.DENIED_TORQUE,
}


class Checked:
    """A last check that has just let `good` by."""

    def __init__(self, kind):
        if kind == "follower":
            self.check = LastCheck.for_follower(OPENARM, ROBOT)
            self.good = ServoCommand(POSE, (0.5,) * 8, SERVO.kp, SERVO.kd, (0.5,) * 8)
        else:
            self.check = LastCheck.for_exoskeleton(load_model("ume_right"), UME)
            self.good = ServoCommand(*[zeros(8)] * 4, (0.5,) * 8)
        self.reading = Reading()
        self.reading.take(ArmReading(0.0, POSE, zeros(8), zeros(8), zeros(8), (True,) * 8))
        assert self.offer() == self.good

    def offer(self, joint=0, may_let_down=False, **changes):
        (wanted := MotorCommand()).take(self.good)
        for part, value in changes.items():
            getattr(wanted, part)[joint] = value
        screen(self.check, wanted, self.reading, may_let_down, PERIOD)
        return self.check.passed.plain()

    def denial(self, joint, **changes):
        self.offer(joint, **changes)
        return self.check.denial.code


@pytest.mark.parametrize("kind", ["follower", "exoskeleton"])
@pytest.mark.parametrize("part", CODES)
def test_no_part_of_any_joints_command_may_be_nan_or_infinite(kind, part):
    arm = Checked(kind)
    for joint in range(8):
        for bad in (math.nan, math.inf, -math.inf):
            assert arm.offer(joint, **{part: bad}) == arm.good._replace(dq=zeros(8))
            assert (arm.check.denial.code, arm.check.denial.joint) == (
                CODES[part],
                OPENARM.joint_names[joint],
            )
            assert (arm.offer(), arm.check.denial.code) == (arm.good, Code.NONE)


@pytest.mark.parametrize("joint", range(8))
def test_each_part_of_a_followers_command_passes_up_to_its_bound_and_no_further(joint):
    arm, lead = Checked("follower"), SERVO.contact_torque[joint] / SERVO.kp[joint]
    for part, middle, reach in (
        *(("q", POSE[joint], sign * lead) for sign in (1, -1)),
        *(("dq", 0.0, sign * SERVO.max_velocity[joint]) for sign in (1, -1)),
        *(("kp", SERVO.kp[joint] / 2, sign * SERVO.kp[joint] / 2) for sign in (1, -1)),
        ("kd", 0.0, max(SERVO.kd[joint], SERVO.lowering_kd[joint])),
        ("kd", 0.1, -0.1),
    ):
        denials = [arm.denial(joint, **{part: middle + share * reach}) for share in (1.0, 1.001)]
        assert denials == [Code.NONE, CODES[part]], part


def test_however_softly_a_joint_is_not_pulled_far_outside_its_range_unless_it_is_there():
    arm, far = Checked("follower"), OPENARM.upper[3] + 0.51
    assert [arm.denial(3, q=q, kp=0.1) for q in (far - 0.02, far)] == [Code.NONE, Code.DENIED_POSITION]
    arm.reading.q[3] = far
    assert not arm.denial(3, q=far)


@pytest.mark.parametrize("joint", range(8))
def test_the_exoskeleton_is_given_no_position_gain_no_speed_and_only_its_own_damping(joint):
    arm, damping = Checked("exoskeleton"), UME.loop.damping[joint]
    assert arm.denial(joint, q=POSE[joint], kp=1e-9) == Code.DENIED_GAINS
    assert arm.denial(joint, dq=1e-9) == Code.DENIED_SPEED
    assert [arm.denial(joint, kd=kd) for kd in (damping, 1.001 * damping)] == [Code.NONE, Code.DENIED_GAINS]


@pytest.mark.parametrize(
    ("kind", "limits"), [("follower", ROBOT.gate.max_torque), ("exoskeleton", UME.guard.max_torque)]
)
def test_a_finite_feed_forward_is_clipped_and_not_denied(kind, limits):
    arm = Checked(kind)
    for joint, most in enumerate(limits):
        for asked, given in ((0.999, 0.999), (1.001, 1.0), (-1e300, -1.0)):
            assert arm.offer(joint, dq=0.0, torque=asked * most).torque[joint] == given * most
            assert not arm.check.denial.code


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_the_feed_forward_gives_way_so_that_the_whole_command_is_within_the_limit(sign):
    pull, most = sign * 0.1 * SERVO.kp[0], ROBOT.gate.max_torque[0]
    pulling = partial(Checked("follower").offer, 0, q=POSE[0] + sign * 0.1, dq=0.0)
    assert pulling(torque=sign * most).torque[0] + pull == pytest.approx(sign * most)
    assert pulling(torque=-sign * most).torque[0] == -sign * most


def test_a_denied_follower_holds_with_a_bounded_force_when_it_is_pushed():
    arm = Checked("follower")
    arm.reading.q[1] += 0.4
    held = arm.offer(kd=math.nan)
    assert (held.q, held.torque, held.kp[0]) == (POSE, arm.good.torque, SERVO.kp[0])
    assert held.kp[1] * 0.4 == pytest.approx(SERVO.contact_torque[1])


def test_a_follower_is_as_firm_as_before_once_the_push_is_over():
    arm = Checked("follower")
    arm.reading.q[1] += 0.4
    arm.offer(kd=math.nan)
    arm.reading.q[1] -= 0.39
    assert arm.offer(kd=math.nan).kp == SERVO.kp


@pytest.mark.parametrize(
    ("kind", "most", "seconds", "damping"),
    [
        ("follower", ROBOT.gate.max_torque[0], SERVO.lowering_s / 2, SERVO.lowering_kd),
        ("exoskeleton", UME.guard.max_torque[0], UME.loop.ramp_s, UME.loop.damping),
    ],
)
def test_a_denied_arm_that_may_be_let_down_loses_its_torque_gradually_under_damping(
    kind, most, seconds, damping
):
    arm, ticks = Checked(kind), round(seconds / PERIOD)
    arm.offer(torque=most)
    sent = [arm.offer(may_let_down=True, torque=math.nan) for _ in range(ticks + 1)]
    assert {(command.kp, command.dq, command.kd) for command in sent} == {(zeros(8), zeros(8), damping)}
    assert max(abs(a.torque[0] - b.torque[0]) for a, b in pairwise(sent)) == pytest.approx(most / ticks)
    assert sent[-1].torque == zeros(8)
