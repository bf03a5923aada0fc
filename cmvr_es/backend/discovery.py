"""Finds the backends that other packages have installed."""

from collections.abc import Callable
from importlib.metadata import entry_points

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.devices.arm import ArmSetup, RobotArm

GROUP = "cmvr_es.backends"
BUILT_IN = "openarm"
"""No package can take this name over."""


def find_backend(name: str, key: str) -> Callable[[ArmSetup], RobotArm]:
    """Imports only the one that is named. `key` is the setting that names it, for messages."""
    installed = entry_points(group=GROUP)
    matches = [point for point in installed if point.name.lower() == name]
    if not matches:
        known = ", ".join(sorted({BUILT_IN, *(point.name.lower() for point in installed)}))
        raise InputError(f"{key}: there is no backend {name!r}. Install its package, or use one of: {known}.")
    if len(matches) > 1:
        rivals = " and ".join(sorted(point.value for point in matches))
        raise CmvrError(f"{key}: {rivals} are both installed as {name!r}. Uninstall one.")
    try:
        backend: Callable[[ArmSetup], RobotArm] = matches[0].load()
    except Exception as error:
        raise CmvrError(
            f"{key}: cannot import {name!r} from {matches[0].value}: {type(error).__name__}: {error}. "
            "Reinstall its package, with its dependencies."
        ) from None
    return backend
