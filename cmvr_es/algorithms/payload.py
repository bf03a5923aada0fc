"""An arm's model with the masses that its settings give. Hashes are always of the model without them."""

from cmvr_es.base.models.attachments import with_links, with_point_mass
from cmvr_es.base.models.description import ArmModel, Link
from cmvr_es.base.settings.robot import RobotArmSettings


def as_loaded(model: ArmModel, arm: RobotArmSettings) -> ArmModel:
    model = with_links(model, [_scaled(link, arm.mass_scale) for link in model.links])
    return with_point_mass(model, arm.payload.mass, arm.payload.com) if arm.payload else model


def _scaled(link: Link, scale: float) -> Link:
    inertia = tuple(scale * value for value in link.inertia)
    return link.model_copy(update={"mass": scale * link.mass, "inertia": inertia})
