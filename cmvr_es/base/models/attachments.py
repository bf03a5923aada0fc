"""Fixes a load or a gripper to an arm's last link."""

import numpy as np

from cmvr_es.base.errors import InputError
from cmvr_es.base.models.description import GRIPPER_RANGE, ArmModel, Joint, Link, Point
from cmvr_es.base.models.mounting import box_around, inertia_matrix, inertia_values, rounded
from cmvr_es.base.models.options import AddedGripper

GRIP_FORCE = 70.0
"""Newtons, for a gripper whose limit is not known."""
_HEAVY_END = 0.3
"""The share of a gripper's length at which its mass is taken to be."""


def with_point_mass(model: ArmModel, mass: float, com: Point) -> ArmModel:
    """`com` is in the tool frame, and the mass joins the link that carries the tool."""
    links, index = list(model.links), model.tool.after_joint - 1
    link, total = links[index], links[index].mass + mass
    apart = np.subtract(model.tool.locate(com), link.com)
    # The parallel-axis theorem, for two bodies about their common centre.
    added = link.mass * mass / total * (apart @ apart * np.eye(3) - np.outer(apart, apart))
    inertia = link.inertia + added[(0, 1, 2, 0, 0, 1), (0, 1, 2, 1, 2, 2)]
    centre = link.com + apart * mass / total
    links[index] = link.model_copy(
        update={"mass": total, "com": tuple(centre.tolist()), "inertia": tuple(inertia.tolist())}
    )
    return with_links(model, links)


def with_links(model: ArmModel, links: list[Link]) -> ArmModel:
    linked = [
        joint.model_copy(update={"link": link}) for joint, link in zip(model.joints, links, strict=False)
    ]
    return model.model_copy(update={"joints": (*linked, *model.joints[len(links) :])})


def with_gripper(model: ArmModel, gripper: AddedGripper) -> ArmModel:
    """The tool moves out to its fingertips."""
    if model.gripper is not None or model.names_motors or len(model.links) < 2:
        raise InputError("description.added_gripper: is for a maker's arm that has no gripper. Remove it.")
    flange, axis = np.array(model.tool.position), np.array(model.links[-1].axis)
    outward = axis if axis @ (flange - model.links[-2].point) >= 0.0 else -axis
    com = np.transpose(model.tool.rotation) @ outward * _HEAVY_END * gripper.length
    *inner, last = with_point_mass(model, gripper.mass, rounded(com)).links
    tip, radius = flange + gripper.length * outward, gripper.width / 2.0 * np.sqrt(np.abs(1.0 - axis**2))
    box = box_around(np.array([flange - radius, flange + radius, tip - radius, tip + radius]))
    figures = {"com": rounded(last.com), "inertia": inertia_values(inertia_matrix(last))}
    model = with_links(model, [*inner, last.model_copy(update=figures | {"boxes": (*last.boxes, box)})])
    torque = rounded(GRIP_FORCE * gripper.opening, 3)
    fingers = Joint(name="gripper", range=GRIPPER_RANGE, max_torque=torque, opening=gripper.opening)
    tool = model.tool.model_copy(update={"position": rounded(tip)})
    return model.model_copy(update={"joints": (*model.joints, fingers), "tool": tool})
