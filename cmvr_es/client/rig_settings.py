"""What an edge's settings file tells a client: where the robot is, and what to expect of its arms."""

from pathlib import Path
from typing import TypedDict

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import read_toml
from cmvr_es.base.identity import follower_model, identities, local_model
from cmvr_es.base.joints import SIDES, Side
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.settings.calibration import load_calibration
from cmvr_es.base.settings.common import FORMAT_VERSION, Arms
from cmvr_es.base.settings.fields import DEFAULT_JOINT_COUNT
from cmvr_es.base.settings.loading import edge_named_in, load_robot_settings, load_ume_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.client.values import Tls

Settings = RobotSettings | UmeSettings
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class ArmOptions(TypedDict):
    """Arguments of `open_robot`."""

    arms: Arms
    models: dict[Side, ArmModel]
    calibration_hashes: dict[Side, str]


def load_either(path: str | Path | Settings, arms: Arms | None) -> Settings:
    """robot-edge's or ume-edge's. `arms` overrides the file, as an edge's --arms does."""
    if isinstance(path, Settings):  # The simulated rig has no file.
        return path
    if not isinstance(path, str | Path):
        raise InputError(f"settings is {path!r}. Give the path of robot-edge's or ume-edge's settings file.")
    path = Path(path).expanduser()
    is_ume = edge_named_in(read_toml(path, FORMAT_VERSION)) == "ume"
    return (load_ume_settings if is_ume else load_robot_settings)(path, {"arms": arms})


def arm_options(settings: Settings) -> ArmOptions:
    models = {
        side: follower_model(settings, side)
        if isinstance(settings, UmeSettings)
        else local_model(settings, side)
        for side in settings.sides
    }
    hashes = {side: arm.calibration_hash for side, arm in zip(models, identities(settings), strict=True)}
    return ArmOptions(arms=settings.arms, models=models, calibration_hashes=hashes)


def leader_hashes(settings: Settings | None) -> dict[str, str]:
    """By side: the calibration of the exoskeleton that the robot expects. Any teleoperator must name it."""
    if settings is None:
        return dict.fromkeys(SIDES, load_calibration(None, DEFAULT_JOINT_COUNT).fingerprint())
    return {arm.name: arm.leader_calibration_hash for arm in identities(settings)}


def address_in(settings: Settings) -> str:
    """A robot that listens on every interface is looked for on this computer."""
    if isinstance(settings, UmeSettings):
        return str(settings.link.robot)
    listen = settings.link.listen
    return str(listen._replace(host=_LOOPBACK_FOR.get(listen.host, listen.host)))


def tls_in(settings: Settings) -> Tls | Path | None:
    """The `planner` folder beside the edge's own. Failing that, the exoskeleton's keys are a client's too."""
    if (keys := settings.link.tls) is None:
        return None
    if (folder := keys.certificate.parent.parent / "planner").is_dir():
        return folder
    if isinstance(settings, UmeSettings):
        return Tls(keys.authority, keys.certificate, keys.key)
    raise InputError(
        f"these settings use TLS, and there is no {folder}. Copy the planner folder that `cmvr-es certs` "
        "made to there, or give its path as tls."
    )
