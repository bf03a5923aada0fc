"""Arms that have a controller of their own. Each imports its maker's SDK only in its driver's process."""

from cmvr_es.devices.driver_process import OpenBlockingArm
from cmvr_es.devices.makers.franka import Franka
from cmvr_es.devices.makers.xarm import XArm

MAKERS_ARMS: dict[str, OpenBlockingArm] = {"franka": Franka, "xarm": XArm}
"""By the name in `SIDE.backend`."""
