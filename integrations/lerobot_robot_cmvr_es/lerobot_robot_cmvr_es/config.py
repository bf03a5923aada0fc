"""The `--robot.*` options."""

from dataclasses import dataclass
from pathlib import Path

from lerobot.robots import RobotConfig


@RobotConfig.register_subclass("cmvr_es")
@dataclass(kw_only=True)
class CmvrEsConfig(RobotConfig):
    # Where robot-edge listens. Without it, where the settings say, or else 127.0.0.1:50551.
    address: str | None = None
    # Either edge's settings file, for the models and calibrations. The simulated OpenArm needs none.
    settings: Path | None = None
    # The `planner` folder from `cmvr-es certs`.
    tls: Path | None = None
    # Seconds that LeRobot may stay silent, as it does while it encodes an episode. The arm holds meanwhile.
    think_timeout: float = 120.0
    # Seconds. An older picture is an error, so that no policy acts on a frozen camera.
    max_picture_age: float = 0.5
