"""Telling the robot from the exoskeleton, for the models that are not the default."""

import pytest

from cmvr_es.tools.doctor.checks import Result


@pytest.mark.parametrize("name", ["openarm_v1", "openarm_v2"])
def test_either_openarm_passes_for_a_robot(clinic, name):
    clinic.values["right.model"] = name
    assert clinic.examine()["right.role"].result is Result.PASSED
