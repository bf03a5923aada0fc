"""Decides whether a fit can be trusted, and turns it into settings."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.openarms import has_older_masses, how_to_choose
from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.settings.robot import (
    MAX_FRICTION,
    MAX_MASS_ERROR,
    MAX_PAYLOAD,
    MAX_PAYLOAD_OFFSET,
    MAX_ROTOR_INERTIA,
    FrictionSettings,
    Payload,
    RobotArmSettings,
)
from cmvr_es.tools.fitting.regression import Estimate, Regression
from cmvr_es.tools.fitting.sweep import Recording

LIGHTEST_PAYLOAD = 0.05
"""Kilograms. A lighter one cannot be told from an error in the model, and is left out."""
_MOST_UNEXPLAINED = np.array([0.8, 0.8, 0.6, 0.6, 0.25, 0.25, 0.25, 0.25])
"""Nm, at any instant. At the shoulder, that is a push of under 2 N on the hand."""
_FEWEST_EQUATIONS = 30
"""For each joint, each way. A whole sweep gives over 100."""
_SLACK = 0.1
"""How far below zero noise may put a friction, an inertia or a mass, in SI units. It then counts as none."""


class Fit(NamedTuple):
    friction: FrictionSettings
    rotor_inertia: Vector
    payload: Payload | None
    mass_scale: float
    residual_before: Vector
    """Each joint's RMS torque, in Nm, that the present settings do not account for."""
    residual_after: Vector
    unheard_s: float
    """Of the sweep, for which there are no fresh readings."""

    def settings(self) -> dict[str, Any]:
        """By dotted key within the arm's table. None is for a key that must go."""
        values: dict[str, Any] = {f"friction.{key}": list(each) for key, each in self.friction}
        values["rotor_inertia"] = list(self.rotor_inertia)
        if self.payload:
            values |= {"payload.mass": self.payload.mass, "payload.com": list(self.payload.com)}
        else:
            values["payload"] = None
        return values | {"mass_scale": self.mass_scale}

    def toml(self) -> str:
        """Lines for the arm's table."""
        return "\n".join(f"{key} = {value}" for key, value in self.settings().items() if value is not None)


def fit_arm(model: ArmModel, present: RobotArmSettings, recording: Recording) -> Fit:
    """The values are whole, and replace `present`'s. Raises `CmvrError` if they cannot be trusted."""
    try:
        return _fit(model, present, recording)
    except CmvrError as refusal:
        if has_older_masses(model) and _fits(load_model("openarm_v1", model.side), present, recording):
            raise CmvrError(
                f"the {model.side} arm's fit is refused: it does not have this model's masses, but it does "
                f"fit OpenArm v1's present ones. So {how_to_choose('openarm_v1', model)}, and run this again."
            ) from refusal
        if unheard := recording.unheard:
            raise CmvrError(f"{refusal} Also, {lost_replies(unheard)}") from None
        raise


def lost_replies(seconds: float) -> str:
    return (
        f"replies were lost for {seconds:.2f} s of the sweep. Check the CAN cable, the link and this "
        "computer's load, and fit again."
    )


def _fits(model: ArmModel, present: RobotArmSettings, recording: Recording) -> bool:
    try:
        _fit(model, present, recording)
    except CmvrError:
        return False
    return True


def _fit(model: ArmModel, present: RobotArmSettings, recording: Recording) -> Fit:
    regression = Regression(model, recording)
    _refuse(model, _unseen(model, regression))
    estimate, unexplained = regression.solve(with_payload=True)
    if -_SLACK < estimate.mass < LIGHTEST_PAYLOAD:
        estimate, unexplained = regression.solve(with_payload=False)
    _refuse(model, _disturbed(model, unexplained))
    _refuse(model, _implausible(model, estimate))
    friction = FrictionSettings(
        coulomb=_rounded(estimate.coulomb.clip(0.0)), viscous=_rounded(estimate.viscous.clip(0.0))
    )
    payload = None
    if estimate.mass >= LIGHTEST_PAYLOAD:
        x, y, z = _rounded(estimate.moment / estimate.mass)
        payload = Payload(mass=round(estimate.mass, 3), com=(x, y, z))
    scale = round(estimate.mass_scale, 3)
    rotors = _rounded(estimate.rotor_inertia.clip(0.0), digits=4)
    values = {"friction": friction, "rotor_inertia": rotors, "payload": payload, "mass_scale": scale}
    before, after = (
        _rounded(regression.residual(_estimate_of(arm)))
        for arm in (present, present.model_copy(update=values))
    )
    return Fit(friction, rotors, payload, scale, before, after, recording.unheard)


def _refuse(model: ArmModel, problems: Iterator[str]) -> None:
    if problem := next(problems, None):
        raise CmvrError(f"the {model.side} arm's fit is refused: {problem}")


def _unseen(model: ArmModel, regression: Regression) -> Iterator[str]:
    for name, sliding, dq in zip(model.joint_names, regression.sliding.T, regression.dq.T, strict=True):
        if min((dq[sliding] > 0).sum(), (dq[sliding] < 0).sum()) < _FEWEST_EQUATIONS:
            yield (
                f"{name} was seen moving too little. Check that it turns freely, "
                "that servo.max_velocity allows the sweep, and that the link is steady."
            )


def _disturbed(model: ArmModel, unexplained: Array) -> Iterator[str]:
    peaks = np.abs(unexplained).max(axis=0)
    joint = int((peaks / _MOST_UNEXPLAINED).argmax())
    if not peaks[joint] <= _MOST_UNEXPLAINED[joint]:
        yield (
            f"{model.joint_names[joint]} gave {peaks[joint]:.2f} Nm that neither friction nor a payload "
            f"explains, and the limit is {_MOST_UNEXPLAINED[joint]:g}. The arm may have touched something, "
            "or a cable pulled. Clear its way, empty the gripper, and run this again. "
            "If it recurs, check the calibration."
        )


def _implausible(model: ArmModel, estimate: Estimate) -> Iterator[str]:
    bounded = [
        ("the scale of its masses", estimate.mass_scale, 1 - MAX_MASS_ERROR, 1 + MAX_MASS_ERROR),
        ("the payload, in kg,", estimate.mass, -_SLACK, MAX_PAYLOAD),
    ]
    if estimate.mass >= LIGHTEST_PAYLOAD:
        offset = float(np.abs(estimate.moment).max()) / estimate.mass
        bounded.append(("the payload's offset from the tool, in m,", offset, 0.0, MAX_PAYLOAD_OFFSET))
    for kind, values in (("Coulomb", estimate.coulomb), ("viscous", estimate.viscous)):
        for name, value in zip(model.joint_names, values, strict=True):
            bounded.append((f"{name}'s {kind} friction", value, -_SLACK, MAX_FRICTION))
    for name, value in zip(model.joint_names, estimate.rotor_inertia, strict=True):
        bounded.append((f"{name}'s rotor inertia", value, -_SLACK, MAX_ROTOR_INERTIA))
    for what, value, low, high in bounded:
        if not low <= value <= high:
            yield (
                f"{what} comes out as {value:.2f}, outside {low:g} to {high:g}. "
                "Check the calibration, that the base is level, and that the model is this arm's."
            )


def _estimate_of(arm: RobotArmSettings) -> Estimate:
    friction, payload = arm.friction, arm.payload
    coulomb, viscous = np.array((friction.coulomb, friction.viscous) if friction else [[0.0], [0.0]])
    mass, com = (payload.mass, payload.com) if payload else (0.0, (0.0, 0.0, 0.0))
    rotors = np.array(arm.rotor_inertia or 0.0)
    return Estimate(coulomb, viscous, rotors, arm.mass_scale, mass, mass * np.array(com))


def _rounded(values: Array, digits: int = 3) -> Vector:
    return tuple((values.round(digits) + 0.0).tolist())  # Adding zero turns -0.0 into 0.0.
