"""Settings that both edges have. docs/settings.md explains each key."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, StrictFloat, StrictInt, model_validator

from cmvr_es.base.files import AnyCase, Table
from cmvr_es.base.joints import SIDES, Side
from cmvr_es.base.models.options import DEFAULT_OPTIONS, ModelOptions
from cmvr_es.base.settings.fields import DEFAULT_JOINT_COUNT, Hash, Interface, ModelName, NearbyPath, Seconds
from cmvr_es.base.settings.keycodes import key_code, key_name

FORMAT_VERSION = 1
DEFAULT_ADDRESS = "127.0.0.1:50551"
SIMULATED = "sim"
EMULATOR_PREFIX = "unix:"
EMULATED_TEMPERATURE_LIMITS = (80, 90)

Arms = Literal["right", "left", "both"]
Celsius = Annotated[StrictInt, Field(ge=20, le=120)]


class ArmSettings(Table):
    interface: Interface
    model: ModelName | None = None
    description: ModelOptions = DEFAULT_OPTIONS
    """How to read the robot's model, at either edge."""
    calibration: NearbyPath | None = None
    peer_calibration_hash: Hash | None = None

    @property
    def is_physical(self) -> bool:
        return self.interface != SIMULATED and not self.interface.startswith(EMULATOR_PREFIX)


class HardwareSettings(Table):
    enabled: StrictBool = False
    rehearsal: StrictBool = False
    status_whitelist: tuple[Annotated[StrictInt, Field(ge=0, le=15)], ...] = ()
    max_mos_temperature: Celsius | None = None
    max_coil_temperature: Celsius | None = None
    motor_timeout_ms: Annotated[StrictFloat, Field(ge=0, le=1000)] | None = None


class DeviceSettings(Table):
    watchdog_ms: Annotated[StrictFloat, Field(ge=5, le=500)] = 50.0
    reply_timeout_ms: Annotated[StrictFloat, Field(ge=5, le=500)] = 40.0
    shutdown_budget_s: Seconds = 4.0
    priority: Annotated[StrictInt, Field(ge=0, le=98)] = 50
    cpu: StrictInt | None = None


class RecordingSettings(Table):
    flight_folder: NearbyPath | None = None
    flight_dumps: Annotated[StrictInt, Field(ge=1, le=1000)] = 20

    @property
    def folder(self) -> Path:
        state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser()
        return (self.flight_folder or state / "cmvr-es").absolute()


class TlsSettings(Table):
    authority: NearbyPath
    certificate: NearbyPath
    key: NearbyPath


class LinkSettings(Table):
    watchdog_ms: Annotated[StrictFloat, Field(ge=40, le=1000)] = 100.0
    max_round_trip_ms: Annotated[StrictFloat, Field(ge=40, le=1000)] = 150.0
    tls: TlsSettings | None = None
    allow_insecure_network: StrictBool = False


class PedalSettings(Table):
    device: NearbyPath
    hold_to_run: Annotated[int, BeforeValidator(key_code)] | None = None
    hold_to_clutch: Annotated[int, BeforeValidator(key_code)] | None = None
    press: dict[str, Annotated[str, AnyCase]] | None = None

    @property
    def bindings(self) -> dict[int, str]:
        """Commands by key code."""
        return {key_code(key): command for key, command in (self.press or {}).items()}

    @model_validator(mode="after")
    def _each_key_has_one_job(self) -> Self:
        codes = [self.hold_to_run, self.hold_to_clutch, *map(key_code, self.press or {})]
        for code in codes:
            if code and codes.count(code) > 1:
                raise ValueError(f"{key_name(code)} is bound twice. Give each key one job.")
        return self


class EdgeSettings(Table):
    format_version: Literal[1]
    edge: str
    arms: Annotated[Arms, AnyCase] = "right"
    joint_count: Annotated[StrictInt, Field(ge=1, le=15)] = DEFAULT_JOINT_COUNT
    right: ArmSettings | None = None
    left: ArmSettings | None = None
    hardware: HardwareSettings = HardwareSettings()
    device: DeviceSettings = DeviceSettings()
    recording: RecordingSettings = RecordingSettings()
    pedal: PedalSettings | None = None

    @property
    def sides(self) -> tuple[Side, ...]:
        return SIDES if self.arms == "both" else (self.arms,)

    @property
    def is_physical(self) -> bool:
        return any(self.arm(side).is_physical for side in self.sides)

    @property
    def has_interlocks(self) -> bool:
        """Real motors always do. A rehearsal asks for the same on emulated ones."""
        return self.is_physical or self.hardware.rehearsal

    def must_be_calibrated(self, side: Side) -> bool:
        return self.arm(side).is_physical or self.hardware.rehearsal

    @property
    def temperature_limits(self) -> tuple[int, int]:
        """Of the MOS and of the coil, in degrees Celsius. Real motors do not start without their own."""
        hardware, (mos, coil) = self.hardware, EMULATED_TEMPERATURE_LIMITS
        return hardware.max_mos_temperature or mos, hardware.max_coil_temperature or coil

    def arm(self, side: Side) -> ArmSettings:
        arm: ArmSettings = getattr(self, side)
        return arm

    @model_validator(mode="after")
    def _each_arm_has_its_own_bus(self) -> Self:
        for side in self.sides:
            if getattr(self, side) is None:
                raise ValueError(f"{side}: missing, but arms is {self.arms!r}. Add a [{side}] table.")
        if self.arms == "both" and SIMULATED != self.arm("right").interface == self.arm("left").interface:
            raise ValueError("left.interface: the same as right.interface. Give each arm its own bus.")
        return self

    @model_validator(mode="after")
    def _the_host_notices_first(self) -> Self:
        timeout, watchdog = self.hardware.motor_timeout_ms, self.device.watchdog_ms
        if timeout and timeout <= watchdog:
            raise ValueError(
                f"hardware.motor_timeout_ms: {timeout:g} would expire before device.watchdog_ms "
                f"({watchdog:g}). Make it larger."
            )
        return self

    @model_validator(mode="after")
    def _hold_to_run_is_the_wearers(self) -> Self:
        for key in ("hold_to_run", "hold_to_clutch"):
            if self.edge == "robot" and self.pedal and getattr(self.pedal, key):
                raise ValueError(
                    f"pedal.{key}: only the exoskeleton engages. Move it to ume-edge's settings."
                )
        return self

    def _check_shutdown_fits(self, key: str, needed: float) -> None:
        if needed >= self.device.shutdown_budget_s:
            raise ValueError(
                f"device.shutdown_budget_s: leaves no room for {key} ({needed:g} s). Make it larger."
            )
