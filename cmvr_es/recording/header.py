"""What a recording says of itself, in its first MCAP metadata record. Each value there is JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Side

FORMAT_VERSION = 1
HEADER, END = "cmvr-es", "cmvr-es.end"
"""The names of the metadata records."""


class RecordedArm(BaseModel, frozen=True):
    side: Side
    joints: tuple[str, ...]
    model: dict[str, Any]
    model_hash: str
    calibration: dict[str, Any]
    calibration_hash: str
    peer_calibration_hash: str
    follower_model: dict[str, Any] | None = None
    """On the exoskeleton: the robot's arm."""
    follower_model_hash: str | None = None


class Header(BaseModel, frozen=True):
    format_version: int = FORMAT_VERSION
    software_version: str
    edge: Literal["robot", "ume"]
    started_at: float
    """On the edge's clock."""
    started_unix_ns: int
    """The same instant, on the computer's calendar."""
    rate_hz: float
    effort_verified: bool
    settings: dict[str, Any]
    """Every key, defaults included."""
    arms: tuple[RecordedArm, ...]
    saved_because: str | None = None
    """In a flight recorder's dump."""

    def unix_ns(self, time: float) -> int:
        return self.started_unix_ns + round((time - self.started_at) * 1e9)

    def edge_time(self, unix_ns: int) -> float:
        return self.started_at + (unix_ns - self.started_unix_ns) / 1e9

    def metadata(self) -> dict[str, str]:
        return {key: json.dumps(value) for key, value in self.model_dump(mode="json").items()}

    @classmethod
    def parse(cls, metadata: Mapping[str, str], path: Path) -> Self:
        try:
            if (version := int(metadata["format_version"])) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, from a newer cmvr-es; this one reads up to "
                    f"{FORMAT_VERSION}. Upgrade cmvr-es."
                )
            return cls.model_validate({key: json.loads(value) for key, value in metadata.items()})
        except (KeyError, ValueError):
            raise InputError(f"{path}: its header is damaged. Use another copy of the file.") from None
