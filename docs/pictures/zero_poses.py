"""Draws each built-in right arm with all its joints at zero, from the front and from its right."""

from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.models.openarms import OPENARMS
from cmvr_es.tools.calibration.instructions import picture_of

ARMS = {"ume_right": "Exoskeleton (blue) on its wearer", **OPENARMS}
WIDTH, HEIGHT, TOP, BOTTOM = 520, 460, 70, 48
FINE = 3
"""It is drawn this many times larger and then shrunk, which smooths the edges."""
INK, AXLE, BODY, LINK, SKIN = "#222222", "#c2410c", "#e5e7eb", "#a8c3e0", "#f3dcc4"
HALF_AXLE, HAND = 0.055, 0.12


class View(NamedTuple):
    title: str
    across: tuple[int, int, int]
    """The direction in the base frame that is the picture's right."""
    caption: str
    centre: int


VIEWS = (
    View("From the front", (0, 1, 0), "outward is to the left", 150),
    View("From its right", (1, 0, 0), "forward is to the right", 410),
)


class Drawing:
    """Of one view. Points are in metres in the base frame, and places in pixels."""

    def __init__(self, image: Image.Image, model: ArmModel, view: View) -> None:
        self.pen, self.model, self.view = ImageDraw.Draw(image), model, view
        corners = [corner for link in model.links for box in link.boxes for corner in box]
        axles = [np.add(link.point, (0.0, 0.0, -HALF_AXLE)) for link in model.links]
        points = np.array([*corners, *axles, model.tool.position])
        self.top, self.middle = (
            points[:, 2].max() + (0.02 if corners else 0.1),
            float(np.median(points @ view.across)),
        )
        self.scale = (HEIGHT - TOP - BOTTOM) / (self.top - points[:, 2].min())

    def place(self, point) -> np.ndarray:
        across = np.dot(point, self.view.across) - self.middle
        return np.array([self.view.centre + self.scale * across, TOP + self.scale * (self.top - point[2])])

    def line(self, start, end, colour: str, width: float) -> None:
        self.pen.line([*FINE * start, *FINE * end], colour, round(FINE * width))
        for place in (start, end):
            self.disc(place, width / 2, colour)

    def disc(self, place, radius: float, colour: str) -> None:
        self.pen.ellipse([*FINE * (place - radius), *FINE * (place + radius)], colour)

    def text(self, place, words: str, size: int = 14, colour: str = INK) -> None:
        self.pen.text(tuple(FINE * np.array(place)), words, colour, ImageFont.load_default(FINE * size), "mm")

    def box(self, corners, colour: str, outline: str | None = None) -> None:
        low, high = np.sort([self.place(corner) for corner in corners], axis=0)
        low, high = (
            np.clip(place, (0, TOP), (self.view.centre + 120, HEIGHT - BOTTOM)) for place in (low, high)
        )
        self.pen.rounded_rectangle([*FINE * low, *FINE * high], 3 * FINE, colour, outline, FINE)

    def draw(self) -> None:
        model = self.model
        for corners in model.torso:
            self.box(corners, BODY)
        for corners in (boxes := [box for link in model.links for box in link.boxes]):
            self.box(corners, LINK, "#5b7fa6")
        if not boxes:
            self.wearer_and_linkage()
        self.axles()
        self.text((self.view.centre, 50), self.view.title, 15)
        self.text((self.view.centre, HEIGHT - 34), self.view.caption, 13)

    def wearer_and_linkage(self) -> None:
        model = self.model
        shoulder, wrist = self.place(model.shoulder.position), self.place(model.wrist.position)
        hand = self.place(model.wrist.locate((HAND, 0.0, 0.0)))
        self.line(shoulder, wrist, SKIN, 0.07 * self.scale)
        self.line(wrist, hand, SKIN, 0.045 * self.scale)
        places = [self.place(link.point) for link in model.links[: model.tool.after_joint]]
        for start, end in pairwise(places):
            self.line(start, end, LINK, 7)

    def axles(self) -> None:
        """Each is named at its freer end. One that is seen end on is a ring, with its name inside."""
        joints = [joint for joint in self.model.joints[: self.model.tool.after_joint] if joint.link]
        names = []
        for joint in joints:
            point, half = np.array(joint.link.point), HALF_AXLE * np.array(joint.link.axis)
            ends = self.place(point - half), self.place(point + half)
            if np.linalg.norm(ends[0] - ends[1]) < 8:
                names.append((joint.name, self.place(point), True))
                continue
            self.line(*ends, AXLE, 3)
            others = np.array([self.place(other.link.point) for other in joints if other is not joint])
            end = max(ends, key=lambda end: round(np.linalg.norm(others - end, axis=1).min() / 10))
            outward = end - self.place(point)
            names.append((joint.name, end + 9 * outward / np.linalg.norm(outward), False))
        for name, place, is_ring in names:
            if is_ring:
                self.disc(place, 12, AXLE)
                self.disc(place, 9.5, "white")
            self.text(place, name)


def main() -> None:
    folder = Path(__file__).with_name("zero-pose")
    folder.mkdir(exist_ok=True)
    for name, title in ARMS.items():
        model, image = load_model(name, "right"), Image.new("RGB", (FINE * WIDTH, FINE * HEIGHT), "white")
        for view in VIEWS:
            (drawing := Drawing(image, model, view)).draw()
        drawing.text((WIDTH / 2, 18), f"{title}: the right arm's zero pose", 19)
        key = "Orange: each joint's axle, a ring if seen end on. The left arm is the mirror image."
        drawing.text((WIDTH / 2, HEIGHT - 12), key, 13, AXLE)
        small = image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS).quantize(
            48, Image.Quantize.FASTOCTREE
        )
        small.save(folder / picture_of(model), optimize=True)


if __name__ == "__main__":
    main()
