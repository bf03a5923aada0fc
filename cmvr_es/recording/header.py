"""What a recording says of itself, in its first MCAP metadata record. Each value there is JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Side

FORMAT_VERSION = 1
HEADER, END = "cmvr-es", "cmvr-es.end"
"""The names of the metadata records."""
MAX_HEADER_BYTES, _MAX_DEPTH = 2 << 20, 32
_JointNames = Annotated[tuple[str, ...], Field(min_length=1, max_length=15)]


class RecordedArm(BaseModel, frozen=True):
    side: Side
    joints: _JointNames
    model: dict[str, Any]
    model_hash: str
    calibration: dict[str, Any]
    calibration_hash: str
    peer_calibration_hash: str
    follower_model: dict[str, Any] | None = None
    """On the exoskeleton: the robot's arm."""
    follower_model_hash: str | None = None
    follower_joints: _JointNames | None = None
    """Older files lack it. Their follower has the exoskeleton's joints."""
    follows_pose: bool = False
    """The robot's tool follows the hand, so its joints do not correspond to the exoskeleton's."""

    @property
    def robot_joints(self) -> tuple[str, ...]:
        return self.follower_joints or self.joints


class RecordedCamera(BaseModel, frozen=True):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,32}$")]
    width: Annotated[int, Field(ge=1, le=8192)]
    height: Annotated[int, Field(ge=1, le=8192)]
    rate_hz: Annotated[float, Field(ge=0.1, le=1e3)]


class Header(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    software_version: str
    edge: Literal["robot", "ume"]
    started_at: Annotated[float, Field(ge=-1e10, le=1e10)]
    """On the edge's clock."""
    started_unix_ns: Annotated[int, Field(ge=0, lt=2**63)]
    """The same instant, on the computer's calendar."""
    rate_hz: Annotated[float, Field(ge=0.1, le=1e6)]
    effort_verified: bool
    drives: dict[str, bool] = {}
    """At the robot: `position_controlled`, `has_brakes` and `senses_torque`."""
    settings: dict[str, Any]
    """Every key, defaults included."""
    arms: Annotated[tuple[RecordedArm, ...], Field(min_length=1, max_length=2)]
    cameras: Annotated[tuple[RecordedCamera, ...], Field(max_length=8)] = ()
    saved_because: str | None = None
    """In a flight recorder's dump."""
    continues: str | None = None
    """The name of the run's file before this one, if that ended early."""

    @property
    def begins_with_the_run(self) -> bool:
        return self.saved_because is None and self.continues is None

    @property
    def robot_joints(self) -> tuple[str, ...]:
        """Of all arms, whichever edge recorded."""
        return tuple(joint for arm in self.arms for joint in arm.robot_joints)

    @property
    def ume_joints(self) -> tuple[str, ...]:
        """Of all arms. Empty at the robot, which is never told them."""
        return tuple(joint for arm in self.arms for joint in arm.joints) if self.edge == "ume" else ()

    @property
    def max_velocity(self) -> list[float]:
        """For one arm's joints, in rad/s. Empty at the exoskeleton, and where the settings are damaged."""
        servo = self.settings.get("servo")
        limits = servo.get("max_velocity") if isinstance(servo, dict) else None
        return limits if isinstance(limits, list) and all(isinstance(x, int | float) for x in limits) else []

    def unix_ns(self, time: float) -> int:
        return self.started_unix_ns + round((time - self.started_at) * 1e9)

    def edge_time(self, unix_ns: int) -> float:
        return self.started_at + (unix_ns - self.started_unix_ns) / 1e9

    def metadata(self) -> dict[str, str]:
        return {key: json.dumps(value) for key, value in self.model_dump(mode="json").items()}

    @classmethod
    def parse(cls, metadata: Mapping[str, str], path: Path) -> Self:
        if sum(map(len, metadata.values())) > MAX_HEADER_BYTES:
            raise InputError(
                f"{path}: its header is past the limit of {MAX_HEADER_BYTES >> 20} MiB. Use another copy."
            )
        try:
            if (version := int(metadata["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, from a newer cmvr-es; this one reads up to "
                    f"{FORMAT_VERSION}. Upgrade cmvr-es."
                )
            values = {key: json.loads(value) for key, value in metadata.items()}
            if _is_shallow(values, _MAX_DEPTH):
                return cls.model_validate(values)
            cause = "a value is nested too deeply"
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{first['loc'][0]}: {first['msg'].lower()}"
        except RecursionError:
            cause = "a value is nested too deeply"
        except (KeyError, ValueError):
            cause = "a value is missing, or is not JSON"
        raise InputError(f"{path}: its header is damaged ({cause}). Use another copy of the file.")


def _is_shallow(value: Any, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > 0 and all(_is_shallow(each, depth - 1) for each in inner)
