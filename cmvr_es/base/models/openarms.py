"""Tells the two OpenArms apart. They have the same motors, and 2.0 has v1's j6 and j7 in the other order."""

from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model

OPENARMS = {"openarm_v1": "OpenArm v1", "openarm_v2": "OpenArm 2.0"}
"""Each one's model, and its maker's name for it."""
EXCHANGED_JOINTS = {5, 6}
"""By index."""


def openarm_like(model: ArmModel) -> str | None:
    """The built-in whose motors and axles this model has, whatever its masses and signs."""
    return next((name for name in OPENARMS if _layout(load_model(name, model.side)) == _layout(model)), None)


def has_older_masses(model: ArmModel) -> bool:
    return model == load_model(f"openarm_{model.side}")


def how_to_choose(name: str, model: ArmModel) -> str:
    side = model.side
    return (
        f'set {side}.model = "{name}" in robot-edge\'s settings, and {side}.follower_model = "{name}" in '
        "ume-edge's"
    )


def _layout(model: ArmModel) -> list[object]:
    axles = [tuple(abs(round(part, 1)) for part in link.axis) for link in model.links]
    return [*axles, *(joint.motor for joint in model.joints)]
