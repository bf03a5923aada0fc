"""One run's settings and surroundings: what its faults need, and more by chance."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from cmvr_es.base.joints import SIDES, Side
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.sizing import size_of
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.sim.campaign.poses import is_like_openarm
from cmvr_es.sim.campaign.solids import Figure
from cmvr_es.sim.staging import stage_for

Keys = dict[str, Any]
_BY_CHANCE = 0.12
"""That a run has any one feature which none of its faults needs."""
_FEATURES = ("zones", "workspace", "payload", "undeclared_payload", "weak_motors", "tight_guard")
FAR_WALL_X = 0.42
_OTHER_DRIVES = 0.25
NEEDS: dict[str, tuple[str, ...]] = {}
"""The features that each fault needs."""


def _robot_feature(feature: str, rng: Random) -> Keys:
    """The wearer's usual swing is clear of them all, so that there is always a way back to following."""
    side, front, shoulder = rng.uniform(0.6, 0.66), rng.uniform(0.5, 0.56), rng.uniform(10.5, 11.5)
    load = {"mass": rng.uniform(0.2, 1.0), "com": [0.0, 0.0, 0.0]}
    features: dict[str, Keys] = {
        "zones": {
            "gate.keep_out": [
                {"name": "right shelf", "low": [-0.5, -1.0, 0.2], "high": [0.5, -side, 1.0]},
                {"name": "left shelf", "low": [-0.5, side, 0.2], "high": [0.5, 1.0, 1.0]},
            ]
        },
        "workspace": {"gate.workspace": {"low": [-0.7, -0.9, 0.0], "high": [front, 0.9, 1.4]}},
        "payload": dict.fromkeys(("simulation.payload", "right.payload", "left.payload"), load),
        "undeclared_payload": {"simulation.payload": load | {"mass": load["mass"] / 2.0}},  # type: ignore[operator]
        "weak_motors": {"gate.max_torque": [shoulder, shoulder, 27.0, 27.0, 7.0, 7.0, 7.0, 7.0]},
        "no_wall": {"simulation.wall_x": None},
        "far_wall": {"simulation.wall_x": FAR_WALL_X},
        "object": {"simulation.grasped_at": -0.55},
    }
    return features.get(feature, {})


def _fitted(robot: Keys, model: ArmModel, rng: Random) -> Keys:
    """OpenArm's scene, moved to where another arm works. None leaves a key out."""
    stage, reach, base = stage_for(model), size_of(model).reach, model.links[0].point
    tool, far = Figure(model).at(stage.start).placed.tool, 2.0 * reach
    aside, front = rng.uniform(0.35, 0.45) * reach, stage.wall_x + rng.uniform(0.0, 0.05) * reach

    def box(low: tuple[float, ...], high: tuple[float, ...]) -> Keys:
        corners = {"low": low, "high": high}
        return {name: [a + b for a, b in zip(base, at, strict=True)] for name, at in corners.items()}

    is_far = robot["simulation.wall_x"] == FAR_WALL_X
    fitted: Keys = {
        "gate.keep_out": [
            {"name": "right shelf"} | box((-far, -far, -far), (far, -aside, far)),
            {"name": "left shelf"} | box((-far, aside, -far), (far, far, far)),
        ],
        "gate.workspace": box((-far, -far, -far), (front - base[0], far, far)),
        "simulation.wall_x": stage.wall_x if is_far else max(0.15, (tool.x + stage.wall_x) / 2.0),
        "right.home": list(stage.start),
        "left.home": list(stage.start),
        "gate.max_torque": None,
    }
    robot = robot | {key: value for key, value in fitted.items() if robot.get(key)}
    # Either kind of drive is tried on every arm.
    is_stiff = model.position_controlled != (rng.random() < _OTHER_DRIVES)
    return robot | {"simulation.position_controlled": is_stiff}


def sides_of(follower: str) -> list[Side]:
    """A model file that is made for one side has only that one."""
    return sorted({load_model(follower, side).side for side in SIDES}, reverse=True)


def _features(faults: Sequence[str], chance: Random | None) -> list[str]:
    needed = {feature for name in faults for feature in NEEDS.get(name, ())}
    features = needed | {feature for feature in _FEATURES if chance and chance.random() < _BY_CHANCE}
    if "weak_motors" in features:  # They could not lift one.
        features -= {"payload", "undeclared_payload"}
    return sorted(features)


def settings_for(
    rng: Random, estop_input: Path, faults: Sequence[str], scenery: Random, varied: bool, follower: str | None
) -> tuple[RobotSettings, UmeSettings]:
    """Most runs tick at a quarter of the usual rate, and ramps are short, to meet more faults in an hour.

    Every watchdog, validity and motion limit is the shipped one.
    """
    rate = 800.0 if rng.random() < 0.05 else 200.0
    shared = {"arms": rng.choices(["right", "left", "both"], [5, 3, 1])[0]}
    robot: Keys = {
        "servo.rate_hz": rate,
        "gate.estop_input": str(estop_input),
        "planner.teleoperator_preempts": rng.random() < 0.7,
        "right.home": [0.0, 0.3, 0.0, 1.2, 0.0, 0.0, 0.0, -0.5],
        "left.home": [0.0, -0.3, 0.0, 1.2, 0.0, 0.0, 0.0, -0.5],
        "servo.align_speed": 3.0,
        "servo.lowering_s": 0.6,
        "hardware.on_exit": rng.choice(["hold", "torque-off"]),
        "simulation.wall_x": rng.choice([None, 0.24]),
        "simulation.grasped_at": rng.choice([None, -0.55]),
    }
    ume: Keys = {
        "loop.rate_hz": rate,
        "loop.ramp_s": 0.15,
        "simulation.scenario": "wide",  # The scenes are laid out around it, and seeds replay it.
        "link.command_rate_hz": rate / 2,
        "link.state_rate_hz": rate / 2,
        "feedback.ramp_in_s": 0.1,
        "feedback.ramp_out_s": 0.1,
    }
    for feature in (features := _features(faults, scenery if varied else None)):
        robot |= _robot_feature(feature, scenery)
    if "tight_guard" in features:
        ume["guard.max_torque"] = [scenery.uniform(4.0, 7.0)] * 4 + [1.0] * 4
        ume["guard.max_torque_rate"] = [scenery.uniform(30.0, 60.0)] * 4 + [10.0] * 4
    if follower:
        sides = [side for side in sides_of(follower) if shared["arms"] in (side, "both")] or sides_of(
            follower
        )
        if not is_like_openarm(model := load_model(follower, sides[0])):
            sides, robot = sides[:1], _fitted(robot, model, scenery)
        shared["arms"] = sides[0] if len(sides) == 1 else "both"
        for side in sides:
            robot[f"{side}.model"] = ume[f"{side}.follower_model"] = follower
    return load_robot_settings(None, shared | robot), load_ume_settings(None, shared | ume)
