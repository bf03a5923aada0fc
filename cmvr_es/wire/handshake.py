"""Whether a client and the robot agree well enough for anything to move."""

import math

from cmvr_es.base.messages import PROTOCOL_VERSION, ArmIdentity, ClientKind, Open

SLOWEST_STATE_HZ = {ClientKind.TELEOPERATOR: 100.0, ClientKind.PLANNER: 20.0, ClientKind.OBSERVER: 1.0}
"""A controlling client proves its commands fresh by echoing state, so it needs state often."""

_COMPARED = {
    "model_hash": "model hash",
    "joints": "joint order",
    "units": "units",
    "calibration_hash": "robot calibration hash",
    "leader_calibration_hash": "leader calibration hash",
}


def differences(request: Open, arms: tuple[ArmIdentity, ...]) -> list[str]:
    """Everything that forbids the session. Empty means that it may open."""
    if request.version != PROTOCOL_VERSION:
        return [f"protocol version: the client speaks {request.version}, the robot {PROTOCOL_VERSION}"]
    if request.kind is None:
        return [f"client kind: not given, or unknown to the robot; it takes {', '.join(ClientKind)}"]
    found = []
    rate, slowest = request.state_rate_hz, SLOWEST_STATE_HZ[request.kind]
    if not (rate == 0 or slowest <= rate < math.inf):
        found.append(f"state rate: {rate:g} Hz was asked for; a {request.kind} needs {slowest:g} Hz or more")
    if request.kind is ClientKind.OBSERVER:
        return found
    theirs, ours = [arm.name for arm in request.arms], [arm.name for arm in arms]
    if theirs != ours:
        return [*found, f"arms: the client has {theirs}, the robot {ours}; give both the same --arms"]
    for expected, actual in zip(request.arms, arms, strict=True):
        for field, label in _COMPARED.items():
            client, robot = getattr(expected, field), getattr(actual, field)
            if client != robot and (
                request.kind is ClientKind.TELEOPERATOR or field != "leader_calibration_hash"
            ):
                found.append(f"{actual.name} arm, {label}: the client has {client!r}, the robot {robot!r}")
    return found
