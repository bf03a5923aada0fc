"""One arm's checks, in the order in which they depend on each other."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path

from cmvr_es.backend.discovery import BUILT_IN
from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.joints import Side
from cmvr_es.base.settings.common import SIMULATED
from cmvr_es.base.settings.hardware_gate import knows_its_zeros, makers
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.damiao.codec import MOTOR_TYPES
from cmvr_es.devices.damiao.motor import NO_MOTORS
from cmvr_es.devices.damiao.probe import probe
from cmvr_es.devices.drivers import driver_for
from cmvr_es.devices.port import CanPort, OpenBus
from cmvr_es.devices.setup import arm_setup
from cmvr_es.tools.doctor.checks import Check, Commands, blocked, failed, passed, skipped, to_type
from cmvr_es.tools.doctor.ethercat import ETHERCAT_CHECKS, check_ethercat
from cmvr_es.tools.doctor.identity import check_identity
from cmvr_es.tools.doctor.interface import (
    USUAL_RATES,
    Interface,
    ListLinks,
    check_classic_load,
    check_interface,
    check_load,
)
from cmvr_es.tools.doctor.makers import MAKERS_CHECKS, check_makers_arm
from cmvr_es.tools.doctor.motors import MOTOR_CHECKS, Reports, check_motors
from cmvr_es.tools.doctor.placement import check_pose, check_role, check_side

Settings = RobotSettings | UmeSettings
ClaimBus = Callable[[Settings, Side], AbstractContextManager[OpenBus]]
"""Keeps other cmvr-es programs off an arm's bus. Raises `CmvrError` if one has it already."""

_PLACEMENT = ("identity", "role", "pose", "side")
_LEAST_PATIENCE = 0.1
"""Seconds to wait for a reply."""


def loop_rate(settings: Settings) -> tuple[str, float]:
    """The setting's key, and its value in Hz."""
    if isinstance(settings, UmeSettings):
        return "loop.rate_hz", settings.loop.rate_hz
    return "servo.rate_hz", settings.servo.rate_hz


class ArmExamination:
    def __init__(self, settings: Settings, side: Side, path: Path) -> None:
        self._settings, self._side, self._arm = settings, side, settings.arm(side)
        self._commands = Commands(path, settings.edge, side)

    def run(self, links: ListLinks, claim_bus: ClaimBus) -> Iterator[Check]:
        side, arm = self._side, self._arm
        # The bus is brought up before the arm is calibrated, so its checks must do without the file.
        bare = self._settings.model_copy(update={side: arm.model_copy(update={"calibration": None})})
        setup = arm_setup(bare, side, time.monotonic)
        yield (calibration := self._calibration())
        if (
            isinstance(self._settings, RobotSettings)
            and (name := self._settings.arm(side).backend) != BUILT_IN
        ):
            if name not in makers() or not arm.is_physical:
                why = f"backend {name!r} has no Damiao bus: interface and motors not checked"
                yield skipped(f"{side}.bus", why)
            else:
                yield from self._through_its_driver(self._settings, calibration)
            return
        if not setup.model.names_motors:
            if arm.interface != SIMULATED:
                raise InputError(f"{side}.interface: {NO_MOTORS}")
            yield skipped(f"{side}.bus", "a simulated maker's arm has no bus")
            return
        if unknown := {str(joint.motor) for joint in setup.model.joints} - MOTOR_TYPES.keys():
            raise InputError(f"{side}.model: unknown motor {min(unknown)!r}. Use {', '.join(MOTOR_TYPES)}.")
        interface = self._interface(links)
        yield from interface.checks
        if interface.obstacle:
            yield self._load(interface, {})
            yield from self._blocked(["bus", *MOTOR_CHECKS, *_PLACEMENT], interface.obstacle)
            return
        bus, reports = self._probe(claim_bus, self._settings if calibration.ok else bare)
        yield self._load(interface, reports)
        yield bus
        if not bus.ok:
            yield from self._blocked([*MOTOR_CHECKS, *_PLACEMENT], bus.name)
            return
        data_rate = interface.rates.data if interface.rates else None
        yield from (
            motors := check_motors(setup, reports, self._settings.has_interlocks, self._commands, data_rate)
        )
        if not motors[0].ok:
            yield from self._blocked(_PLACEMENT, motors[0].name)
            return
        yield self._identity(calibration, reports)
        role = check_role(self._settings.edge, setup.model, reports)
        yield role or self._blocked(["role"], f"{side}.ranges")[0]
        if role is None or not role.ok:
            yield from self._blocked(["pose", "side"], role.name if role else f"{side}.ranges")
        elif not calibration.ok:
            yield from self._blocked(["pose", "side"], calibration.name)
        else:
            setup = arm_setup(self._settings, side, time.monotonic)
            yield check_pose(setup, reports, self._commands)
            yield self._left_or_right(setup, reports)

    def _through_its_driver(self, settings: RobotSettings, calibration: Check) -> list[Check]:
        ethercat = settings.arm(self._side).ethercat
        if not calibration.ok:
            return self._blocked(ETHERCAT_CHECKS if ethercat else MAKERS_CHECKS, calibration.name)
        driver, setup = driver_for(settings, self._side), arm_setup(settings, self._side, time.monotonic)
        return check_ethercat(driver, setup, ethercat) if ethercat else check_makers_arm(driver, setup)

    def _load(self, interface: Interface, reports: Reports) -> Check:
        load = f"{self._side}.load", self._settings.joint_count, *loop_rate(self._settings)
        if any(report.is_classic for report in reports.values()):
            return check_classic_load(*load)
        if interface.rates:
            return check_load(*load, interface.rates)
        return self._blocked(["load"], interface.obstacle or self._first_failure(interface.checks))[0]

    def _identity(self, calibration: Check, reports: Reports) -> Check:
        if not calibration.ok:
            return self._blocked(["identity"], calibration.name)[0]
        if self._arm.calibration is None:
            return skipped(f"{self._side}.identity", "there is no calibration file to compare with")
        setup = arm_setup(self._settings, self._side, time.monotonic)
        return check_identity(setup, reports, self._arm.is_physical, self._commands)

    def _calibration(self) -> Check:
        key, path = f"{self._side}.calibration", self._arm.calibration
        is_ethercat = isinstance(self._settings, RobotSettings) and self._settings.arm(self._side).ethercat
        by_hand = "cp examples/ethercat/calibration.toml .  # Then give each joint's offset and direction."
        command = by_hand if is_ethercat else self._commands.on_arm("calibrate")
        is_needed = self._settings.must_be_calibrated(self._side)
        if path is None and is_needed and not knows_its_zeros(self._settings, self._side):
            fix = to_type(f"Calibrate the arm, and name the file in {key}:", command)
            return failed(key, "no calibration file is named", fix)
        try:
            calibration = arm_setup(self._settings, self._side, time.monotonic).calibration
        except InputError as error:
            return failed(key, str(error), to_type(f"Correct {key}, or write the file:", command))
        return passed(key, f"hash {calibration.fingerprint()} ({path.name if path else 'no file: all zero'})")

    def _interface(self, links: ListLinks) -> Interface:
        if self._arm.is_physical:
            return check_interface(self._side, self._arm.interface, self._settings.joint_count, links)
        why = "the motors are emulated, so there is no CAN interface"
        return Interface([skipped(f"{self._side}.interface", why)], USUAL_RATES, None)

    def _probe(self, claim_bus: ClaimBus, settings: Settings) -> tuple[Check, Reports]:
        key, name = f"{self._side}.bus", self._arm.interface
        patience = max(_LEAST_PATIENCE, settings.device.reply_timeout_ms / 1000.0)
        if self._arm.is_physical:
            reopen = "Check that the adapter is plugged in and its link is up, and run this again."
        else:
            reopen = to_type("Start the emulator:", self._commands.on_arm("emulate"))
        try:
            with (
                claim_bus(settings, self._side) as open_bus,
                closing(CanPort(name, open_bus, time.monotonic)) as port,
            ):
                reports = probe(port, range(1, settings.joint_count + 1), patience)
        except CmvrError as error:
            fix = "Stop the edge, or whatever else uses this bus, and run this again."
            return failed(key, f"left alone: {error}", fix), {}
        except OSError as error:
            return failed(key, f"cannot open {name}: {error.strerror or error}", reopen), {}
        if port.failure:
            return failed(key, port.failure, reopen), {}
        return passed(key, f"nothing else is using {name}"), reports

    def _left_or_right(self, setup: ArmSetup, reports: Reports) -> Check:
        other_side: Side = "left" if self._side == "right" else "right"
        if self._arm.interface == SIMULATED:
            return skipped(f"{self._side}.side", "an arm in this process has no cable to swap")
        if getattr(self._settings, other_side) is None:
            return skipped(f"{self._side}.side", f"the settings have no {other_side} arm to compare with")
        other = None
        if ArmExamination(self._settings, other_side, self._commands.settings)._calibration().ok:
            other = arm_setup(self._settings, other_side, time.monotonic)
        return check_side(setup, other, reports)

    def _blocked(self, checks: list[str] | tuple[str, ...], by: str) -> list[Check]:
        return blocked((f"{self._side}.{check}" for check in checks), by)

    @staticmethod
    def _first_failure(checks: list[Check]) -> str:
        return next(check.name for check in checks if not check.ok)
