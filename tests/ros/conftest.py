"""These tests run real DDS, so they need rclpy and a network that has only loopback. .ci/ros gives both."""

import os
from importlib.util import find_spec

import pytest

from cmvr_es.tools.bench.ros.confinement import LOOPBACK_DDS, has_only_loopback
from tests.processes import open_lab


@pytest.fixture(autouse=True, scope="session")
def _confined_ros(tmp_path_factory):
    """Import ROS inside tests and fixtures, or with `pytest.importorskip`."""
    refuse = pytest.fail if os.environ.get("CMVR_REQUIRE_ROS") else pytest.skip
    if not find_spec("rclpy"):
        refuse("needs rclpy: run .ci/ros")
    if not has_only_loopback():
        refuse("needs a network namespace that has only loopback: run .ci/ros")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_HOME", str(tmp_path_factory.mktemp("ros")))
        for name, value in LOOPBACK_DDS.items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def lab():
    with open_lab() as lab:
        yield lab


@pytest.fixture
def robot(lab):
    """A simulated robot-edge with its torque on. It takes the `lab.overrides` of earlier fixtures."""
    robot = lab.edge("robot").ready()
    robot.do("torque-on")
    return robot


@pytest.fixture
def start_bridge(lab):
    """Starts `cmvr-es ros` for the lab's robot, with further arguments, and does not wait for it."""
    return lambda *arguments: lab.run("ros", f"--robot={lab.address}", *arguments)


@pytest.fixture
def bridge(start_bridge, robot):
    return start_bridge("--allow-motion")
