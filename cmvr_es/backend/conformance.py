"""The test that every `RobotArm` backend must pass. pytest runs it.

It enables and moves the arm, so run it against a stand-in for the hardware, and never the real thing.
"""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from cmvr_es.base.joints import ArmReading, ServoCommand, Vector, zeros
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.calibration import Calibration
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.devices.arm import ArmSetup, RobotArm, check_capabilities
from cmvr_es.devices.setup import arm_setup

__all__ = ["BackendConformance"]

_PATIENCE = 2.0
"""Seconds on the test's own clock, which no test waits for."""
_STEP, _TOLERANCE = 0.15, 0.05
"""Radians: how far a joint is moved, and how near it must come."""


class BackendConformance(ABC):
    """Subclass it as `TestSomething`, set `settings`, and write the four abstract methods."""

    settings: ClassVar[Path]
    """A robot-edge settings file. Its first arm's model, calibration and gains are used."""

    @abstractmethod
    def power_up(self, setup: ArmSetup) -> None:
        """Makes a new stand-in for the hardware: healthy, at rest, disabled, and running on `setup.clock`."""

    @abstractmethod
    def open(self, setup: ArmSetup) -> RobotArm:
        """The backend, connected to that stand-in. A test may close it and open another."""

    @abstractmethod
    def enabled(self) -> Sequence[bool]:
        """Which of the stand-in's motors are enabled, whatever the backend believes."""

    @abstractmethod
    def trip(self, joint: int) -> None:
        """Makes one motor, counted from 0, disable itself and report an error until it is cleared.

        On an arm with brakes, that may stop all of them.
        """

    def setup_method(self) -> None:
        settings = load_robot_settings(self.settings)
        self._now = 0.0
        self._setup = arm_setup(settings, settings.sides[0], lambda: self._now)
        self._servo, self._body = settings.servo, RigidBody(self._setup.model)
        self._count = len(self._setup.model.joints)
        self._goal: Vector | None = None
        self._ever_enabled = [False] * self._count
        self.power_up(self._setup)
        self._arm = self.open(self._setup)

    def teardown_method(self) -> None:
        self._arm.close()

    def test_it_passes_the_capability_gate(self) -> None:
        check_capabilities(self._arm, self._setup.model)
        assert self._arm.capabilities.max_rate_hz >= 100.0, "the servo needs at least 100 Hz"

    def test_opening_and_commanding_enable_no_motor(self) -> None:
        assert not any(self.enabled()), "opening enabled a motor (invariant 1)"
        reading = self._run(0.5)
        assert not any(self._ever_enabled), "read or servo enabled a motor (invariant 1)"
        assert not any(reading.driven), "a disabled joint is reported as driven"

    def test_readings_are_whole_and_fresh_even_while_disabled(self) -> None:
        reading = self._run(0.5)
        assert reading.fault is None, f"a healthy arm reports a fault: {reading.fault}"
        for name in ("q", "dq", "torque", "temperature", "driven"):
            values = getattr(reading, name)
            assert isinstance(values, tuple), f"{name} crosses threads, so it must be a tuple"
            assert len(values) == self._count, f"{name} needs one value for each joint"
            assert all(map(math.isfinite, values)), f"{name} is not finite"
        assert 0.0 <= self._now - reading.time <= 0.03, "time must be when it was measured, on setup.clock"

    def test_torque_on_drives_every_joint_and_moves_none(self) -> None:
        before = self._settle().q
        self._start()
        assert _distance(self._run(0.5).q, before) < _TOLERANCE, "the arm moved when it was enabled"

    def test_each_joint_follows_its_own_command(self) -> None:
        self._start()
        for joint in range(self._count):
            self._move_to(self._step_inward(joint))

    def test_the_calibration_applies_to_readings(self) -> None:
        expected = tuple(q + _STEP for q in self._settle().q)
        self._remount(expected, reversed_from=0)
        assert _distance(self._settle().q, expected) < _TOLERANCE, "readings ignore offset or direction"

    def test_the_calibration_applies_to_commands(self) -> None:
        # Only the last joint, whose weight matters least, is reversed. It truly moves into its range.
        home, last = self._settle().q, self._count - 1
        self._remount(self._step_inward(last), reversed_from=last)
        self._start()
        self._move_to(home)

    def test_torque_off_disables_every_motor_for_good(self) -> None:
        self._start()
        assert self._arm.torque_off(self._now) is True, "torque_off must return True once it is sent"
        self._assert_stays_disabled("after torque_off")

    def test_torque_off_cancels_a_torque_on_that_is_under_way(self) -> None:
        self._settle()
        for ticks in range(12):
            self._arm.torque_on(self._now)
            for _ in range(ticks):
                self._tick()
            self._arm.torque_off(self._now)
            self._assert_stays_disabled(f"after a torque_off that came {ticks} ticks after torque_on")

    def test_a_fault_is_latched_and_the_healthy_joints_hold(self) -> None:
        first = self._fault(self._count - 1)
        self.trip(0)
        reading = self._run(0.5)
        assert reading.fault == first, "the first fault must stay until clear_fault"
        if self._has_braked():
            assert not any(reading.driven), "driven must say which joints still obey"
            return
        healthy = tuple(0 < joint < self._count - 1 for joint in range(self._count))
        assert tuple(self.enabled()) == healthy, "a fault disabled a healthy joint, which drops the arm"
        assert reading.driven == healthy, "driven must say which joints still obey"

    def test_torque_on_is_ignored_during_a_fault(self) -> None:
        self._fault(self._count - 1)
        self._arm.torque_off(self._now)
        self._run(0.1)
        self._arm.torque_on(self._now)
        self._assert_stays_disabled("by torque_on during a fault")
        assert self._tick().fault, "only clear_fault may lift a fault"

    def test_clearing_enables_no_motor_and_disables_no_healthy_one(self) -> None:
        self._fault(self._count - 1)
        has_braked, self._ever_enabled = self._has_braked(), [False] * self._count
        self._arm.clear_fault(self._now)
        assert self._run(0.5).fault is None, "clear_fault did not lift the fault"
        assert not self._ever_enabled[-1], "clear_fault enabled a motor (invariant 2)"
        if has_braked:
            assert not any(self._ever_enabled), "clear_fault enabled a motor (invariant 2)"
        else:
            assert all(self.enabled()[:-1]), "clear_fault disabled a healthy joint, which drops the arm"
        self._start()

    def test_clearing_a_healthy_arm_changes_nothing(self) -> None:
        self._settle()
        self._arm.clear_fault(self._now)
        self._run(0.3)
        assert not any(self._ever_enabled), "clear_fault enabled a motor (invariant 2)"
        self._start()
        self._arm.clear_fault(self._now)
        assert all(self._run(0.3).driven), "clear_fault disabled a healthy joint, which drops the arm"

    def test_a_holding_arm_is_left_alone_by_close_and_adopted_by_the_next_open(self) -> None:
        self._start()
        self._reopen(self._setup.calibration)
        if self._has_braked():
            self._assert_stays_disabled("by opening an arm that had braked")
            return
        assert all(self.enabled()), "closing or opening disabled a motor, which drops the arm"
        assert all(self._run(0.3).driven), "motors that are found enabled must be reported as driven"

    def _has_braked(self) -> bool:
        """An arm with brakes may stop as a whole, where another must go on holding."""
        return self._arm.capabilities.has_brakes and not any(self.enabled())

    def _tick(self) -> ArmReading:
        """As an edge does: read, then command. Without a goal, each joint is asked to stay where it is."""
        self._now += 1.0 / min(self._servo.rate_hz, self._arm.capabilities.max_rate_hz)
        reading, still, servo = self._arm.read(self._now), zeros(self._count), self._servo
        self._note_enabled()
        weight = self._body.torque(reading.q, still)
        self._arm.servo(self._now, ServoCommand(self._goal or reading.q, still, servo.kp, servo.kd, weight))
        self._note_enabled()
        return reading

    def _note_enabled(self) -> None:
        self._ever_enabled = [a or b for a, b in zip(self._ever_enabled, self.enabled(), strict=True)]

    def _settle(self) -> ArmReading:
        deadline = self._now + _PATIENCE
        while (reading := self._tick()).busy:
            assert self._now < deadline, f"readings are still busy after {_PATIENCE:g} s"
        return reading

    def _run(self, seconds: float) -> ArmReading:
        end = self._now + seconds
        while self._now < end:
            self._tick()
        return self._settle()

    def _start(self) -> None:
        self._goal = self._settle().q
        self._arm.torque_on(self._now)
        reading = self._settle()
        assert reading.fault is None, f"torque_on ended in a fault: {reading.fault}"
        assert all(reading.driven), "after torque_on, readings must be busy until every joint is driven"
        assert all(self.enabled()), "a disabled joint is reported as driven"

    def _step_inward(self, joint: int) -> Vector:
        """The present pose, with one joint a step nearer to the middle of its range."""
        pose, model = list(self._settle().q), self._setup.model
        pose[joint] += math.copysign(_STEP, (model.lower[joint] + model.upper[joint]) / 2.0 - pose[joint])
        return tuple(pose)

    def _move_to(self, goal: Vector) -> None:
        start = self._settle().q
        for part in range(1, 26):
            self._goal = tuple(a + (b - a) * part / 25 for a, b in zip(start, goal, strict=True))
            self._run(0.02)
        reached = self._run(0.3).q
        assert _distance(reached, goal) < _TOLERANCE, f"commanded to {goal}, the arm reads {reached}"

    def _fault(self, joint: int) -> str:
        self._start()
        self.trip(joint)
        fault = self._run(0.1).fault
        assert fault, "a motor's error must be latched in ArmReading.fault within 0.1 s"
        return fault

    def _assert_stays_disabled(self, when: str) -> None:
        self._tick()
        self._ever_enabled = [False] * self._count
        reading = self._run(0.2)
        assert not any(self._ever_enabled), f"a motor was enabled {when}"
        assert not any(reading.driven), f"a joint is reported as driven {when}"

    def _remount(self, pose: Vector, reversed_from: int) -> None:
        """Reopens with a calibration by which the arm is now at `pose`, and some joints count backward."""
        old = self._setup.calibration
        motors = [
            x + sign * q for x, sign, q in zip(old.offset, old.direction, self._settle().q, strict=True)
        ]
        signs = tuple(-sign if joint >= reversed_from else sign for joint, sign in enumerate(old.direction))
        offset = tuple(angle - sign * q for angle, sign, q in zip(motors, signs, pose, strict=True))
        self._reopen(old.model_copy(update={"offset": offset, "direction": signs}))

    def _reopen(self, calibration: Calibration) -> None:
        self._arm.close()
        self._arm = self.open(dataclasses.replace(self._setup, calibration=calibration))


def _distance(a: Vector, b: Vector) -> float:
    return max(abs(x - y) for x, y in zip(a, b, strict=True))
