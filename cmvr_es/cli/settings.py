"""Opens a settings file for a command that serves either edge."""

from pathlib import Path

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import read_toml
from cmvr_es.base.settings.common import FORMAT_VERSION
from cmvr_es.base.settings.loading import Overrides, edge_named_in, load_robot_settings, load_ume_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings


def load_either(path: Path, overrides: Overrides = None) -> RobotSettings | UmeSettings:
    match edge_named_in(read_toml(path, FORMAT_VERSION)):
        case "robot":
            return load_robot_settings(path, overrides)
        case "ume":
            return load_ume_settings(path, overrides)
    raise InputError(f'{path}: edge: missing or unknown. Write edge = "robot" or edge = "ume".')
