"""ume-edge's settings. docs/settings.md explains each key."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, StrictFloat, field_validator, model_validator

from cmvr_es.base.files import AnyCase, Table
from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.settings.common import DEFAULT_ADDRESS, SIMULATED, ArmSettings, EdgeSettings, LinkSettings
from cmvr_es.base.settings.fields import (
    AddressText,
    Angle,
    Angles,
    Dampings,
    ModelName,
    PerJoint,
    Position,
    Positive,
    Rate,
    Seconds,
    Speeds,
    Stiffnesses,
    Torques,
    as_written,
    parse_address,
)

Fraction = Annotated[StrictFloat, Field(ge=0, le=1)]


class UmeArmSettings(ArmSettings):
    follower_model: ModelName | None = None
    gripper_closed: Angle | None = None


class UmeLinkSettings(LinkSettings):
    robot: AddressText = parse_address(DEFAULT_ADDRESS)
    command_rate_hz: Rate = 400.0
    state_rate_hz: Rate = 400.0
    valid_for_ms: Annotated[StrictFloat, Field(ge=5, le=200)] = 30.0


class LoopSettings(Table):
    rate_hz: Rate = 800.0
    gravity: Position = (0.0, 0.0, -9.81)
    compensation_gain: Fraction = 1.0
    ramp_s: Seconds = 0.5
    damping: Dampings = (3.0, 3.0, 3.0, 2.0, 0.3, 0.3, 0.3, 0.05)
    max_target_speed: Annotated[Positive, Field(le=20)] = 6.0

    @field_validator("gravity")
    @classmethod
    def _gravity_is_the_earths(cls, gravity: Position) -> Position:
        if not 9.6 <= (length := math.hypot(*gravity)) <= 10.0:
            raise ValueError(f"has length {length:.2f}. Give a vector of length 9.81 m/s^2.")
        return gravity


class FeedbackSettings(Table):
    gain: Fraction = 0.5
    max_torque: Torques = (4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 1.0, 1.0)
    ramp_in_s: Seconds = 0.5
    ramp_out_s: Annotated[Seconds, Field(le=1)] = 0.2
    stale_after_ms: Annotated[StrictFloat, Field(ge=5, le=200)] = 30.0
    gate_stiffness: Stiffnesses = (20.0, 20.0, 20.0, 15.0, 1.5, 1.5, 1.5, 1.0)
    gate_max_torque: Torques = (2.0, 2.0, 2.0, 2.0, 0.4, 0.4, 0.4, 0.4)
    half_gain_round_trip_ms: Annotated[StrictFloat, Field(ge=20, le=1000)] = 100.0


class GuardSettings(Table):
    """The wearer's limits. Ranges are the right arm's; the left arm's are their mirror image."""

    max_torque: Torques = (18.0, 18.0, 18.0, 10.0, 2.5, 2.5, 2.5, 1.2)
    max_torque_rate: Annotated[tuple[Annotated[StrictFloat, Field(ge=5, le=2000)], ...], PerJoint] = (
        *(150.0,) * 4,
        *(40.0,) * 4,
    )
    max_speed: Speeds = as_written(5.0)
    lower: Angles = (-1.6, -1.6, -2.0, -0.1, -1.4, -1.2, -1.2, -1.3)
    upper: Angles = (1.6, 1.6, 1.6, 2.3, 1.4, 1.2, 1.0, 0.1)
    max_push_back: Torques = (3.0, 3.0, 3.0, 3.0, 0.5, 0.5, 0.5, 0.3)

    @model_validator(mode="after")
    def _ranges_are_ordered(self) -> Self:
        for number, (low, high) in enumerate(zip(self.lower, self.upper, strict=True), start=1):
            if low >= high:
                raise ValueError(f"joint {number} has lower {low} and upper {high}. Put lower below upper.")
        return self

    def range(self, side: Side) -> tuple[Vector, Vector]:
        if side == "right":
            return self.lower, self.upper
        return tuple(-high for high in self.upper), tuple(-low for low in self.lower)


class RetargetingSettings(Table):
    mode: Annotated[Literal["auto", "joints", "pose"], AnyCase] = "auto"
    scale: Annotated[StrictFloat, Field(ge=0.05, le=3)] | None = None


class ImuSettings(Table):
    port: Annotated[str, Field(min_length=1)]
    mount_rpy: tuple[Angle, Angle, Angle] = (0.0, -math.pi / 2.0, 0.0)
    stale_after_ms: Annotated[StrictFloat, Field(ge=30, le=500)] = 100.0


class UmeSimulationSettings(Table):
    base_tilt: Annotated[StrictFloat, Field(ge=-1, le=1)] = 0.0
    base_sway: Annotated[StrictFloat, Field(ge=0, le=0.5)] = 0.0
    scenario: Annotated[Literal["free", "wide", "wall", "still"], AnyCase] = "free"


class UmeSettings(EdgeSettings):
    edge: Annotated[Literal["ume"], AnyCase]
    joint_count: Literal[8] = 8
    right: UmeArmSettings | None = None
    left: UmeArmSettings | None = None
    link: UmeLinkSettings = UmeLinkSettings()
    loop: LoopSettings = LoopSettings()
    feedback: FeedbackSettings = FeedbackSettings()
    guard: GuardSettings = GuardSettings()
    retargeting: RetargetingSettings = RetargetingSettings()
    imu: ImuSettings | None = None
    simulation: UmeSimulationSettings = UmeSimulationSettings()

    def arm(self, side: Side) -> UmeArmSettings:
        arm: UmeArmSettings = getattr(self, side)
        return arm

    @model_validator(mode="after")
    def _real_motors_get_a_real_imu(self) -> Self:
        if self.imu and self.imu.port == SIMULATED and self.arm(self.sides[0]).interface != SIMULATED:
            raise ValueError('imu.port: "sim" is for a simulated exoskeleton. Name the serial port.')
        return self

    @model_validator(mode="after")
    def _timings_fit_together(self) -> Self:
        self._check_shutdown_fits("twice loop.ramp_s", 2 * self.loop.ramp_s)
        if self.link.valid_for_ms < 2000 / self.link.command_rate_hz:
            raise ValueError("link.valid_for_ms: shorter than two command periods. Make it larger.")
        if self.feedback.stale_after_ms < 2000 / self.link.state_rate_hz:
            raise ValueError("feedback.stale_after_ms: shorter than two state periods. Make it larger.")
        return self
