"""The viser server: keeps each browser's scene equal to the newest picture, and the arms within its frame."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import viser

from cmvr_es.base.proposals import Shape
from cmvr_es.tools.view.feed import Feed
from cmvr_es.tools.view.framing import Framing
from cmvr_es.tools.view.scene import Picture, Role
from cmvr_es.tools.view.solids import Mesh, Solid
from cmvr_es.tools.view.stage import Stage

Handle = viser.BoxHandle | viser.IcosphereHandle | viser.CylinderHandle | viser.MeshHandle
_Name = tuple[Role, Mesh | Shape, int]
"""Never a peer's own, and reused, so that the browser's scene stays bounded."""


class _PrivateServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Any client may ask viser for a public tunnel, even with the button hidden."""


class Page:
    def __init__(self, stage: Stage, host: str, port: int) -> None:
        self.server = server = _PrivateServer(host, port, label="cmvr-es", verbose=False)
        self.feed, self._framing = Feed(server), Framing(stage)
        server.gui.configure_theme(show_logo=False, show_share_button=False)
        _light_and_floor(server.scene, stage.floor)
        camera = server.initial_camera
        camera.position, camera.look_at = self._framing.position, self._framing.look_at
        camera.fov = self._framing.field_of_view(1.0)
        self._handles: dict[_Name, Handle] = {}
        self._shown: dict[_Name, Solid] = {}

    def show(self, picture: Picture, frame: Mapping[str, Any]) -> None:
        wanted = dict(_named(picture))
        with self.server.atomic():
            for name in self._shown.keys() - wanted.keys():
                self._handles[name].visible = False
            for name, solid in wanted.items():
                if self._shown.get(name) != solid:
                    self._place(self._handles.get(name) or self._add(name), solid)
            self.feed.send(frame)
        self._shown = wanted
        self._framing.include(picture.arms)
        for client in self.server.get_clients().values():
            if client.camera.image_width and client.camera.image_height:
                client.camera.fov = self._framing.field_of_view(client.camera.aspect)

    def _add(self, name: _Name) -> Handle:
        """Of unit size, unless it is a mesh."""
        (role, form, _), scene, path = name, self.server.scene, f"/solid{len(self._handles)}"
        look: dict[str, Any] = {"color": role.colour, "opacity": role.opacity if role.opacity < 1.0 else None}
        if role is Role.TARGET:  # Only its far side, so that it does not tint the follower.
            look["side"] = "back"
        handle: Handle
        if isinstance(form, Mesh):
            handle = scene.add_mesh_simple(path, *form.arrays(), flat_shading=True, **look)
        elif form is Shape.BOX:
            handle = scene.add_box(path, **look)
        elif form is Shape.SPHERE:
            handle = scene.add_icosphere(path, 0.5, **look)
        else:
            handle = scene.add_cylinder(path, 0.5, 1.0, **look)
        self._handles[name] = handle
        return handle

    @staticmethod
    def _place(handle: Handle, solid: Solid) -> None:
        length, width, height = (1.0, 1.0, 1.0) if solid.mesh else solid.size
        handle.scale = (length, width, height)
        handle.position, handle.wxyz = np.array(solid.position), np.array(solid.orientation)
        handle.visible = True


def _named(picture: Picture) -> Iterator[tuple[_Name, Solid]]:
    for role, solids in picture.solids.items():
        counts: dict[Mesh | Shape, int] = {}
        for solid in solids:
            form = solid.mesh or solid.shape
            counts[form] = counts.get(form, 0) + 1
            yield (role, form, counts[form]), solid


def _light_and_floor(scene: viser.SceneApi, z: float) -> None:
    """No reflections, shadows or shader grid: a robot's computer may have to draw in software."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(enabled=False, cast_shadow=False)
    scene.add_light_ambient("/ambient", intensity=1.6)
    scene.add_light_directional("/sun", intensity=2.2, position=(1.5, -1.0, 2.0))
    along = [((-1.2, y, z), (0.8, y, z)) for y in np.linspace(-0.6, 0.6, 7)]
    across = [((x, -0.6, z), (x, 0.6, z)) for x in np.linspace(-1.2, 0.8, 11)]
    scene.add_line_segments(
        "/floor", np.array(along + across), Role.FLOOR.colour, thickness=1.0, thickness_units="screen"
    )
