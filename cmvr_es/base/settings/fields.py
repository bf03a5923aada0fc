"""The kinds of value that settings are made of."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, StrictFloat, ValidationInfo

from cmvr_es.base.files import AnyCase

DEFAULT_JOINT_COUNT = 8

_HOST = r"([^./\0]{1,63}(\.|$))+"
"""The resolver raises on a label that is empty or longer, where it would report an unknown name."""


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


def parse_address(text: object) -> Address:
    if isinstance(text, Address):
        return text
    host, _, port = str(text).strip().lower().rpartition(":")
    if not re.fullmatch(_HOST, host) or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{text!r} is not an address. Write HOST:PORT, such as 127.0.0.1:50551.")
    return Address(host.strip("[]"), int(port))


def as_written(default: object) -> Any:
    """A default in the form that a file would give it. Validation expands it, knowing the joint count."""
    return default


def _for_each_joint(value: Any, info: ValidationInfo) -> Any:
    count = (info.context or {}).get("joint_count", DEFAULT_JOINT_COUNT)
    if not isinstance(value, list | tuple):
        return (value,) * count
    if len(value) != count:
        raise ValueError(f"has {len(value)} values. Give {count}, one for each joint, or one number for all.")
    return value


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    if "\0" in str(path):
        raise ValueError("holds a NUL character. In single quotes, a backslash is not an escape.")
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}. Write ~/ for your own.") from None


def _model_name_or_path(name: str, info: ValidationInfo) -> str:
    return str(beside_the_file(Path(name), info)) if Path(name).suffix else name.strip().lower()


def spelled(pattern: str, fix: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text!r} is not allowed. {fix}")
        return text

    return AfterValidator(check)


def _at_most(for_damiao: float, for_others: float) -> AfterValidator:
    def check(value: float, info: ValidationInfo) -> float:
        most = for_damiao if (info.context or {}).get("has_damiao_motors", True) else for_others
        if value > most:
            raise ValueError(f"{value:g} is not allowed. It must be less than or equal to {most:g}.")
        return value

    return AfterValidator(check)


PerJoint = BeforeValidator(_for_each_joint)
Positive = Annotated[StrictFloat, Field(gt=0)]
NotNegative = Annotated[StrictFloat, Field(ge=0)]
Angle = Annotated[StrictFloat, Field(ge=-6.3, le=6.3)]
Angles = Annotated[tuple[Angle, ...], PerJoint]
Torques = Annotated[tuple[Annotated[Positive, _at_most(200, 1e5)], ...], PerJoint]
Speeds = Annotated[tuple[Annotated[Positive, Field(le=20)], ...], PerJoint]
Accelerations = Annotated[tuple[Annotated[StrictFloat, Field(ge=1, le=200)], ...], PerJoint]
Jerks = Annotated[tuple[Annotated[StrictFloat, Field(ge=50, le=50_000)], ...], PerJoint]
Stiffnesses = Annotated[tuple[Annotated[Positive, _at_most(500, 1e6)], ...], PerJoint]
Dampings = Annotated[tuple[Annotated[Positive, _at_most(5, 1e5)], ...], PerJoint]
Rate = Annotated[StrictFloat, Field(ge=100, le=1000)]
Seconds = Annotated[StrictFloat, Field(ge=0.01, le=30)]
Position = tuple[StrictFloat, StrictFloat, StrictFloat]
AddressText = Annotated[Address, BeforeValidator(parse_address), PlainSerializer(str)]
NearbyPath = Annotated[Path, AfterValidator(beside_the_file)]
ModelName = Annotated[str, AfterValidator(_model_name_or_path)]
Hash = Annotated[str, AnyCase, spelled(r"[0-9a-f]{16}", "Give the hash's 16 hexadecimal digits.")]
Interface = Annotated[
    str, spelled(r"[A-Za-z0-9_.-]{1,15}|unix:.+", 'Write "sim", "unix:PATH", or a name such as "can0".')
]
