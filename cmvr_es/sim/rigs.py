"""The simulated arm that an edge's settings describe."""

from cmvr_es.config.robot import RobotSettings
from cmvr_es.config.ume import UmeSettings
from cmvr_es.edges.identity import local_arm
from cmvr_es.joints import Side
from cmvr_es.sim.rig import Rig, exoskeleton_rig, follower_rig


def rig_for(settings: RobotSettings | UmeSettings, side: Side) -> Rig:
    """Its motors are mounted as the calibration says, and have the TIMEOUT that the settings expect."""
    (model, calibration), timeout_ms = local_arm(settings, side), settings.hardware.motor_timeout_ms or 0.0
    if isinstance(settings, UmeSettings):
        rig = exoskeleton_rig(model, settings.simulation.scenario, settings.loop.gravity, timeout_ms)
    else:
        rig = follower_rig(model, settings.simulation, timeout_ms)
    for motor, offset, direction in zip(rig.motors, calibration.offset, calibration.direction, strict=True):
        motor.zero, motor.direction = offset, direction
    return rig
