from pathlib import Path

from six_joint_arm import SixJointArm
from six_joint_arm.controller import Controller

from cmvr_es.backend.conformance import BackendConformance


class TestSixJointArm(BackendConformance):
    settings = Path(__file__).with_name("robot.toml")

    def power_up(self, setup):
        self.controller = Controller(setup.clock)

    def open(self, setup):
        return SixJointArm(setup, self.controller)

    def enabled(self):
        return [drive.enabled for drive in self.controller.drives]

    def trip(self, joint):
        drive = self.controller.drives[joint]
        drive.enabled, drive.error = False, "over-current"
