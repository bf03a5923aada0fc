"""The other computer. Only an observer's session is opened, which can move nothing and takes no lease."""

import errno
import socket
import statistics
from collections.abc import Iterator

import trio

from cmvr_es.algorithms.pairing import pair
from cmvr_es.base.errors import InputError, LinkError
from cmvr_es.base.identity import follower_model, identities, local_model
from cmvr_es.base.messages import PROTOCOL_VERSION, ArmIdentity, ClientKind, Heartbeat, Open
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.tools.doctor.checks import Check, blocked, failed, needed_on_hardware, passed, skipped, warning
from cmvr_es.wire.handshake import differences
from cmvr_es.wire.session import ClientSession, RefusedError
from cmvr_es.wire.stream import Connect

PEER_CHECKS = ("peer.reachable", "peer.version", "peer.hashes", "peer.round_trip")
_OBSERVE = Open(PROTOCOL_VERSION, ClientKind.OBSERVER, state_rate_hz=0.0)
"""A rate of zero asks for the robot's fastest."""
_ECHOES, _ECHO_TIME = 20, 1.5


async def check_robot(settings: UmeSettings, connect: Connect) -> list[Check]:
    """What ume-edge would find."""
    address, checks = settings.link.robot, []
    reachable = passed("peer.reachable", f"robot-edge answers at {address}")
    try:
        async with connect() as stream:
            session = await ClientSession.open(stream, _OBSERVE)
            checks += [reachable, passed("peer.version", f"both speak protocol {PROTOCOL_VERSION}")]
            checks.append(_hashes(settings, session.opened.arms))
            checks.append(_round_trip(await _echo_times(session), settings.link.max_round_trip_ms))
    except LinkError as error:
        if checks:
            return [
                *checks[:3],
                failed("peer.round_trip", str(error), "Check the network, and the robot's log."),
            ]
        if isinstance(error, RefusedError) and "protocol version" in str(error):
            version = failed("peer.version", str(error), "Install the same cmvr-es on both computers.")
            return [reachable, version, *blocked(PEER_CHECKS[2:], version.name)]
        fix = "Start robot-edge on the robot's computer, and set link.robot to its link.listen."
        if isinstance(error, RefusedError):
            fix = "Close another observer of the robot, and run this again."
        absent = needed_on_hardware("peer.reachable", str(error), fix, settings.is_physical)
        if absent.ok:
            return [
                absent,
                *(skipped(name, "not checked: there is no robot to ask") for name in PEER_CHECKS[1:]),
            ]
        return [absent, *blocked(PEER_CHECKS[1:], absent.name)]
    return checks


async def check_listening(settings: RobotSettings, connect: Connect) -> Check:
    """The address is bound but never listened on, so no client can mistake this for the robot."""
    key, address = "link.listen", settings.link.listen
    try:
        family, kind, _, _, where = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)[0]
        with socket.socket(family, kind) as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            trial.bind(where)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            return await _who_listens(settings, connect)
        fix = "Set link.listen to an address that `ip -brief address` lists, with a port above 1023."
        return failed(key, f"cannot listen on {address}: {getattr(error, 'strerror', error)}", fix)
    return passed(key, f"{address} is free" + (", for this computer only" if address.is_loopback else ""))


async def _who_listens(settings: RobotSettings, connect: Connect) -> Check:
    key, address = "link.listen", settings.link.listen
    fix = f"Stop it before starting another, or change link.listen. `ss -ltnp` shows who has {address.port}."
    if settings.link.tls:  # The robot's own certificate cannot open a session.
        return warning(key, f"{address} is in use, perhaps by robot-edge", fix)
    try:
        async with connect() as stream:
            await ClientSession.open(stream, _OBSERVE)
    except RefusedError:
        pass
    except LinkError:
        fix = f"Change link.listen, or stop the program that `ss -ltnp` shows on port {address.port}."
        return failed(key, f"{address} is in use by something that does not answer as robot-edge", fix)
    return warning(key, f"a robot-edge is already running at {address}", fix)


async def _echo_times(session: ClientSession) -> list[float]:
    """Seconds. Each includes the wait for the robot's next state, which carries the echo."""
    times: list[float] = []
    with trio.move_on_after(_ECHO_TIME):
        while len(times) < _ECHOES:
            await session.send(Heartbeat())
            while session.sequences.acknowledged < session.sequences.sent:
                await session.receive()
            times.append(session.sequences.round_trip)
            await trio.sleep(0.005)
    return times


def _round_trip(times: list[float], limit_ms: float) -> Check:
    key, fix = (
        "peer.round_trip",
        "Use a wired network with no other heavy traffic, and an idle robot computer.",
    )
    if not times:
        return failed(key, f"no echo within {_ECHO_TIME:g} s", fix)
    usual_ms, worst_ms = 1000.0 * statistics.median(times), 1000.0 * max(times)
    detail = f"median {usual_ms:.1f} ms, worst {worst_ms:.1f} ms of {len(times)}"
    if worst_ms <= limit_ms:
        return passed(key, detail)
    return (failed if usual_ms > limit_ms else warning)(
        key, f"{detail}; link.max_round_trip_ms is {limit_ms:g}", fix
    )


def _hashes(settings: UmeSettings, robot: tuple[ArmIdentity, ...]) -> Check:
    try:
        ours = identities(settings)
    except InputError as error:
        return failed("peer.hashes", f"not compared: {error}", "Correct that file first.")
    request = Open(PROTOCOL_VERSION, ClientKind.TELEOPERATOR, settings.link.state_rate_hz, ours)
    if found := differences(request, robot):
        return failed("peer.hashes", "; ".join(found), "\n".join(_hash_fixes(ours, robot)))
    try:
        for side in settings.sides:
            pair(local_model(settings, side), follower_model(settings, side), settings.retargeting)
    except InputError as error:
        return failed("peer.hashes", "they agree, but the exoskeleton cannot drive that arm", str(error))
    return passed("peer.hashes", "arms, models and calibrations agree")


def _hash_fixes(ours: tuple[ArmIdentity, ...], robot: tuple[ArmIdentity, ...]) -> Iterator[str]:
    if [arm.name for arm in ours] != [arm.name for arm in robot]:
        yield "Give both edges the same `arms` setting, or the same --arms."
        return
    for here, there in zip(ours, robot, strict=True):
        if (here.model_hash, here.joints, here.units) != (there.model_hash, there.joints, there.units):
            yield f"Set {here.name}.follower_model here to the robot's {here.name}.model."
            yield f"If either edge has a [{here.name}.description] table, give both the same."
        if here.calibration_hash != there.calibration_hash:
            yield f"If the robot's calibration is the one you mean, set here, under [{here.name}]:"
            yield f"  peer_calibration_hash = {there.calibration_hash!r}"
        if here.leader_calibration_hash != there.leader_calibration_hash:
            yield f"In the robot's settings, under [{here.name}], set this, and restart robot-edge:"
            yield f"  peer_calibration_hash = {here.leader_calibration_hash!r}"
