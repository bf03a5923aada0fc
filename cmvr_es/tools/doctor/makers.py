"""The checks of an arm that has a controller of its own. It is only read, through the edge's own driver."""

import time
from contextlib import closing

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import ArmReading, ServoCommand, zeros
from cmvr_es.devices.arm import ArmSetup, RobotArm
from cmvr_es.devices.driver_process import DriverProcess, OpenBlockingArm
from cmvr_es.devices.socketcan import exclusive_use
from cmvr_es.tools.doctor.checks import Check, blocked, failed, passed

MAKERS_CHECKS = ("connection", "controller", "pose")
_PATIENCE, _PERIOD = 3.0, 0.01
_MARGIN = 0.05
"""Radians past a joint's range."""


def check_makers_arm(driver: OpenBlockingArm, setup: ArmSetup) -> list[Check]:
    model = setup.model
    connection, controller, pose = (f"{model.side}.{name}" for name in MAKERS_CHECKS)
    try:
        with exclusive_use(setup.interface), closing(DriverProcess(driver, setup)) as arm:
            reading = _first_reading(arm, len(model.joints))
    except CmvrError as error:
        return [driver_failure(connection, str(error)), *blocked([controller, pose], connection)]
    parts = "arm and its gripper answer" if len(model.joints) > model.tool.after_joint else "arm answers"
    reached = passed(connection, f"the {parts} at {setup.interface}")
    if reading.fault:
        return [reached, driver_failure(controller, reading.fault), *blocked([pose], controller)]
    outside = [
        f"{name} reads {q:.2f} rad"
        for name, q, low, high in zip(model.joint_names, reading.q, model.lower, model.upper, strict=True)
        if not low - _MARGIN <= q <= high + _MARGIN
    ]
    fix = f"Move the arm into its range with its maker's tools, or correct {model.side}.model."
    return [
        reached,
        passed(controller, "it reports no error"),
        failed(pose, f"outside the model's range: {', '.join(outside)}", fix)
        if outside
        else passed(pose, "every joint is within the model's range"),
    ]


def _first_reading(arm: RobotArm, count: int) -> ArmReading:
    deadline, nothing = time.monotonic() + _PATIENCE, ServoCommand(*[zeros(count)] * 5)
    while (reading := arm.read(now := time.monotonic())).busy:
        if now > deadline:
            raise CmvrError("the arm sends no readings: check its cable, and the computer's firewall")
        arm.servo(now, nothing)  # A driver answers only when it is spoken to. No joint is driven.
        time.sleep(_PERIOD)
    return reading


def driver_failure(name: str, words: str) -> Check:
    """A driver's words are the cause, a colon, and the fix."""
    cause, _, fix = words.rpartition(": ")
    if not cause:
        return failed(name, words, "Do that, and run this again.")
    fix = fix.replace("then send clear", "then start the edge and send clear").rstrip(".")
    return failed(name, cause, f"{fix[0].upper()}{fix[1:]}.")
