"""`--robot.type=cmvr_es` for LeRobot's commands. The manual is docs/how-to/datasets.md of cmvr-es."""

from lerobot_robot_cmvr_es.config import CmvrEsConfig
from lerobot_robot_cmvr_es.robot import CmvrEs

__all__ = ["CmvrEs", "CmvrEsConfig"]
