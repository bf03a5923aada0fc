"""One `[[camera]]` table of robot-edge's settings. docs/how-to/datasets.md is the manual."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, StrictFloat, StrictInt, ValidationInfo

from cmvr_es.base.files import Table
from cmvr_es.base.pictures import Camera
from cmvr_es.base.settings.fields import beside_the_file, spelled

RENDERED = "sim:"
_SOURCES = 'Write a device such as "/dev/video0", a video file, or a scene\'s camera such as "sim:front".'


def _source(text: str, info: ValidationInfo) -> str:
    text = text.strip()
    if text.lower() in ("", "sim", RENDERED) or text.isdecimal() or "://" in text:
        raise ValueError(f"{text!r} is not allowed. {_SOURCES}")
    if text.lower().startswith(RENDERED):
        return RENDERED + text[len(RENDERED) :].strip()
    return str(beside_the_file(Path(text), info).absolute())


_Pixels = Annotated[StrictInt, Field(ge=16, le=1920, multiple_of=2)]
"""Even, because video encoders need that."""


class CameraSettings(Table):
    name: Annotated[str, spelled(r"[A-Za-z0-9_]{1,32}", "Use up to 32 letters, digits and underscores.")]
    source: Annotated[str, AfterValidator(_source)]
    width: _Pixels = 320
    height: _Pixels = 240
    rate_hz: Annotated[StrictFloat, Field(ge=1, le=120)] = 30.0

    @property
    def scene_camera(self) -> str | None:
        return self.source.removeprefix(RENDERED) if self.source.startswith(RENDERED) else None

    @property
    def described(self) -> Camera:
        return Camera(self.name, self.width, self.height, self.rate_hz)
