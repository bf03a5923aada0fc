"""A UFACTORY xArm, by position at 250 Hz through `xarm-python-sdk`, and the xArm Gripper."""

import ipaddress
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import ServoCommand
from cmvr_es.base.messages import EffortSource
from cmvr_es.devices.arm import ArmSetup, Capabilities, ServoStyle
from cmvr_es.devices.makers.arm import ConnectionLostError, MakersArm, Measured, import_sdk
from cmvr_es.devices.makers.gripper import Grip, Gripper, GripperProcess, OpenGripper

_RATE_HZ = 250.0
_TIMEOUT, _GETTING_READY = 0.5, 1.0
"""Seconds."""
_SERVO_MODE, _READY, _STOPPED, _REPORT_TORQUE = 1, 0, 4, 0
_NO_CONNECTION = (-1, 3, 8)
"""The SDK's codes: not connected, timed out, and could not send."""
_HAS_ERROR, _HAS_WARNING, _NOT_READY = 1, 2, 9
_OLDEST_FIRMWARE = (1, 9, 0)
"""The first that gives speeds and torques."""
_FIXES = {
    **dict.fromkeys((1, 2, 3), "release the emergency stop"),
    **dict.fromkeys(range(10, 18), "cycle the arm's power with its emergency stop"),
    **dict.fromkeys((19, 28), "check the gripper's cable and baud rate"),
    **dict.fromkeys((22, 23, 35), "move the arm back with UFACTORY Studio"),
    **dict.fromkeys((24, 30, 60), "lower servo.max_velocity and gate.max_tool_speed"),
    31: "see what it hit, and check the payload in UFACTORY Studio",
}
"""By the controller's error code."""


def _connect(address: str) -> Any:
    try:
        ipaddress.IPv4Address(address)  # The SDK would take anything else for a serial port.
    except ValueError:
        raise CmvrError(f"{address!r} is not an IP address: give the one on the xArm's control box") from None
    api_class = import_sdk("xarm.wrapper", "xarm").XArmAPI
    try:
        # To correct a gripper's baud rate, the SDK would clear errors and make the arm ready by itself.
        options = {"baud_checkset": False, "enable_report": False, "timed_comm": False, "forbid_uds": True}
        api = api_class(address, is_radian=True, **options)
    except Exception as error:  # It raises no narrower kind.
        raise ConnectionLostError(
            f"no connection to the xArm ({error}): check the address, the cable and the control box's power"
        ) from None
    api.set_timeout(_TIMEOUT)
    return api


def _error_in_words(code: int) -> str:
    title = import_sdk("xarm.core.config.x_code", "xarm").ControllerError(code).title["en"].rstrip(".")
    fix = _FIXES.get(code, "look it up in UFACTORY Studio")
    return f"the xArm has stopped itself (C{code}, {title}): {fix}, then send clear"


class XArm(MakersArm):
    def __init__(self, setup: ArmSetup, aside: Callable[[OpenGripper], Gripper] = GripperProcess) -> None:
        self.capabilities = Capabilities(
            setup.model.joint_names,
            ServoStyle.TIMED_GROUP,
            _RATE_HZ,
            EffortSource.MOTOR_CURRENT,
            position_controlled=True,
            has_brakes=True,
        )
        super().__init__(setup, aside)

    def _connect(self) -> None:
        api = self._api = _connect(self._setup.interface)
        if api.axis != self._links:
            wrong = f"the xArm has {api.axis} joints, and its model {self._links}: correct the arm's model"
        elif tuple(api.version_number) < _OLDEST_FIRMWARE:
            wrong = "the xArm's firmware is older than 1.9.0: update it with UFACTORY Studio"
        else:
            return
        api.disconnect()
        raise CmvrError(wrong)

    def _gripper_opener(self) -> OpenGripper:
        return partial(XArmGripper, self._setup.interface)

    def _measure(self) -> Measured:
        code, states = self._api.get_joint_states()
        self._check(code, "a request for its angles")
        q, dq, torque = states
        return Measured(q, dq, torque, self._trouble())

    def _trouble(self) -> str | None:
        code, codes = self._api.get_err_warn_code()
        self._check(code, "a request for its errors")
        return _error_in_words(codes[0]) if codes[0] else None

    def _enable(self) -> None:
        api = self._api
        self._check(api.set_report_tau_or_i(_REPORT_TORQUE), "reporting torques")
        self._check(api.motion_enable(True), "enabling")
        self._check(api.set_mode(_SERVO_MODE), "servo mode")
        self._check(api.set_state(_READY), "getting ready")
        deadline = time.monotonic() + _GETTING_READY
        while api.get_state()[1] not in (0, 1, 2):  # Ready, moving, or waiting for a command.
            if time.monotonic() > deadline:
                raise CmvrError(self._trouble() or "the xArm did not get ready: see UFACTORY Studio")
            time.sleep(0.01)

    def _command(self, command: ServoCommand) -> None:
        code = self._api.set_servo_angle_j(self._angles(command.q)[: self._links])
        if code in (_HAS_ERROR, _NOT_READY):
            stopped = "something else has stopped the xArm: close UFACTORY Studio, then send clear"
            raise CmvrError(self._trouble() or stopped)
        self._check(code, "a position")

    def _stop(self) -> None:
        stopping = self._api.set_state(_STOPPED)
        if stopping not in _NO_CONNECTION:
            self._check(self._api.motion_enable(False), "disabling")
        self._check(stopping, "stopping")

    def _recover(self) -> None:
        self._api.clean_warn()
        self._api.clean_error()  # The next reading shows whether that worked.

    def _disconnect(self) -> None:
        self._api.disconnect()

    @staticmethod
    def _check(code: int, what: str) -> None:
        if code in _NO_CONNECTION:
            raise ConnectionLostError("no connection to the xArm: check its cable and power, then send clear")
        if code not in (0, _HAS_ERROR, _HAS_WARNING):  # Those are read separately.
            raise CmvrError(f"the xArm refused {what} (SDK code {code}): see UFACTORY Studio")


_WIDE_OPEN, _FASTEST = 850, 5000
"""In the gripper's own units."""


class XArmGripper:
    """On a connection of its own, since the SDK lets one call at a time use each. It limits its own force."""

    def __init__(self, address: str) -> None:
        try:
            self._api = _connect(address)
        except ConnectionLostError as error:
            raise CmvrError(str(error)) from None
        self._goal: int | None = None
        self._api.clean_gripper_error()

    def exchange(self, grip: Grip | None) -> float:
        api = self._api
        if grip and self._goal is None:
            self._check(api.set_gripper_mode(0) or api.set_gripper_enable(True))
        if grip and (goal := round(grip.opening * _WIDE_OPEN)) != self._goal:
            self._check(api.set_gripper_position(goal, speed=_FASTEST, no_check=True))
            self._goal = goal
        answer = api.get_gripper_position()
        code, position = (answer, None) if isinstance(answer, int) else answer  # Bare, on a gripper's fault.
        self._check(code or (-1 if position is None else 0))
        return float(position or 0) / _WIDE_OPEN

    def close(self) -> None:
        self._api.disconnect()

    @staticmethod
    def _check(code: int) -> None:
        if code:
            raise CmvrError(
                f"the xArm Gripper failed (SDK code {code}): check its cable and its state in UFACTORY "
                "Studio, or remove description.added_gripper if there is none"
            )
