"""What the author of a `RobotArm` backend imports. docs/how-to/backends.md explains it.

`cmvr_es.backend.conformance` has the test that every backend must pass.
"""

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import ArmReading, ServoCommand
from cmvr_es.base.messages import EffortSource
from cmvr_es.devices.arm import ArmSetup, Capabilities, RobotArm, ServoStyle

__all__ = [
    "ArmReading",
    "ArmSetup",
    "Capabilities",
    "CmvrError",
    "EffortSource",
    "RobotArm",
    "ServoCommand",
    "ServoStyle",
]
