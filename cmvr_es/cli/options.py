"""Options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.fields import Address, parse_address


class ArmChoice(StrEnum):
    RIGHT = "right"
    LEFT = "left"
    BOTH = "both"


ArmsOption = Annotated[ArmChoice | None, typer.Option(case_sensitive=False, help="Which arms to run.")]
SettingsOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A settings file. Without one, the arm is simulated.")
]
ControlOption = Annotated[Path | None, typer.Option(metavar="SOCKET", help="The edge's control socket.")]
RobotOption = Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where robot-edge listens.")]
TlsOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="This computer's folder from `cmvr-es certs`.")
]
RecordOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Write every tick to a new MCAP file in this folder.")
]
FollowerOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME|FILE", help="The robot: openarm_v1, openarm_v2, fr3, xarm6, a URDF or an MJCF."
    ),
]


def follower_from(text: str | None) -> str | None:
    """As settings must name it, whichever folder they are in."""
    if text is None:
        return None
    return str(Path(text).absolute()) if Path(text).suffix else text.strip().lower()


def address_from(flag: str, text: str | None) -> Address | None:
    try:
        return None if text is None else parse_address(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None
