"""Finds a model by name or path."""

from functools import cache
from pathlib import Path

from cmvr_es.base.errors import InputError
from cmvr_es.base.files import read_toml, validate
from cmvr_es.base.joints import Side
from cmvr_es.base.models.attachments import with_gripper
from cmvr_es.base.models.description import FORMAT_VERSION, ArmModel
from cmvr_es.base.models.importing import import_model
from cmvr_es.base.models.mounting import mounted
from cmvr_es.base.models.options import DEFAULT_OPTIONS, ModelOptions

_FILES = {file.stem: file for file in Path(__file__).parent.glob("*.toml")}
_FOR_ANY_MODEL = {"mount_position", "mount_rpy", "added_gripper"}
ROBOT_FILES = (".urdf", ".xml", ".mjcf", ".xacro")


def built_in_followers() -> list[str]:
    names = {name.removesuffix("_right").removesuffix("_left") for name in _FILES}
    return sorted(names - {"ume", "openarm"})


@cache
def load_model(name: str, side: Side = "right", options: ModelOptions = DEFAULT_OPTIONS) -> ArmModel:
    """`name` is a built-in model, or the path of a model file, a URDF or an MJCF.

    A model that is made for one side keeps it. Any other is given `side`.
    """
    model = _load(name, side, options)
    return with_gripper(model, options.added_gripper) if options.added_gripper else model


def _load(name: str, side: Side, options: ModelOptions) -> ArmModel:
    suffix = Path(name).suffix.lower()
    if suffix in ROBOT_FILES:
        return import_model(Path(name), side, options)
    if not (path := Path(name) if suffix == ".toml" else _FILES.get(name) or _FILES.get(f"{name}_{side}")):
        known = ", ".join([*built_in_followers(), "openarm_left", "openarm_right", "ume_left", "ume_right"])
        raise InputError(
            f"there is no built-in model {name!r}. Use one of {known}, or a .urdf, .xml or .toml file."
        )
    if chosen := options.model_dump(exclude_defaults=True).keys() - _FOR_ANY_MODEL:
        raise InputError(
            f"description.{min(chosen)}: is for a URDF or an MJCF, and {name} is neither. Remove it."
        )
    document = read_toml(path, FORMAT_VERSION)
    return mounted(validate(ArmModel, {"side": side} | document, path), options)
