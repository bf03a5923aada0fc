"""A serial IMU on the simulated exoskeleton's base, byte for byte."""

import math
import struct
from collections.abc import Callable, Mapping
from functools import partial

import mujoco
import numpy as np

from cmvr_es.base.joints import Side
from cmvr_es.base.settings.common import SIMULATED
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.devices.imu import OpenPort
from cmvr_es.sim.rig import Rig

_PERIOD = 0.01
_HEADING = 2.0
"""Radians from north. It must make no difference."""


def imu_frame(lean: float) -> bytes:
    """For a base that leans forward by `lean` radians. The sensor's x is up, and its z backward."""
    turn = np.empty(4)
    mujoco.mju_euler2Quat(turn, np.array([0.0, lean - math.pi / 2.0, _HEADING]), "XYZ")
    frame = b"\x7e\x23\x15\x16" + struct.pack("<4f", *turn)
    return frame + bytes([sum(frame) & 0xFF])


def simulated_imu(
    settings: UmeSettings, rigs: Mapping[Side, Rig], clock: Callable[[], float]
) -> OpenPort | None:
    """If the settings ask for one."""
    is_wanted = settings.imu and settings.imu.port == SIMULATED
    return partial(_SimulatedImu, rigs[settings.sides[0]], clock) if is_wanted else None


class _SimulatedImu:
    def __init__(self, rig: Rig, clock: Callable[[], float]) -> None:
        self._rig, self._clock, self._due = rig, clock, -math.inf

    def read(self, size: int) -> bytes:
        if (now := self._clock()) < self._due:
            return b""
        self._due = max(self._due + _PERIOD, now)
        return imu_frame(self._rig.core.lean)

    def write(self, data: bytes) -> None:
        """It has only the one rate."""

    def close(self) -> None:
        pass
