"""Every check for one settings file."""

import datetime
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import trio

from cmvr_es.base.pacing import may_use_realtime
from cmvr_es.base.settings.common import TlsSettings
from cmvr_es.base.settings.fields import Address
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.tools.doctor.arm import ArmExamination, ClaimBus, Settings, loop_rate
from cmvr_es.tools.doctor.cameras import check_cameras
from cmvr_es.tools.doctor.certificates import check_certificates
from cmvr_es.tools.doctor.checks import Check, blocked, skipped
from cmvr_es.tools.doctor.decisions import check_hardware, check_network
from cmvr_es.tools.doctor.imu import check_imu
from cmvr_es.tools.doctor.interface import ListLinks, list_links
from cmvr_es.tools.doctor.peer import PEER_CHECKS, check_listening, check_robot
from cmvr_es.tools.doctor.timing import MeasureWakeUps, check_timing, measure_wake_ups
from cmvr_es.wire.grpc_client import GrpcArmTeleopClient
from cmvr_es.wire.stream import Connect


def _dial(address: Address, keys: TlsSettings | None) -> Connect:
    return GrpcArmTeleopClient(address, keys).connect


@dataclass(frozen=True)
class Computer:
    """How the checks reach the world."""

    claim_bus: ClaimBus
    links: ListLinks = list_links
    may_use_realtime: Callable[[int], bool] = may_use_realtime
    measure_wake_ups: MeasureWakeUps = measure_wake_ups
    dial: Callable[[Address, TlsSettings | None], Connect] = _dial


def examine(settings: Settings, path: Path, computer: Computer) -> Iterator[Check]:
    """Blocks, and runs Trio by itself. `path` is only for the commands in the fixes."""
    yield from check_hardware(settings)
    for side in settings.sides:
        yield from ArmExamination(settings, side, path).run(computer.links, computer.claim_bus)
    if isinstance(settings, UmeSettings) and settings.imu:
        yield from check_imu(settings.imu)
    if not isinstance(settings, UmeSettings):
        yield from check_cameras(settings)
    rate_hz = loop_rate(settings)[1]
    yield from check_timing(settings, rate_hz, computer.may_use_realtime, computer.measure_wake_ups)
    yield from _link(settings, computer)


def _link(settings: Settings, computer: Computer) -> Iterator[Check]:
    link = settings.link
    address = settings.link.robot if isinstance(settings, UmeSettings) else settings.link.listen
    now = datetime.datetime.now(datetime.UTC)
    checks = check_network(link, address) or check_certificates(link.tls, settings.edge, now)
    yield from checks
    if not isinstance(settings, UmeSettings):
        yield trio.run(check_listening, settings, computer.dial(address, None))
        yield skipped("peer", "the exoskeleton makes the connection: run doctor on its computer")
    elif obstacle := next((c.name for c in checks if not c.ok and c.name != "tls.key_permissions"), None):
        yield from blocked(PEER_CHECKS, obstacle)
    else:
        yield from trio.run(check_robot, settings, computer.dial(address, link.tls))
