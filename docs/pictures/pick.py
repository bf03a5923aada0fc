"""Draws pick.gif: one pick by the simulated wearer, in real time, with the feedback that ume-edge gave them.

Both production edges run on simulated time. The shapes and the force at the hand are the 3D view's.
"""

import math
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import trio
import trio.testing
from mujoco.osmesa import GLContext
from PIL import Image, ImageDraw, ImageFont

from cmvr_es.base.proposals import Shape
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.testing import open_rig
from cmvr_es.tools.view.figure import Figure
from cmvr_es.tools.view.scene import Role, Scene
from cmvr_es.tools.view.snapshot import Snapshot
from cmvr_es.tools.view.stage import Stage

ROBOT, SEED, PERIOD = {"simulation.scene": "pick"}, 1, 0.05
WIDTH, HEIGHT, SCENE_WIDTH = 800, 400, 570
FINE = 2
"""It is drawn this many times larger, and then shrunk, for smooth edges."""
PAPER, CARD, INK, FAINT = (241, 244, 249), (255, 255, 255), (30, 36, 48), (104, 113, 128)
GRIP, FORCE = (0, 140, 105), Role.FELT.colour
COLOURS = {role: role.colour for role in (Role.LEADER, Role.FOLLOWER)} | {
    Role.BODY: (204, 211, 224),
    Role.GROUND: (222, 205, 178),
    Role.FIXTURE: (110, 128, 158),
    Role.OBJECT: (220, 40, 40),
}
LIMB = (150, 198, 232)
LOOK_AT, DISTANCE, AZIMUTH, ELEVATION, FIELD_OF_VIEW = (-0.02, -0.36, 0.575), 3.0, 126.0, -17.0, 19.2
WEARER = (-0.46, -0.38, 0.70)
"""Their shoulders: beside the robot as the camera sees it, and not behind it as in the view."""
METRES_A_NEWTON = 0.03


class SideBySide(Stage):
    @property
    def leader_origin(self):
        return WEARER


class Moment(NamedTuple):
    solids: dict
    hand: np.ndarray
    force: np.ndarray
    """Newtons on the wearer's hand."""
    grip: float
    """Nm against their fingers."""


async def record(stage):
    scene, wearer, moments = Scene(stage), Figure(stage.leaders["right"], stage.leader_origin), []

    async def watch():
        while True:
            await trio.sleep(PERIOD)
            documents = {edge: await rig.ask(edge, "status") for edge in ("robot", "ume")}
            for document in documents.values():
                document["arms"]["right"]["age_ms"] = 0.0  # The command line adds it.
            (seen := Snapshot()).take(documents)
            q, feedback = seen.leader.q["right"], seen.feedback["right"]
            solids = scene.picture(seen, trio.current_time()).solids
            moments.append(Moment(solids, wearer.tool(q), wearer.tool_force(q, feedback), abs(feedback[-1])))

    async with open_rig(ROBOT) as rig, trio.open_nursery() as nursery:
        await rig.demonstrate(SEED)  # It ends where the next begins and ends, so that one loops.
        nursery.start_soon(watch)
        assert await rig.demonstrate(SEED), "the cube is not in the bin"
        nursery.cancel_scope.cancel()
    return moments


class Camera:
    def __init__(self, stage):
        self._motors = 2 * len(stage.leaders["right"].links)
        """How many of the leader's solids are the exoskeleton. The rest are the arm inside it."""
        self._area = mujoco.MjrRect(0, 0, FINE * SCENE_WIDTH, FINE * HEIGHT)
        paper = " ".join(str(channel / 255) for channel in PAPER)
        self._model = model = mujoco.MjModel.from_xml_string(
            f"""<mujoco><statistic extent="1" center="0 0 .5"/>
            <visual><global fovy="{FIELD_OF_VIEW}" offwidth="{self._area.width}"
              offheight="{self._area.height}"/><quality offsamples="0" shadowsize="4096" numquads="1"/>
              <headlight ambient=".45 .45 .45" diffuse=".35 .35 .35" specular="0 0 0"/></visual>
            <asset><texture type="skybox" builtin="flat" rgb1="{paper}" rgb2="{paper}" width="8"/></asset>
            <worldbody><light directional="true" pos=".6 -.4 2" dir="-.3 .2 -1"
              diffuse=".45 .45 .45" specular=".1 .1 .1"/>
            </worldbody></mujoco>"""
        )
        self._gl = GLContext(self._area.width, self._area.height)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene, camera = mujoco.MjvScene(model, 200), mujoco.MjvCamera()
        camera.lookat, camera.distance, camera.azimuth, camera.elevation = (
            LOOK_AT,
            DISTANCE,
            AZIMUTH,
            ELEVATION,
        )
        mujoco.mj_forward(model, data := mujoco.MjData(model))
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, camera, 0, self._scene)

    def photograph(self, solids):
        self._scene.ngeom = 0
        for role, colour in COLOURS.items():
            for number, solid in enumerate(solids[role]):
                self._add(solid, LIMB if role is Role.LEADER and number >= self._motors else colour)
        pixels = np.empty((self._area.height, self._area.width, 3), np.uint8)
        mujoco.mjr_render(self._area, self._scene, self._context)
        mujoco.mjr_readPixels(pixels, None, self._area, self._context)
        return Image.fromarray(pixels[::-1])

    def _add(self, solid, colour):
        geom, half = mujoco.mjtGeom, np.divide(solid.size, 2.0)
        kind, size = {
            Shape.BOX: (geom.mjGEOM_BOX, half),
            Shape.SPHERE: (geom.mjGEOM_SPHERE, half),
            Shape.CYLINDER: (geom.mjGEOM_CYLINDER, half[[0, 2, 2]]),
        }[solid.shape]
        mujoco.mju_quat2Mat(rotation := np.empty(9), np.array(solid.orientation))
        place, rgba = np.array(solid.position), np.float32([*colour, 255]) / 255
        mujoco.mjv_initGeom(self._scene.geoms[self._scene.ngeom], kind, size, place, rotation, rgba)
        self._scene.ngeom += 1

    def pixel(self, point):
        left, right = self._scene.camera
        ray = point - (left.pos + right.pos) / 2.0
        scale = HEIGHT / 2.0 / math.tan(math.radians(FIELD_OF_VIEW / 2.0)) / (ray @ left.forward)
        across, up = ray @ np.cross(left.forward, left.up), ray @ left.up
        return np.array([SCENE_WIDTH / 2.0 + scale * across, HEIGHT / 2.0 - scale * up])

    def close(self):
        self._context.free()
        self._gl.free()


class Pen:
    """In the finished picture's pixels."""

    def __init__(self, image):
        self._draw = ImageDraw.Draw(image)

    def text(self, place, words, colour=INK, size=14, bold=False, anchor="ls"):
        font = ImageFont.truetype(f"DejaVuSans{'-Bold' * bold}.ttf", FINE * size)
        self._draw.text(_fine([place])[0], words, colour, font, anchor)

    def line(self, points, colour, width):
        self._draw.line(_fine(points), colour, round(FINE * width), "curve")

    def fill(self, points, colour):
        self._draw.polygon(_fine(points), colour)

    def ring(self, centre, radius, colour, width):
        self._draw.circle(_fine([centre])[0], FINE * radius, None, colour, round(FINE * width))

    def arrow(self, start, end, colour):
        if (length := math.dist(start, end)) > 6.0:
            along = (end - start) / length * min(12.0, length)
            neck, side = end - along, 0.6 * np.array([-along[1], along[0]])
            self.line([start, neck], colour, 5)
            self.fill([end, neck + side, neck - side], colour)


def _fine(points):
    return [(FINE * float(x), FINE * float(y)) for x, y in points]


def _tint(colour, share):
    return tuple(round(255 + share * (channel - 255)) for channel in colour)


def chart(pen, y, title, values, number, colour, unit):
    """The whole pick, which is filled in up to this frame."""
    left, right, top, bottom = SCENE_WIDTH + 20, WIDTH - 20, y + 48, y + 122
    heights = bottom - (bottom - top) * np.divide(values, max(values))
    points = list(zip(np.linspace(left, right, len(values)), heights, strict=True))
    past = points[: number + 1]
    pen.line(points, _tint(FAINT, 0.25), 1.5)
    pen.fill([(left, bottom), *past, (past[-1][0], bottom)], _tint(colour, 0.2))
    pen.line(past, colour, 2)
    pen.ring(past[-1], 4, colour, 4)
    pen.text((left, y), title, colour)
    pen.text((left, y + 32), f"{values[number]:.1f} {unit}", colour, 26, bold=True)


def frame(camera, moments, number):
    moment, image = moments[number], Image.new("RGB", (FINE * WIDTH, FINE * HEIGHT), CARD)
    image.paste(camera.photograph(moment.solids))
    pen, hand = Pen(image), camera.pixel(moment.hand)
    pen.text((20, 30), "Wearer", Role.LEADER.colour, 17, bold=True)
    pen.text((20, 48), "in the exoskeleton", FAINT, 12)
    pen.text((SCENE_WIDTH - 20, 30), "Robot", (196, 128, 0), 17, bold=True, anchor="rs")
    pen.text((SCENE_WIDTH - 20, 48), "copies the wearer", FAINT, 12, anchor="rs")
    pen.text((20, HEIGHT - 16), "Simulated, in real time", FAINT, 13)
    pen.text((SCENE_WIDTH + 20, 30), "The wearer feels", INK, 17, bold=True)

    grips, forces = [each.grip for each in moments], [math.hypot(*each.force) for each in moments]
    if (share := moment.grip / max(grips)) > 0.15:
        pen.ring(hand, 16 + 10 * share, GRIP, 7 * share)
    pen.arrow(hand, camera.pixel(moment.hand + METRES_A_NEWTON * moment.force), FORCE)
    chart(pen, 72, "○ Torque in the grip", grips, number, GRIP, "Nm")
    chart(pen, 246, "↖ Force on the hand", forces, number, FORCE, "N")
    return image.reduce(FINE)


def save(frames, path):
    """One palette for all, with no dithering, so that only what moves is stored again."""
    samples = Image.fromarray(np.vstack(frames[::10]))
    palette = samples.quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in frames)
    first.save(path, save_all=True, append_images=rest, duration=round(1000 * PERIOD), loop=0, optimize=True)


def main():
    stage = SideBySide.of(load_robot_settings(None, ROBOT), load_ume_settings())
    moments = trio.run(record, stage, clock=trio.testing.MockClock(autojump_threshold=0))
    with closing(Camera(stage)) as camera:
        frames = [frame(camera, moments, number) for number in range(len(moments))]
    save(frames, path := Path(__file__).with_suffix(".gif"))
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
