"""The `--view` options, which the two edges and the demo share."""

from typing import Annotated

import typer

from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.tools.view.child import View
from cmvr_es.tools.view.stage import Stage

ViewFlag = Annotated[bool, typer.Option("--view", help="Serve a 3D view to this computer's browser.")]
ViewPortOption = Annotated[
    int | None, typer.Option(min=1, max=65535, metavar="PORT", help="The view's port, instead of a free one.")
]


def view_from(wanted: bool, port: int | None, *edges: RobotSettings | UmeSettings) -> View | None:
    if port and not wanted:
        raise InputError("--view-port is the port of the 3D view. Add --view.")
    return View(Stage.of(*edges), port) if wanted else None
