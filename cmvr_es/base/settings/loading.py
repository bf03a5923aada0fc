"""Opens a settings file."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import read_toml, shipped, validate
from cmvr_es.base.settings.common import FORMAT_VERSION, EdgeSettings
from cmvr_es.base.settings.fields import DEFAULT_JOINT_COUNT
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings

SettingsT = TypeVar("SettingsT", bound=EdgeSettings)
Overrides = Mapping[str, Any] | None
"""Values by dotted key, such as `link.listen`, that take the place of the file's. None is ignored."""


def load_robot_settings(path: Path | None = None, overrides: Overrides = None) -> RobotSettings:
    return _load(RobotSettings, "robot", path, overrides)


def load_ume_settings(path: Path | None = None, overrides: Overrides = None) -> UmeSettings:
    return _load(UmeSettings, "ume", path, overrides)


def edge_named_in(document: Mapping[str, Any]) -> str:
    return str(document.get("edge", "")).strip().lower()


def _load(schema: type[SettingsT], edge: str, path: Path | None, overrides: Overrides) -> SettingsT:
    path = path or shipped("settings") / f"{edge}-sim.toml"
    document = read_toml(path, FORMAT_VERSION)
    if (named := edge_named_in(document)) in ("robot", "ume") and named != edge:
        raise InputError(f"{path}: edge: these settings are for {named}-edge. Give {edge}-edge its own.")
    return _validated(schema, document, path, overrides)


def settings_from(
    edge: str, document: Mapping[str, Any], source: Path, overrides: Overrides = None
) -> RobotSettings | UmeSettings:
    """From values that were stored in another kind of file."""
    if edge == "ume":
        return _validated(UmeSettings, deepcopy(dict(document)), source, overrides)
    return _validated(RobotSettings, deepcopy(dict(document)), source, overrides)


def _validated(
    schema: type[SettingsT], document: dict[str, Any], path: Path, overrides: Overrides
) -> SettingsT:
    for dotted, value in (overrides or {}).items():
        if value is not None:
            _put(document, dotted.split("."), value)
    count = document.get("joint_count")
    count = count if isinstance(count, int) and 1 <= count <= 15 else DEFAULT_JOINT_COUNT
    return validate(schema, document, path, joint_count=count, folder=path.parent)


def _put(table: Any, keys: list[str], value: object) -> None:
    if not isinstance(table, dict):
        return  # Validation will say that this should be a table.
    if len(keys) == 1:
        table[keys[0]] = value
    else:
        _put(table.setdefault(keys[0], {}), keys[1:], value)
