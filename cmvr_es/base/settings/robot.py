"""robot-edge's settings. docs/settings.md explains each key."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StrictBool, StrictFloat, StrictInt, model_validator

from cmvr_es.base.files import AnyCase, Table
from cmvr_es.base.joints import Side
from cmvr_es.base.models.options import Metres
from cmvr_es.base.proposals import Quality
from cmvr_es.base.settings.camera import CameraSettings
from cmvr_es.base.settings.common import (
    DEFAULT_ADDRESS,
    SIMULATED,
    ArmSettings,
    EdgeSettings,
    HardwareSettings,
    LinkSettings,
)
from cmvr_es.base.settings.ethercat import ETHERCAT_BACKEND, EthercatSettings
from cmvr_es.base.settings.fields import (
    Accelerations,
    AddressText,
    Angle,
    Angles,
    Dampings,
    Jerks,
    ModelName,
    NearbyPath,
    PerJoint,
    Positive,
    Rate,
    Seconds,
    Speeds,
    Stiffnesses,
    Torques,
    as_written,
    parse_address,
)

DAMIAO_BACKEND = "openarm"
MAX_FRICTION, MAX_PAYLOAD, MAX_PAYLOAD_OFFSET, MAX_MASS_ERROR = 3.0, 6.0, 0.5, 0.2
"""Nm or Nm s/rad; kg; m; and a share of the model's masses."""
MAX_ROTOR_INERTIA = 0.2
"""Kg m², at the joint."""
Inertias = Annotated[tuple[Annotated[StrictFloat, Field(ge=0, le=MAX_ROTOR_INERTIA)], ...], PerJoint]
Frictions = Annotated[tuple[Annotated[StrictFloat, Field(ge=0, le=MAX_FRICTION)], ...], PerJoint]
Offset = Annotated[StrictFloat, Field(ge=-MAX_PAYLOAD_OFFSET, le=MAX_PAYLOAD_OFFSET)]


class FrictionSettings(Table):
    coulomb: Frictions
    viscous: Frictions


class Payload(Table):
    """A point mass, fixed in the tool frame."""

    mass: Annotated[Positive, Field(le=MAX_PAYLOAD)]
    com: tuple[Offset, Offset, Offset]


class RobotArmSettings(ArmSettings):
    backend: Annotated[str, AnyCase] = DAMIAO_BACKEND
    ethercat: EthercatSettings | None = None
    home: Angles | None = None
    friction: FrictionSettings | None = None
    rotor_inertia: Inertias | None = None
    payload: Payload | None = None
    mass_scale: Annotated[StrictFloat, Field(ge=1 - MAX_MASS_ERROR, le=1 + MAX_MASS_ERROR)] = 1.0

    @model_validator(mode="after")
    def _ethercat_has_its_table(self) -> Self:
        if self.ethercat and self.backend != ETHERCAT_BACKEND:
            raise ValueError(
                f'has an ethercat table, but its backend is {self.backend!r}. Set it to "ethercat".'
            )
        if self.backend == ETHERCAT_BACKEND and not (self.ethercat and self.model):
            raise ValueError(
                "needs a model and an ethercat table. Copy them from examples/ethercat/robot.toml."
            )
        return self


class RobotHardwareSettings(HardwareSettings):
    effort_verified: StrictBool = False
    on_exit: Annotated[Literal["torque-off", "hold"], AnyCase] | None = None

    @model_validator(mode="after")
    def _hold_outlasts_the_host(self) -> Self:
        if self.on_exit == "hold" and self.motor_timeout_ms:
            raise ValueError(
                'on_exit = "hold" cannot work with a motor TIMEOUT, whose expiry drops the arm. '
                'Set motor_timeout_ms = 0, or on_exit = "torque-off".'
            )
        return self


class RobotLinkSettings(LinkSettings):
    listen: AddressText = parse_address(DEFAULT_ADDRESS)
    max_state_rate_hz: Rate = 400.0
    max_valid_for_ms: Annotated[StrictFloat, Field(ge=5, le=200)] = 30.0


class ServoSettings(Table):
    rate_hz: Rate = 800.0
    max_velocity: Speeds = as_written(4.0)
    max_acceleration: Accelerations = as_written(40.0)
    max_jerk: Jerks = as_written(4000.0)
    # OpenArm's own gains, halved at the shoulder and wrist: docs/architecture.md says why.
    kp: Stiffnesses = (120.0, 120.0, 120.0, 240.0, 12.0, 15.5, 12.5, 16.0)
    kd: Dampings = (3.0, 3.0, 3.0, 3.0, 0.2, 0.2, 0.2, 0.2)
    contact_torque: Torques = (20.0, 20.0, 12.0, 12.0, 3.0, 3.0, 3.0, 2.0)
    contact_force: Annotated[StrictFloat, Field(ge=5, le=5000)] | None = None
    holding_torque: Torques = (20.0, 20.0, 9.0, 9.0, 3.0, 3.0, 3.0, 2.0)
    lowering_kd: Dampings = (5.0, 5.0, 3.0, 2.5, 0.3, 0.3, 0.3, 0.2)
    lowering_s: Seconds = 3.0
    align_speed: Annotated[Positive, Field(le=4)] = 1.0
    align_timeout_s: Seconds = 10.0
    resume_tolerance: Annotated[Positive, Field(le=0.5)] = 0.25
    max_tracking_error: Annotated[StrictFloat, Field(ge=0.1, le=1.5)] = 0.7

    @model_validator(mode="after")
    def _holding_only_relaxes(self) -> Self:
        if any(hold > push for hold, push in zip(self.holding_torque, self.contact_torque, strict=True)):
            raise ValueError("holding_torque is above contact_torque on some joint. Lower it.")
        return self


class Region(Table):
    """A box in the base frame."""

    low: tuple[Metres, Metres, Metres]
    high: tuple[Metres, Metres, Metres]

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if any(low >= high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("the box is empty. Put each of low's x, y and z below high's.")
        return self


class Zone(Region):
    name: Annotated[str, Field(min_length=1, max_length=40)]


class GateSettings(Table):
    margin: Annotated[StrictFloat, Field(ge=0.006, le=0.2)] = 0.008
    obstacle_margin: Annotated[StrictFloat, Field(ge=0.006, le=1)] = 0.02
    max_torque: Torques = (40.0, 40.0, 27.0, 27.0, 7.0, 7.0, 7.0, 7.0)
    max_tool_speed: Annotated[StrictFloat, Field(ge=0.02, le=10)] | None = None
    unknown_payload: Annotated[StrictFloat, Field(ge=0, le=MAX_PAYLOAD)] = 0.5
    keep_out: Annotated[tuple[Zone, ...], Field(max_length=16)] = ()
    workspace: Region | None = None
    estop_input: NearbyPath | None = None
    estop_released: Annotated[str, Field(pattern=r"^\S{1,16}$")] = "1"


class PlannerSettings(Table):
    heartbeat_ms: Annotated[StrictFloat, Field(ge=20, le=1000)] = 100.0
    missed_heartbeats: Annotated[StrictInt, Field(ge=2, le=10)] = 5
    min_quality: Annotated[Literal["low", "medium", "high"], AnyCase] = "low"
    min_confidence: Annotated[StrictFloat, Field(ge=0, le=1)] = 0.5
    teleoperator_preempts: StrictBool = False

    @property
    def watchdog(self) -> float:
        """Seconds."""
        return self.heartbeat_ms * self.missed_heartbeats / 1000.0

    def accepts(self, quality: Quality) -> bool:
        return list(Quality).index(quality) >= list(Quality).index(Quality(self.min_quality))


def _is_a_scene(name: str) -> str:
    if name not in ("pick", "empty") and not name.endswith(".xml"):
        raise ValueError(
            f'{name!r} is not allowed. Write "pick", "empty", or an MJCF file that ends in .xml.'
        )
    return name


class RobotSimulationSettings(Table):
    scene: Annotated[ModelName, AfterValidator(_is_a_scene)] | None = None
    scatter: Annotated[StrictFloat, Field(ge=0, le=1)] = 0.04
    start: Angles | None = None
    position_controlled: StrictBool | None = None
    wall_x: Annotated[StrictFloat, Field(ge=0.15, le=9)] | None = None
    grasped_at: Annotated[Angle, Field(lt=0)] | None = None
    payload: Payload | None = None


class RobotSettings(EdgeSettings):
    edge: Annotated[Literal["robot"], AnyCase]
    right: RobotArmSettings | None = None
    left: RobotArmSettings | None = None
    hardware: RobotHardwareSettings = RobotHardwareSettings()
    link: RobotLinkSettings = RobotLinkSettings()
    servo: ServoSettings = as_written({})
    gate: GateSettings = as_written({})
    planner: PlannerSettings = PlannerSettings()
    simulation: RobotSimulationSettings = RobotSimulationSettings()
    camera: Annotated[tuple[CameraSettings, ...], Field(max_length=8)] = ()

    def arm(self, side: Side) -> RobotArmSettings:
        arm: RobotArmSettings = getattr(self, side)
        return arm

    @model_validator(mode="after")
    def _a_scene_holds_every_arm(self) -> Self:
        if self.simulation.scene and any(self.arm(side).interface != SIMULATED for side in self.sides):
            raise ValueError('simulation.scene: is for arms whose interface is "sim". Remove it.')
        return self

    @model_validator(mode="after")
    def _cameras_can_work(self) -> Self:
        names = [camera.name for camera in self.camera]
        for camera in self.camera:
            if names.count(camera.name) > 1:
                raise ValueError(f"camera.name: two are called {camera.name!r}. Rename one.")
            if camera.scene_camera and not self.simulation.scene:
                raise ValueError(
                    f"camera.source: {camera.source!r} needs a scene to look at. "
                    'Add scene = "pick" or scene = "empty" under [simulation].'
                )
        return self

    @model_validator(mode="after")
    def _lowering_fits_the_budget(self) -> Self:
        self._check_shutdown_fits("servo.lowering_s", self.servo.lowering_s)
        return self
