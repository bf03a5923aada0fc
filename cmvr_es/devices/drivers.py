"""Our backends that run in a driver's process."""

from functools import partial

from cmvr_es.base.joints import Side
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.devices.driver_process import OpenBlockingArm
from cmvr_es.devices.ethercat.arm import EthercatArm
from cmvr_es.devices.makers import MAKERS_ARMS


def driver_for(settings: RobotSettings, side: Side) -> OpenBlockingArm:
    arm = settings.arm(side)
    return partial(EthercatArm, arm.ethercat, settings.servo) if arm.ethercat else MAKERS_ARMS[arm.backend]
