"""Opens a settings file."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, TypeVar

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import read_toml, shipped, validate
from cmvr_es.base.joints import SIDES, Side
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.sizing import servo_defaults
from cmvr_es.base.settings.common import FORMAT_VERSION, SIMULATED, ArmSettings, EdgeSettings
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
    is_shipped, path = path is None, path or shipped("settings") / f"{edge}-sim.toml"
    document = read_toml(path, FORMAT_VERSION)
    if (named := edge_named_in(document)) in ("robot", "ume") and named != edge:
        raise InputError(f"{path}: edge: these settings are for {named}-edge. Give {edge}-edge its own.")
    return _from_document(schema, edge, document, path, overrides, is_shipped)


def check_settings(document: Mapping[str, Any], path: Path) -> None:
    """Raises whatever loading would, if the file at `path` held this."""
    edge = edge_named_in(document)
    schema: type[EdgeSettings] = UmeSettings if edge == "ume" else RobotSettings
    _from_document(schema, edge, deepcopy(dict(document)), path, None, is_shipped=False)


def _from_document(
    schema: type[SettingsT],
    edge: str,
    document: dict[str, Any],
    path: Path,
    overrides: Overrides,
    is_shipped: bool,
) -> SettingsT:
    _override(document, overrides)
    model = _robot_model(document, path) if edge == "robot" else None
    if model is None:
        return _validated(schema, document, path, has_damiao_motors=True)
    _override(document, {"joint_count": len(model.joints)}, keep=True)
    if not model.names_motors:
        _override(document, servo_defaults(model), keep=True)
        for side in SIDES:
            if is_shipped and f"{side}.home" not in (overrides or {}):
                del document[side]["home"]  # It is OpenArm's.
    return _validated(schema, document, path, model.names_motors)


def _robot_model(document: Mapping[str, Any], path: Path) -> ArmModel | None:
    """The first arm's, if it names one. What is wrong with the keys themselves is left to validation."""
    side: Side = "left" if str(document.get("arms")).strip().lower() == "left" else "right"
    if not (isinstance(arm := document.get(side), dict) and "model" in arm):
        return None
    keys = {"interface": SIMULATED} | {key: arm[key] for key in ("model", "description") if key in arm}
    try:
        named = validate(ArmSettings, keys, path, folder=path.parent)
    except InputError:
        return None
    return load_model(str(named.model), side, named.description)


def settings_from(
    edge: str, document: Mapping[str, Any], source: Path, overrides: Overrides = None
) -> RobotSettings | UmeSettings:
    """From values that were stored in another kind of file."""
    _override(copy := deepcopy(dict(document)), overrides)
    if edge == "ume":
        return _validated(UmeSettings, copy, source, has_damiao_motors=True)
    return _validated(RobotSettings, copy, source, has_damiao_motors=False)


def _validated(
    schema: type[SettingsT], document: dict[str, Any], path: Path, has_damiao_motors: bool
) -> SettingsT:
    count = document.get("joint_count")
    count = count if isinstance(count, int) and 1 <= count <= 15 else DEFAULT_JOINT_COUNT
    context = {"joint_count": count, "folder": path.parent, "has_damiao_motors": has_damiao_motors}
    return validate(schema, document, path, **context)


def _override(document: dict[str, Any], values: Overrides, keep: bool = False) -> None:
    """With `keep`, only keys that the document lacks are set."""
    for dotted, value in (values or {}).items():
        *tables, key = dotted.split(".")
        if value is None:
            continue
        table: Any = document
        for name in tables:  # If one is no table, validation will say so.
            table = table.setdefault(name, {}) if isinstance(table, dict) else None
        if isinstance(table, dict) and not (keep and key in table):
            table[key] = value
