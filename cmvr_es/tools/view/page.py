"""The viser server: keeps each browser's scene equal to the newest picture."""

import numpy as np
import viser

from cmvr_es.base.proposals import Shape
from cmvr_es.tools.view.scene import Picture, Role
from cmvr_es.tools.view.solids import Solid
from cmvr_es.tools.view.stage import Stage

Handle = viser.BoxHandle | viser.IcosphereHandle | viser.CylinderHandle
_GRID = (205, 208, 214)


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Any client may ask viser for a public tunnel, even with the button hidden."""


class Page:
    def __init__(self, stage: Stage, host: str, port: int) -> None:
        self.server = server = _PrivateServer(host, port, label="cmvr-es", verbose=False)
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        _light_and_floor(server.scene, stage.floor)
        middle, side = -0.25 if stage.leaders else 0.1, -1.0 if "right" in stage.followers else 1.0
        server.initial_camera.position = (middle + 0.55, 2.2 * side, stage.floor + 1.15)
        server.initial_camera.look_at = (middle, 0.15 * side, stage.floor + 0.45)
        server.initial_camera.fov = 0.62
        self._legend = server.gui.add_html("")
        self._handles: dict[str, Handle] = {}
        self._shown: dict[str, Solid] = {}

    def show(self, picture: Picture, legend: str) -> None:
        # Names are never a peer's own, and are reused, so that the browser's scene stays bounded.
        wanted = {
            f"/{role.name.lower()}/{solid.shape}{number}": (role, solid)
            for role, solids in picture.solids.items()
            for number, solid in enumerate(solids)
        }
        with self.server.atomic():
            for name in self._shown.keys() - wanted.keys():
                self._handles[name].visible = False
            for name, (role, solid) in wanted.items():
                if self._shown.get(name) != solid:
                    self._place(self._handles.get(name) or self._add(name, role, solid.shape), solid)
            self._legend.content = legend
        self._shown = {name: solid for name, (_, solid) in wanted.items()}

    def _add(self, name: str, role: Role, shape: Shape) -> Handle:
        """Of unit size."""
        scene, colour, opacity = self.server.scene, role.colour, role.opacity if role.opacity < 1.0 else None
        handle: Handle
        if shape is Shape.BOX:
            handle = scene.add_box(name, colour, opacity=opacity)
        elif shape is Shape.SPHERE:
            handle = scene.add_icosphere(name, 0.5, colour, opacity=opacity)
        else:
            handle = scene.add_cylinder(name, 0.5, 1.0, colour, opacity=opacity)
        self._handles[name] = handle
        return handle

    @staticmethod
    def _place(handle: Handle, solid: Solid) -> None:
        length, width, height = solid.size
        handle.scale = (length, width, height)
        handle.position, handle.wxyz = np.array(solid.position), np.array(solid.orientation)
        handle.visible = True


def _light_and_floor(scene: viser.SceneApi, z: float) -> None:
    """No reflections, shadows or shader grid: a robot's computer may have to draw in software."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(enabled=False, cast_shadow=False)
    scene.add_light_ambient("/ambient", intensity=1.6)
    scene.add_light_directional("/sun", intensity=2.2, position=(1.5, -1.0, 2.0))
    along = [((-1.2, y, z), (0.8, y, z)) for y in np.linspace(-0.6, 0.6, 7)]
    across = [((x, -0.6, z), (x, 0.6, z)) for x in np.linspace(-1.2, 0.8, 11)]
    scene.add_line_segments(
        "/floor", np.array(along + across), _GRID, thickness=1.0, thickness_units="screen"
    )
