"""A Franka Research 3, by torque at 1 kHz through `pylibfranka`, and the Franka Hand."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import ServoCommand, clamp
from cmvr_es.base.messages import EffortSource
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.devices.arm import ArmSetup, Capabilities, ServoStyle
from cmvr_es.devices.makers.arm import ConnectionLostError, MakersArm, Measured, import_sdk
from cmvr_es.devices.makers.gripper import Grip, Gripper, GripperProcess, OpenGripper

_RATE_HZ = 1000.0
_MAX_TORQUE = (87.0, 87.0, 87.0, 87.0, 12.0, 12.0, 12.0)
_TORQUE_STEP = 0.9
"""Nm a period. Franka's limit is 1,000 Nm/s."""

_HIT = "see what it hit, or lower servo.contact_torque"
_FIXES = {
    "communication_constraints_violation": (
        "packets were lost or late: use a direct cable, a real-time kernel and real-time priority"
    ),
    "joint_reflex": _HIT,
    "cartesian_reflex": _HIT,
    "tau_j_range_violation": _HIT,
    "controller_torque_discontinuity": "commands were probably lost: check the cable and the computer's load",
    "joint_velocity_violation": "lower servo.max_velocity, and keep further from the joints' ends",
    "cartesian_velocity_violation": "lower gate.max_tool_speed",
    "power_limit_violation": "lower servo.max_velocity and servo.max_acceleration",
    "joint_position_limits_violation": "guide the arm back into its range by hand",
    "cartesian_position_limits_violation": "guide the arm back into its workspace by hand",
    "self_collision_avoidance_violation": "guide the arm away from itself by hand",
    "instability_detected": "lower servo.kp",
}
"""By the names of libfranka's errors."""
_MODES = {
    "UserStopped": "the Franka's user stop is on: release it, and choose Execution in Desk, then send clear",
    "Other": "the Franka is not ready: unlock its joints in Desk, then send clear",
}
_REACH = "check the address and the cable, and activate FCI in Desk"


def _reflex(names: list[str]) -> str:
    fix = next((_FIXES[name] for name in names if name in _FIXES), "see Desk")
    return f"the Franka has stopped itself ({', '.join(names) or 'a reflex'}): {fix}, then send clear"


@contextmanager
def _explained(sdk: Any) -> Iterator[None]:
    try:
        yield
    except sdk.NetworkException as error:
        raise ConnectionLostError(f"no connection to the Franka ({error}): {_REACH}") from None
    except (RuntimeError, ValueError, sdk.FrankaException) as error:
        said = str(error).partition("\n")[0]
        if names := re.findall(r'"(\w+)"', said.partition("[")[2]):
            raise CmvrError(_reflex([name.lower() for name in names])) from None
        raise CmvrError(f"the Franka refused ({said}): check its state and its version in Desk") from None


class Franka(MakersArm):
    """Disabled means that its own controller holds it still. Only Desk can lock its joints."""

    def __init__(self, setup: ArmSetup, aside: Callable[[OpenGripper], Gripper] = GripperProcess) -> None:
        model = setup.model
        if (links := model.tool.after_joint) != len(_MAX_TORQUE):
            raise CmvrError(f'{model.side}.model: has {links} joints, and a Franka has 7. Write "fr3".')
        self.capabilities = Capabilities(
            model.joint_names, ServoStyle.TIMED_GROUP, _RATE_HZ, EffortSource.TORQUE_SENSOR, has_brakes=True
        )
        self._sdk, self._body = import_sdk("pylibfranka", "franka"), RigidBody(setup.loaded_model or model)
        self._robot: Any = None
        self._control: Any = None
        self._state: Any = None
        super().__init__(setup, aside)

    def _connect(self) -> None:
        with _explained(self._sdk):
            # On an ordinary kernel the robot's own count of late packets decides.
            self._robot = self._sdk.Robot(self._setup.interface, self._sdk.RealtimeConfig.kIgnore)

    def _gripper_opener(self) -> OpenGripper:
        return partial(FrankaHand, self._setup.interface)

    def _measure(self) -> Measured:
        self.is_pacing = False
        with _explained(self._sdk):
            if self._control:
                state, elapsed = self._control.readOnce()
                self._lost_replies += max(round(elapsed.to_sec() * _RATE_HZ) - 1, 0)
            else:
                state = self._robot.read_once()
        self._state, self.is_pacing, mode = state, True, state.robot_mode.name
        trouble = _MODES.get(mode)
        if mode == "Reflex":
            trouble = _reflex([name for name in _FIXES if getattr(state.last_motion_errors, name)])
        return Measured(state.q, state.dq, state.tau_J, trouble)

    def _enable(self) -> None:
        with _explained(self._sdk):
            self._control = self._robot.start_torque_control()

    def _command(self, command: ServoCommand) -> None:
        # The command carries the arm's weight, and the robot adds that by itself.
        weight, wanted = self._body.torque(self._q, self._none), []
        for j, most in enumerate(_MAX_TORQUE):
            spring = command.kp[j] * (command.q[j] - self._q[j])
            damper = command.kd[j] * (command.dq[j] - self._dq[j])
            wanted.append(clamp(spring + damper + command.torque[j], -most, most) - weight[j])
        # From the last torque that the robot took, which after a lost packet is not the last that was sent.
        torques = [
            clamp(torque, last - _TORQUE_STEP, last + _TORQUE_STEP)
            for torque, last in zip(self._signed(wanted), self._state.tau_J_d, strict=True)
        ]
        with _explained(self._sdk):
            self._control.writeOnce(self._sdk.Torques(torques))

    def _stop(self) -> None:
        try:
            # It refuses if it has stopped already. Dropping the control cancels the motion in any case.
            with _explained(self._sdk), suppress(self._sdk.CommandException, self._sdk.ControlException):
                if self._control:
                    self._robot.stop()
        finally:
            self._control = None

    def _recover(self) -> None:
        with _explained(self._sdk):
            if self._robot.read_once().robot_mode.name == "Reflex":
                self._robot.automatic_error_recovery()

    def _disconnect(self) -> None:
        self._control = None  # First, since it refers to the robot.
        self._robot, self.is_pacing = None, False


_HAND_SPEED, _STRIDE, _NEAR_ENOUGH = 0.1, 0.02, 0.002
"""Metres a second, and metres. A move cannot be interrupted, so each is short."""
_LEAST_FORCE, _MOST_FORCE = 20.0, 70.0
"""Newtons."""


class FrankaHand:
    """It moves to the width that is asked for, and grasps whatever stops it from closing."""

    def __init__(self, address: str) -> None:
        self._sdk, self._is_holding = import_sdk("pylibfranka", "franka"), False
        with self._explained():
            self._hand = self._sdk.Gripper(address)

    def exchange(self, grip: Grip | None) -> float:
        with self._explained():
            state = self._hand.read_once()
            if state.max_width <= 0.0:
                raise CmvrError("the Franka Hand does not know its width: home it in Desk")
            if grip:
                self._approach(state.width, grip.opening * state.max_width, grip.squeeze)
            return float(state.width / state.max_width)

    def close(self) -> None:
        del self._hand

    def _approach(self, width: float, goal: float, squeeze: float) -> None:
        gap = goal - width
        if abs(gap) < _NEAR_ENOUGH or (self._is_holding and gap < 0.0):
            return
        if self._is_holding:
            self._hand.stop()
        self._is_holding = False
        with suppress(self._sdk.CommandException):  # Something is in the way.
            if self._hand.move(width + clamp(gap, -_STRIDE, _STRIDE), _HAND_SPEED):
                return
        if gap < 0.0:
            force = max(squeeze * _MOST_FORCE, _LEAST_FORCE)
            self._is_holding = self._hand.grasp(width, _HAND_SPEED, force, width, _STRIDE)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, self._sdk.FrankaException) as error:
            raise CmvrError(f"the Franka Hand failed ({error}): check its plug, and see Desk") from None
