"""What compiled code takes for granted of the installed MuJoCo. C would check none of it."""

import re
import tomllib
from ctypes import c_double, c_int32, c_int64
from pathlib import Path

import mujoco
import numpy as np
import pytest
from packaging.requirements import Requirement

from cmvr_es.base import native
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.rigid_body import RigidBody

FUNCTIONS = [function for name, function in vars(native).items() if name.startswith(("mj_", "mju_"))]


def c_type(declaration):
    if "*" in declaration or "[" in declaration:
        return c_int64
    return {"void": None, "int": c_int32, "mjtNum": c_double}[declaration.split()[0]]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_each_function_is_declared_as_in_mujocos_header(function):
    header = (Path(mujoco.__file__).parent / "include/mujoco/mujoco.h").read_text()
    result, parameters = re.search(rf"MJAPI (\w+) {function.__name__}\(([^)]*)\)", header).groups()
    assert function.restype is c_type(result)
    assert list(function.argtypes) == [c_type(parameter) for parameter in parameters.split(",")]


def test_arrays_that_are_reached_by_address_are_packed_rows_of_doubles():
    body = RigidBody(load_model("openarm_right"))
    model, data = body.model, body.data
    flat = ("qpos", "qvel", "qacc", "ctrl", "qfrc_applied", "actuator_force", "sensordata")
    rows = [(getattr(data, name), ()) for name in flat] + [(data.xmat, (9,)), (model.actuator_biasprm, (10,))]
    for array, shape in rows + [(array, (3,)) for array in (data.xaxis, data.geom_xpos, model.geom_size)]:
        assert (array.dtype, array.shape[1:], array.flags.c_contiguous) == (np.float64, shape, True)
    assert model.geom_type.dtype == np.int32


def test_the_dependency_leaves_room_for_simulators_that_need_an_older_mujoco():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (wanted,) = [each for each in map(Requirement, project["dependencies"]) if "mujoco" in each.name]
    assert wanted.name == "mujoco"  # `mujoco-core` would overwrite the files of a `mujoco` 3.
    assert "3.8.1" in wanted.specifier
    assert mujoco.__version__ in wanted.specifier
