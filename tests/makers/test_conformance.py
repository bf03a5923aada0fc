"""Both makers' arms pass the conformance test. Their grippers are called directly, on the test's clock."""

import sys
from pathlib import Path

import pytest
from xarm.core.config.x_config import XCONF

from cmvr_es.backend.conformance import BackendConformance
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.files import shipped
from cmvr_es.base.settings.hardware_gate import missing_for_hardware
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.devices.makers.franka import Franka
from cmvr_es.devices.makers.xarm import XArm
from tests.makers.franka_stand_in import HOME, FrankaStandIn
from tests.makers.xarm_emulator import COLLISION, XArmEmulator

HERE = Path(__file__).parent


def directly(open_gripper):
    return open_gripper()


class Patching(BackendConformance):
    def setup_method(self):
        self.patch = pytest.MonkeyPatch()
        super().setup_method()

    def teardown_method(self):
        super().teardown_method()
        self.patch.undo()


@pytest.mark.slow
class TestFranka(Patching):
    settings = HERE / "franka.toml"

    def power_up(self, setup):
        self.robot = FrankaStandIn(setup)
        self.patch.setitem(sys.modules, "pylibfranka", self.robot)

    def open(self, setup):
        return Franka(setup, directly)

    def enabled(self):
        return [self.robot.mode == "Move"] * 8

    def trip(self, joint):
        self.robot.trip("joint_reflex" if joint else "cartesian_reflex")

    def test_its_weight_is_not_added_twice(self):
        self._start()
        reading = self._run(0.3)
        assert max(map(abs, reading.torque)) > 10.0
        assert self.robot.torque == pytest.approx([0.0] * 7, abs=1e-6)
        assert self.robot.q == pytest.approx(HOME, abs=1e-6)

    def test_a_step_is_within_the_torque_rate(self):
        self._start()
        self._goal = self._step_inward(0)
        assert self._run(0.02).fault is None
        assert abs(self.robot.torque[0]) > 5.0

    def test_lost_packets_name_their_fix(self):
        self._start()
        self.robot.trip("communication_constraints_violation")
        assert "direct cable, a real-time kernel" in self._run(0.01).fault

    def test_the_user_stop_is_a_fault_until_it_is_released(self):
        self.robot.mode = "UserStopped"
        assert "release it" in self._tick().fault
        self._arm.clear_fault(self._now)
        assert "release it" in self._tick().fault

    def test_the_hand_grasps_what_is_in_its_way_and_keeps_it_through_a_stop(self):
        self.robot.obstacle = 0.03
        self._start()
        self._goal = (*HOME, 0.0)
        assert self._run(0.1).q[-1] == pytest.approx(-0.375)
        self._arm.torque_off(self._now)
        self._run(0.1)
        assert 20.0 <= self.robot.force <= 70.0
        self._start()
        self._goal = (*HOME, -1.0)
        self._run(0.1)
        assert (self.robot.force, self.robot.width) == (0.0, pytest.approx(0.08))

    def test_a_missing_extra_says_how_to_install_it(self):
        self.patch.setitem(sys.modules, "pylibfranka", None)
        with pytest.raises(CmvrError, match=r"pip install 'cmvr-es\[franka\]'"):
            self.open(self._setup)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The 'warn' method:DeprecationWarning:xarm")
class TestXArm(Patching):
    """Through the real SDK."""

    settings = HERE / "xarm.toml"

    def power_up(self, setup):
        self.box = XArmEmulator(setup)
        self.patch.setattr(XCONF.SocketConf, "TCP_CONTROL_PORT", self.box.port)
        self.patch.setattr("socket.setdefaulttimeout", lambda _: None)  # The SDK would, for every later test.

    def teardown_method(self):
        super().teardown_method()
        self.box.unplug()

    def open(self, setup):
        return XArm(setup, directly)

    def enabled(self):
        return [self.box.obeys] * 7

    def trip(self, joint):
        self.box.trip(11 + joint)

    def test_a_collision_is_put_into_words_and_brakes_the_arm(self):
        self._start()
        self.box.trip(COLLISION)
        assert "C31, Collision Caused Abnormal Current): see what it hit" in self._run(0.02).fault
        assert not self.box.powered

    def test_a_stop_by_another_program_is_a_fault(self):
        self._start()
        self.box.trip(0)
        assert "something else has stopped" in self._run(0.02).fault

    def test_a_fault_of_the_gripper_stops_the_arm_until_it_is_cleared(self):
        self._start()
        self.box.trip_gripper()
        assert "xArm Gripper failed" in self._run(0.02).fault
        assert not self.box.powered
        self._arm.clear_fault(self._now)
        self._start()


@pytest.mark.parametrize("name", ["franka", "xarm"])
def test_the_templates_are_disabled(name):
    settings = load_robot_settings(shipped("settings").parent / "examples" / "makers" / f"{name}.toml")
    missing = [line.partition(":")[0] for line in missing_for_hardware(settings)]
    assert missing == ["hardware.enabled", "right.peer_calibration_hash"]
