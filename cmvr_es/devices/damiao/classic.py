"""Motors that are set to 1 Mbit/s answer in classic CAN frames, which take over twice as long as CAN-FD."""

import math
import time

from cmvr_es.devices.damiao import codec
from cmvr_es.devices.port import CanPort, is_classic

_FRAME_SECONDS = 135e-6
"""Eight bytes and the gap at 1 Mbit/s, with the worst bit stuffing."""
_LOAD = 0.8
_QUIET_TIME, _PATIENCE, _POLL_TIME = 0.02, 0.2, 0.001


def classic_load(motors: int, rate_hz: float) -> float:
    """The share of the bus that a command and a reply for each motor take."""
    return 2 * motors * _FRAME_SECONDS * rate_hz


def classic_rate_hz(motors: int) -> float:
    return float(math.floor(_LOAD / classic_load(motors, 1.0)))


def answers_in_classic_frames(port: CanPort, motors: int) -> bool:
    """Whether any motor does. It blocks, and sends each one refresh, which changes nothing.

    On a bus that is not quiet it sends nothing, and leaves the driver to say so.
    """
    time.sleep(_QUIET_TIME)
    if port.receive():
        return False
    ids = range(1, motors + 1)
    requests = [(codec.REGISTER_ID, codec.refresh_request(motor_id)) for motor_id in ids]
    sent = port.send(requests, math.inf, classic=True)
    deadline, kinds = time.monotonic() + _PATIENCE, dict[int, bool]()
    while len(kinds) < sent and not port.failure and time.monotonic() < deadline:
        time.sleep(_POLL_TIME)
        for frame in port.receive():
            if frame.arbitration_id - codec.REPLY_ID_OFFSET in ids:
                kinds[frame.arbitration_id] = is_classic(frame)
    return any(kinds.values())
