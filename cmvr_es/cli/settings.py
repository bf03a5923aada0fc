"""Opens a settings file for a command that serves either edge."""

from pathlib import Path

from cmvr_es.config.common import FORMAT_VERSION
from cmvr_es.config.loading import Overrides, edge_named_in, load_robot_settings, load_ume_settings
from cmvr_es.config.robot import RobotSettings
from cmvr_es.config.ume import UmeSettings
from cmvr_es.errors import InputError
from cmvr_es.files import read_toml


def load_either(path: Path, overrides: Overrides = None) -> RobotSettings | UmeSettings:
    match edge_named_in(read_toml(path, FORMAT_VERSION)):
        case "robot":
            return load_robot_settings(path, overrides)
        case "ume":
            return load_ume_settings(path, overrides)
    raise InputError(f'{path}: edge: missing or unknown. Write edge = "robot" or edge = "ume".')
