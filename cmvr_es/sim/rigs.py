"""The simulated arm that an edge's settings describe."""

import random
import zlib
from contextlib import suppress

from cmvr_es.algorithms.pairing import pair
from cmvr_es.base.errors import InputError
from cmvr_es.base.files import validate
from cmvr_es.base.identity import follower_model, local_arm, local_model
from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.calibration import Calibration
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.sim.motor import MOTORS, SERIAL
from cmvr_es.sim.rig import Rig, exoskeleton_rig, follower_rig
from cmvr_es.sim.scene import Scene
from cmvr_es.sim.staging import stage_for

_LARGEST_OFFSET = 2.0
"""Radians. With the arm at rest, every motor is then within half a turn of its zero, as after power-up."""


def rigs_for(settings: RobotSettings | UmeSettings) -> dict[Side, Rig]:
    """Every arm, and in one world if the settings name a scene."""
    scene = Scene(settings) if isinstance(settings, RobotSettings) and settings.simulation.scene else None
    rigs = {side: rig_for(settings, side, scene) for side in settings.sides}
    if scene and len(rigs) > 1:
        rigs["right"].neighbour, rigs["left"].neighbour = rigs["left"], rigs["right"]
    return rigs


def rig_for(settings: RobotSettings | UmeSettings, side: Side, world: Scene | None = None) -> Rig:
    """Its motors are those of the calibration, mounted as it says, and have the TIMEOUT that the settings
    expect."""
    return _assemble(settings, *local_arm(settings, side), settings.hardware.motor_timeout_ms or 0.0, world)


def fresh_rig(settings: RobotSettings | UmeSettings, side: Side, seed: int) -> Rig:
    """Just assembled: its motors are mounted any way round, and have the factory's TIMEOUT of 0."""
    model, chance = local_model(settings, side), random.Random(f"{seed} {settings.edge} {side}")
    mounting = {
        "format_version": 1,
        "offset": [chance.uniform(-_LARGEST_OFFSET, _LARGEST_OFFSET) for _ in model.joints],
        "direction": [chance.choice((1, -1)) for _ in model.joints],
    }
    return _assemble(
        settings, model, validate(Calibration, mounting, seed, joint_count=len(model.joints)), 0.0
    )


def _start(model: ArmModel) -> Vector | None:
    with suppress(InputError):  # An arm that cannot be teleoperated may still be a planner's.
        return stage_for(model).start
    return None


def _assemble(
    settings: RobotSettings | UmeSettings,
    model: ArmModel,
    mounting: Calibration,
    timeout_ms: float,
    world: Scene | None = None,
) -> Rig:
    for name, joint in zip(model.joint_names, model.joints, strict=True):
        if model.names_motors and joint.motor not in MOTORS:
            raise InputError(
                f"{name}: unknown motor {str(joint.motor)[:40]!r} in the model. Use {', '.join(MOTORS)}."
            )
    if isinstance(settings, UmeSettings):
        scene, follower = settings.simulation, follower_model(settings, model.side)
        waits = pair(model, follower, settings.retargeting).follows_pose
        rig = exoskeleton_rig(model, scene.scenario, settings.loop.gravity, timeout_ms, waits)
        assert rig.wearer
        rig.wearer.swing = 1.0 if follower.names_motors else stage_for(follower).swing
        rig.core.tilt, rig.core.sway, rig.core.lean = scene.base_tilt, scene.base_sway, scene.base_tilt
    elif not model.names_motors:
        return follower_rig(
            model, settings.simulation, timeout_ms, settings.simulation.start or _start(model), world
        )
    else:
        rig = follower_rig(model, settings.simulation, timeout_ms, world=world)
    for motor, offset, direction in zip(rig.motors, mounting.offset, mounting.direction, strict=True):
        motor.zero, motor.direction = offset, direction
    own_serials = (zlib.crc32(f"{settings.edge} {name}".encode()) for name in model.joint_names)
    for motor, serial in zip(rig.motors, mounting.motor_serials or own_serials, strict=True):
        motor.store(SERIAL, serial)
    return rig
