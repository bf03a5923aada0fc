"""A worn exoskeleton's IMU: whether it can be read, and whether it knows which way is down."""

import math
import time
from contextlib import closing

from cmvr_es.base.joints import Vector
from cmvr_es.base.settings.common import SIMULATED
from cmvr_es.base.settings.ume import ImuSettings
from cmvr_es.devices.imu import BAUD_RATE, ImuDecoder, explain, open_serial, rate_request
from cmvr_es.tools.doctor.checks import Check, blocked, failed, passed, skipped, warning

_POLLS, _POLL = 100, 0.005
_STEEPEST_DEG = 30.0
"""A wearer seldom stands further from upright. A wrong mount is usually out by a quarter turn."""


def check_imu(settings: ImuSettings) -> list[Check]:
    if settings.port == SIMULATED:
        return [skipped("imu.port", "it is simulated")]
    try:
        readings = _listen(settings)
    except OSError as error:
        cause, fix = explain(error)
        unusable = failed("imu.port", f"{settings.port} cannot be read: {cause}", fix)
        return [unusable, *blocked(("imu.frames", "imu.tilt"), unusable.name)]
    good = [gravity for gravity in readings if gravity]
    return [
        passed("imu.port", f"{settings.port} is open"),
        _frames(len(good), len(readings) - len(good), settings.stale_after_ms),
        *([_tilt(good[-1])] if good else blocked(["imu.tilt"], "imu.frames")),
    ]


def _listen(settings: ImuSettings) -> list[Vector | None]:
    decoder, readings = ImuDecoder(settings.mount_rpy), []
    with closing(open_serial(settings.port)) as port:
        port.write(rate_request())
        for _ in range(_POLLS):
            time.sleep(_POLL)
            readings += decoder.read(port)
    return readings


def _frames(good: int, corrupt: int, stale_after_ms: float) -> Check:
    key, rate_hz = "imu.frames", good / (_POLLS * _POLL)
    detail = f"{good} good and {corrupt} corrupt in {_POLLS * _POLL:g} s"
    if corrupt:
        return failed(key, detail, "Reseat or replace its cable, and keep that away from the motors' cables.")
    if rate_hz * stale_after_ms / 1000.0 < 2.0:  # One late frame would disengage.
        fix = f"Check that imu.port names a Yahboom IMU, which sends quaternions at {BAUD_RATE} baud."
        return failed(key, detail, fix)
    return passed(key, detail)


def _tilt(gravity: Vector) -> Check:
    x, y, z = gravity
    forward, left = (math.degrees(math.atan2(part, -z)) for part in (x, y))
    tilt = math.degrees(math.atan2(math.hypot(x, y), -z))
    if tilt <= _STEEPEST_DEG:
        return passed("imu.tilt", f"the base leans {forward:z.0f}° forward and {left:z.0f}° to the left")
    fix = "Stand it upright and run this again. If it was upright, correct imu.mount_rpy before torque-on."
    return warning("imu.tilt", f"the base seems to lean by {tilt:.0f}°", fix)
