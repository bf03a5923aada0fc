"""Opens a session with a robot, as a planner, a teleoperator or an observer."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple, get_args

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import SIDES, Side
from cmvr_es.base.messages import PROTOCOL_VERSION, UNITS, ArmIdentity, ClientKind, Open
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.base.settings.common import DEFAULT_ADDRESS, Arms, TlsSettings
from cmvr_es.base.settings.fields import parse_address
from cmvr_es.client.leader_link import LeaderLink
from cmvr_es.client.link import Link
from cmvr_es.client.operating import Operate
from cmvr_es.client.rig_settings import Settings, address_in, arm_options, leader_hashes, load_either, tls_in
from cmvr_es.client.robot import FetchRefusals, Observer, Robot
from cmvr_es.client.teleoperator import Teleoperator
from cmvr_es.client.values import Tls
from cmvr_es.wire.grpc_client import GrpcArmTeleopClient
from cmvr_es.wire.stream import Connect, ConnectCameras

STATE_RATE_HZ = 100.0
THINK_TIMEOUT = 5.0
_LEADER_STATE_RATE_HZ = 200.0


class Transport(NamedTuple):
    """Internal: lets the simulator's in-memory link stand in for gRPC."""

    connect: Connect
    fetch_refusals: FetchRefusals
    operate: Operate
    cameras: ConnectCameras | None = None


def grpc_transport(address: str, tls: Tls | str | Path | None) -> Transport:
    try:
        where = parse_address(address)
    except ValueError as error:
        raise InputError(str(error)) from None
    if isinstance(tls, str | Path):
        tls = Tls(*(Path(tls, f"{name}.pem") for name in Tls._fields))
    keys = TlsSettings.model_validate(tls._asdict()) if tls else None
    client = GrpcArmTeleopClient(where, keys)
    return Transport(client.connect, client.fetch_refusals, client.operate, client.connect_cameras)


@asynccontextmanager
async def open_robot(
    address: str | None = None,
    *,
    settings: str | Path | None = None,
    arms: Arms | None = None,
    tls: Tls | str | Path | None = None,
    calibration_hashes: Mapping[Side, str] | None = None,
    models: Mapping[Side, str | Path | ArmModel] | None = None,
    think_timeout: float = THINK_TIMEOUT,
    _transport: Transport | None = None,
) -> AsyncIterator[Robot]:
    """A planner's session, without the lease. Leaving the block stops the arm and gives the lease back.

    `arms`, `calibration_hashes` and `models` must match the robot's; the defaults are the simulated one's.
    `settings`, the file of either edge, supplies whichever of those, `address` and `tls` are left out.
    With the lease, heartbeats go on for `think_timeout` seconds after each call, and then the robot stops.
    """
    if not think_timeout > 0.0:
        raise InputError(f"think_timeout is {think_timeout}. Give seconds above zero.")
    rig, loaded, identities = _expected(settings, arms, models, calibration_hashes)
    request = Open(PROTOCOL_VERSION, ClientKind.PLANNER, STATE_RATE_HZ, identities)
    connect, fetch_refusals, operate, cameras = _transport or _route(rig, address, tls)
    async with Link.open(connect, request, think_timeout) as link:
        yield Robot(link, fetch_refusals, loaded, operate, cameras)


@asynccontextmanager
async def open_observer(
    address: str | None = None,
    *,
    settings: str | Path | None = None,
    tls: Tls | str | Path | None = None,
    _transport: Transport | None = None,
) -> AsyncIterator[Observer]:
    """A read-only session, with whichever arms the robot has. It needs no lease and no heartbeat."""
    request = Open(PROTOCOL_VERSION, ClientKind.OBSERVER, STATE_RATE_HZ)
    rig = None if settings is None else load_either(settings, None)
    connect, fetch_refusals, _, cameras = _transport or _route(rig, address, tls)
    async with Link.open(connect, request, THINK_TIMEOUT) as link:
        yield Observer(link, fetch_refusals, cameras)


@asynccontextmanager
async def open_teleoperator(
    address: str | None = None,
    *,
    settings: str | Path | Settings | None = None,
    arms: Arms | None = None,
    tls: Tls | str | Path | None = None,
    calibration_hashes: Mapping[Side, str] | None = None,
    models: Mapping[Side, str | Path | ArmModel] | None = None,
    target_timeout: float = 0.1,
    _transport: Transport | None = None,
) -> AsyncIterator[Teleoperator]:
    """A leader's session, not yet engaged. Leaving the block stops the arm.

    The arm brakes `target_timeout` seconds after the last target. The rest is as for `open_robot`.
    """
    if not 0.02 <= target_timeout <= 0.5:
        raise InputError(f"target_timeout is {target_timeout}. Give 0.02 to 0.5 seconds.")
    rig, loaded, identities = _expected(settings, arms, models, calibration_hashes)
    hashes = leader_hashes(rig)
    identities = tuple(arm._replace(leader_calibration_hash=hashes[arm.name]) for arm in identities)
    request = Open(PROTOCOL_VERSION, ClientKind.TELEOPERATOR, _LEADER_STATE_RATE_HZ, identities)
    connect, fetch_refusals, operate, cameras = _transport or _route(rig, address, tls)
    async with LeaderLink.open(connect, request, target_timeout) as link:
        yield Teleoperator(link, fetch_refusals, loaded, operate, cameras)


def expected_models(settings: str | Path | None, arms: Arms | None) -> dict[Side, ArmModel]:
    """Those that `open_robot` would use, for a program that needs them before there is a robot."""
    return _expected(settings, arms, None, None)[1]


def _route(rig: Settings | None, address: str | None, tls: Tls | str | Path | None) -> Transport:
    if address is None:
        address = address_in(rig) if rig else DEFAULT_ADDRESS
    return grpc_transport(address, tls_in(rig) if rig and tls is None else tls)


def _expected(
    settings: str | Path | Settings | None,
    arms: Arms | None,
    models: Mapping[Side, str | Path | ArmModel] | None,
    hashes: Mapping[Side, str] | None,
) -> tuple[Settings | None, dict[Side, ArmModel], tuple[ArmIdentity, ...]]:
    """What the caller gives comes before what the settings say."""
    if arms not in (None, *get_args(Arms)):
        raise InputError(f"arms is {arms!r}. Use one of {', '.join(get_args(Arms))}.")
    models, hashes = dict(models or {}), dict(hashes or {})
    if rig := None if settings is None else load_either(settings, arms):
        known = arm_options(rig)
        arms, models, hashes = rig.arms, {**known["models"], **models}, known["calibration_hashes"] | hashes
    sides = SIDES if arms == "both" else (arms or "right",)
    loaded = {side: _model(models.get(side, f"openarm_{side}"), side) for side in sides}
    return rig, loaded, tuple(_identity(loaded[side], hashes.get(side)) for side in sides)


def _model(named: str | Path | ArmModel, side: Side) -> ArmModel:
    return named if isinstance(named, ArmModel) else load_model(str(named), side)


def _identity(model: ArmModel, calibration_hash: str | None) -> ArmIdentity:
    expected = calibration_hash or load_calibration(None, len(model.joints)).fingerprint()
    return ArmIdentity(model.side, model.fingerprint(), model.joint_names, UNITS, expected.strip().lower())
