"""What makers' arms share: the fault's latch, the calibration, reconnecting, and the gripper."""

import importlib
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import ArmReading, ServoCommand, Vector, clamp, zeros
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.driver_process import BlockingArm
from cmvr_es.devices.makers.gripper import Grip, Gripper, GripperProcess, OpenGripper


class ConnectionLostError(CmvrError):
    """Only connecting again will help."""


class Measured(NamedTuple):
    """In the maker's own angles, without the gripper."""

    q: Sequence[float]
    dq: Sequence[float]
    torque: Sequence[float]
    trouble: str | None = None


def import_sdk(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise CmvrError(
            f"the {extra} backend cannot import its SDK ({error}): "
            f"install it with `pip install 'cmvr-es[{extra}]'`, or in a checkout "
            f"`.venv/bin/pip install -e '.[{extra}]'`."
        ) from None


class MakersArm(BlockingArm):
    """A subclass raises `CmvrError` for any trouble, with the cause and the fix."""

    def __init__(self, setup: ArmSetup, aside: Callable[[OpenGripper], Gripper] = GripperProcess) -> None:
        self._setup, self._aside = setup, aside
        self._count, self._links = len(setup.model.joints), setup.model.tool.after_joint
        self._offset, self._direction = setup.calibration.offset, setup.calibration.direction
        if self._count > self._links + 1:
            raise CmvrError(f"{setup.model.side}.model: has several joints after the tool. Keep one gripper.")
        self._fault: str | None = None
        self._gripper: Gripper | None = None
        self._grip: Grip | None = None
        self._is_connected = self._is_enabled = self._has_gripper_failed = False
        self._lost_replies, self._measured_at = 0, 0.0
        self._q = self._dq = self._torque = self._none = zeros(self._count)
        try:
            self._open()
            self._take(self._measure(), setup.clock())
        except CmvrError:
            self.close()
            raise

    @abstractmethod
    def _connect(self) -> None: ...

    @abstractmethod
    def _gripper_opener(self) -> OpenGripper: ...

    @abstractmethod
    def _measure(self) -> Measured: ...

    @abstractmethod
    def _enable(self) -> None: ...

    @abstractmethod
    def _command(self, command: ServoCommand) -> None:
        """`command` is in joint coordinates."""

    @abstractmethod
    def _stop(self) -> None: ...

    @abstractmethod
    def _recover(self) -> None:
        """Clears the controller's errors, and enables nothing."""

    @abstractmethod
    def _disconnect(self) -> None: ...

    def read(self, now: float) -> ArmReading:
        if self._is_connected:
            with self._latching():
                self._take(self._measure(), now)
        driven = (self._is_enabled and not self._fault,) * self._count
        measured = self._measured_at, self._q, self._dq, self._torque, self._none
        return ArmReading(*measured, driven, fault=self._fault, lost_replies=self._lost_replies)

    def servo(self, now: float, command: ServoCommand) -> None:
        if not self._is_enabled:
            return
        if self._fault:
            self.torque_off(now)
            return
        with self._latching():
            if not all(math.isfinite(value) for values in command for value in values):
                raise CmvrError("a command was not finite: please report this")
            self._command(command)
            if self._gripper:
                self._grip = self._grip_of(command)

    def torque_on(self, now: float) -> None:
        if not self._fault and not self._is_enabled:
            self._is_enabled = True  # First, so that an attempt that fails half way is undone.
            with self._latching():
                self._enable()

    def torque_off(self, now: float) -> bool:
        self._grip = None
        if self._is_connected:
            with self._latching():
                self._stop()
                self._is_enabled = False
        return self._is_connected and not self._is_enabled

    def clear_fault(self, now: float) -> None:
        if not self._fault:
            return
        self._fault = self._grip = None
        with self._latching():
            self._open()
            if self._is_enabled:  # The stop could not be sent before.
                self._stop()
                self._is_enabled = False
            self._recover()

    def close(self) -> None:
        if self._is_connected:
            with suppress(CmvrError):
                if self._is_enabled:
                    self._stop()
            self._disconnect()
        self._is_connected = self._is_enabled = False
        self._close_gripper()

    def _open(self) -> None:
        if self._has_gripper_failed or not self._is_connected:
            self._close_gripper()
        if not self._is_connected:
            self._connect()
            self._is_connected = True
        if self._count > self._links and not self._gripper:
            self._gripper, self._has_gripper_failed = self._aside(self._gripper_opener()), False

    def _close_gripper(self) -> None:
        if self._gripper:
            self._gripper.close()
        self._gripper = None

    @contextmanager
    def _latching(self) -> Iterator[None]:
        try:
            yield
        except CmvrError as error:
            self._fault, self._grip = self._fault or f"{self._setup.interface}: {error}", None
            if isinstance(error, ConnectionLostError) and self._is_connected:
                self._is_connected = False
                self._disconnect()

    def _take(self, measured: Measured, now: float) -> None:
        q, dq, torque = (tuple(part[: self._links]) for part in (measured.q, measured.dq, measured.torque))
        if not all(map(math.isfinite, (*q, *dq, *torque))):
            raise CmvrError("the arm's readings are not finite: restart its controller, then send clear")
        if measured.trouble:
            self._fault = self._fault or f"{self._setup.interface}: {measured.trouble}"
        if self._count > self._links:  # Neither maker's gripper measures its speed or its force.
            q, dq, torque = (*q, self._gripper_angle()), (*dq, 0.0), (*torque, 0.0)
        self._q = self._signed([angle - offset for angle, offset in zip(q, self._offset, strict=True)])
        self._dq, self._torque, self._measured_at = self._signed(dq), self._signed(torque), now

    def _gripper_angle(self) -> float:
        if self._gripper and not self._has_gripper_failed:
            self._has_gripper_failed = True
            with self._latching():
                opening = self._gripper.exchange(None if self._fault else self._grip)
                self._has_gripper_failed = False
                wide, closed = self._setup.model.joints[-1].range
                return closed + (wide - closed) * clamp(opening, 0.0, 1.0)
        return self._angles(self._q)[-1]

    def _grip_of(self, command: ServoCommand) -> Grip:
        joint = self._setup.model.joints[-1]
        (wide, closed), torque = joint.range, command.kp[-1] * abs(command.q[-1] - self._q[-1])
        opening = (self._angles(command.q)[-1] - closed) / (wide - closed)
        return Grip(clamp(opening, 0.0, 1.0), min(torque / (joint.max_torque or math.inf), 1.0))

    def _signed(self, values: Sequence[float]) -> Vector:
        """Between joint coordinates and the maker's, either way."""
        return tuple(sign * value for sign, value in zip(self._direction, values, strict=False))

    def _angles(self, q: Vector) -> Vector:
        """The maker's."""
        return tuple(offset + angle for offset, angle in zip(self._offset, self._signed(q), strict=True))
