"""Whether the arm on a bus is the one that the settings mean, and stands where it can."""

from cmvr_es.base.faults import Fault
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao.codec import Codec
from cmvr_es.devices.damiao.motor import Motor
from cmvr_es.tools.doctor.checks import Check, Commands, failed, passed, to_type, warning
from cmvr_es.tools.doctor.motors import Reports, has_ranges_of

_KINDS = {"robot": ("openarm", "an OpenArm"), "ume": ("ume", "an exoskeleton")}


def check_role(edge: str, model: ArmModel, reports: Reports) -> Check | None:
    """The two machines have different shoulder motors. None if the motors are those of neither."""
    key, (other_kind, other_name) = f"{model.side}.role", _KINDS["ume" if edge == "robot" else "robot"]
    ours, theirs = (_has_motors_of(m, reports) for m in (model, load_model(f"{other_kind}_{model.side}")))
    if ours and theirs:
        fix = f"Follow the cable of {model.side}.interface to the arm."
        return warning(key, f"cannot tell this arm from {other_name}: they have the same motors", fix)
    if theirs:
        fix = f"Exchange the leader's and the follower's CAN cables, or correct {model.side}.interface."
        return failed(key, f"these are the motors of {other_name}, but the settings are for {edge}-edge", fix)
    return passed(key, f"the motors are this model's, not those of {other_name}") if ours else None


def check_pose(setup: ArmSetup, reports: Reports, commands: Commands) -> Check:
    key, motors = f"{setup.model.side}.pose", _posed(setup, reports)
    if problems := [problem for motor in motors if (problem := _misplacement(motor))]:
        advice = "If it is the intended arm, and no joint is a full turn off, calibrate it again:"
        return failed(key, "; ".join(problems), to_type(advice, commands.on_arm("calibrate")))
    return passed(key, " ".join(f"{motor.q:z.2f}" for motor in motors) + " rad")


def check_side(setup: ArmSetup, other: ArmSetup | None, reports: Reports) -> Check:
    """Both sides have the same motors and ids, so only the pose can tell. `other` is None if uncalibrated."""
    side = setup.model.side
    key, other_side = f"{side}.side", "left" if side == "right" else "right"
    by_hand = f"Move a joint of the {side} arm by hand, and run this again: {side}.pose must show it."
    if other is None:
        return warning(key, f"cannot tell left from right: the {other_side} arm has no calibration", by_hand)
    ours, theirs = (not any(map(_misplacement, _posed(arm, reports))) for arm in (setup, other))
    if ours and not theirs:
        return passed(key, f"the pose fits the {side} arm, and not the {other_side}")
    if theirs and not ours:
        fix = "Exchange the two arms' CAN cables, or the values of right.interface and left.interface."
        return failed(key, f"the pose fits the {other_side} arm, not the {side}: the buses look swapped", fix)
    return warning(
        key, f"cannot tell left from right: the pose fits {'both' if ours else 'neither'}", by_hand
    )


def _misplacement(motor: Motor) -> str:
    motor.is_out_of_place(problem := Fault())
    return str(problem)


def _has_motors_of(model: ArmModel, reports: Reports) -> bool:
    return all(
        joint.motor
        and number in reports
        and reports[number].is_complete
        and has_ranges_of(joint.motor, reports[number])
        for number, joint in enumerate(model.joints, start=1)
    )


def _posed(setup: ArmSetup, reports: Reports) -> list[Motor]:
    """The driver's own view of each joint, so that this and torque-on agree on what is plausible."""
    motors = [Motor(setup, index, may_be_enabled=False) for index in range(len(setup.model.joints))]
    mounts = zip(motors, setup.calibration.direction, setup.calibration.offset, strict=True)
    for motor, direction, offset in mounts:
        report = reports[motor.id]
        assert report.feedback is not None
        motor.q = Codec(report.ranges, direction, offset).feedback(report.feedback).q
    return motors
