"""An arm's model with the masses that its settings give. Hashes are always of the model without them."""

import numpy as np

from cmvr_es.base.models.description import ArmModel, Link, Point
from cmvr_es.base.settings.robot import RobotArmSettings


def as_loaded(model: ArmModel, arm: RobotArmSettings) -> ArmModel:
    model = _with_links(model, [_scaled(link, arm.mass_scale) for link in model.links])
    return with_point_mass(model, arm.payload.mass, arm.payload.com) if arm.payload else model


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
    return _with_links(model, links)


def _scaled(link: Link, scale: float) -> Link:
    inertia = tuple(scale * value for value in link.inertia)
    return link.model_copy(update={"mass": scale * link.mass, "inertia": inertia})


def _with_links(model: ArmModel, links: list[Link]) -> ArmModel:
    linked = [
        joint.model_copy(update={"link": link}) for joint, link in zip(model.joints, links, strict=False)
    ]
    return model.model_copy(update={"joints": (*linked, *model.joints[len(links) :])})
