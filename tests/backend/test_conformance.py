"""Our own backend passes the conformance test, and each way of breaking it is caught."""

import math
from dataclasses import replace

import pytest

from cmvr_es.backend import ServoStyle
from cmvr_es.backend.conformance import BackendConformance
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.files import shipped
from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.base.settings.robot import RobotSimulationSettings
from cmvr_es.devices.damiao.arm import OpenArm
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.rig import follower_rig

OVER_CURRENT = 0xA


class TestOpenArm(BackendConformance):
    settings = shipped("settings") / "robot-sim.toml"
    backend = OpenArm

    def power_up(self, setup):
        self.rig = follower_rig(setup.model, RobotSimulationSettings(), timeout_ms=0.0)

    def open(self, setup):
        arm = self.backend(setup, Cable(self.rig, setup.clock).open)
        arm.motors = self.rig.motors  # So that a broken backend can go behind its driver's back.
        return arm

    def enabled(self):
        return [motor.status == 1 for motor in self.rig.motors]

    def trip(self, joint):
        self.rig.motors[joint].trip(OVER_CURRENT)


class EnablesAtStart(OpenArm):
    def servo(self, now, command):
        super().servo(now, command)
        self.torque_on(now)


class EnablesOnClear(OpenArm):
    def clear_fault(self, now):
        super().clear_fault(now)
        self.motors[-1].status = 1


class DropsOnClear(OpenArm):
    def clear_fault(self, now):
        self.torque_off(now)
        super().clear_fault(now)


class DropsOnFault(OpenArm):
    def read(self, now):
        if (reading := super().read(now)).fault:
            self.torque_off(now)
        return reading


class DropsOnClose(OpenArm):
    def close(self):
        self.torque_off(self.driver.commanded_at)
        super().close()


class HidesFaults(OpenArm):
    def read(self, now):
        return super().read(now)._replace(fault=None)


class NeverDisables(OpenArm):
    def torque_off(self, now):
        return True


class FinishesEnabling(OpenArm):
    def torque_off(self, now):
        return True if self.driver.procedure.is_running() else super().torque_off(now)


class EnablesDespiteAFault(OpenArm):
    def torque_on(self, now):
        super().torque_on(now)
        self.motors[0].status |= bool(self.driver.chain.fault.code)


class SwapsTwoJoints(OpenArm):
    def servo(self, now, command):
        q = command.q
        super().servo(now, command._replace(q=(*q[:4], q[5], q[4], *q[6:])))


class IgnoresCalibration(OpenArm):
    def __init__(self, setup, open_bus):
        super().__init__(replace(setup, calibration=load_calibration(None, 8)), open_bus)


class HasItsOwnClock(OpenArm):
    def read(self, now):
        return super().read(now)._replace(time=now + 1e9)


class ReadsNan(OpenArm):
    def read(self, now):
        return super().read(now)._replace(torque=(math.nan,) * 8)


class JointByJoint(OpenArm):
    def __init__(self, setup, open_bus):
        super().__init__(setup, open_bus)
        self.capabilities = replace(self.capabilities, servo_style=ServoStyle.JOINT_BY_JOINT)


BROKEN = [
    (EnablesAtStart, "opening_and_commanding", "invariant 1"),
    (EnablesOnClear, "clearing_enables", "invariant 2"),
    (DropsOnClear, "clearing_enables", "drops the arm"),
    (DropsOnFault, "a_fault_is_latched", "drops the arm"),
    (DropsOnClose, "a_holding_arm", "drops the arm"),
    (HidesFaults, "a_fault_is_latched", "must be latched"),
    (NeverDisables, "torque_off_disables", "enabled after torque_off"),
    (FinishesEnabling, "torque_off_cancels", "0 ticks after torque_on"),
    (EnablesDespiteAFault, "torque_on_is_ignored", "during a fault"),
    (SwapsTwoJoints, "each_joint", "the arm reads"),
    (IgnoresCalibration, "the_calibration_applies_to_readings", "offset"),
    (HasItsOwnClock, "readings", "setup.clock"),
    (ReadsNan, "readings", "not finite"),
    (JointByJoint, "it_passes", "joint by joint"),
]


@pytest.mark.parametrize(("backend", "check", "complaint"), BROKEN, ids=[row[0].__name__ for row in BROKEN])
def test_a_broken_backend_fails_and_is_told_why(backend, check, complaint):
    suite = TestOpenArm()
    suite.backend = backend
    (name,) = [name for name in dir(suite) if name.startswith(f"test_{check}")]
    suite.setup_method()
    with pytest.raises((AssertionError, CmvrError), match=complaint):
        getattr(suite, name)()
    suite.teardown_method()
