"""Small programs that use each feature that compiled code may rely on."""

import math
from enum import IntEnum
from typing import Annotated

from cmvr_es.base.compiled import compiled, entry
from cmvr_es.base.native import Timespec, address_of, exchange
from cmvr_es.base.records import Array, Byte, Floats, Record, Triple

SCALE = 2.0


class Colour(IntEnum):
    RED = 1
    BLUE = 2


class Point(Record):
    at: Triple
    colour: Colour
    seen: bool

    @compiled
    def move(self, by: float, colour: Colour = Colour.BLUE, times: int = 1) -> None:
        for axis in range(3):
            self.at[axis] += by * times
        self.colour, self.seen = colour, True


class Cloud(Record):
    count: int
    points: Annotated[Array[Point], 4]
    rows: Annotated[Array[Triple], 2]
    data: Annotated[Array[Byte], 2]
    clock: Timespec

    @entry
    def stir(self, by: float, twice: bool) -> float:
        self.points[0].move(by)
        self.points[1] = self.points[0]
        self.points[1].move(SCALE, Colour.RED, times=2 if twice else 1)
        self.rows[1] = self.points[1].at
        self.data[0], self.data[1] = 200, 511 & 255
        self.count = exchange(address_of(self), 7) + self.data[0] - self.data[1]
        low, high = _extremes(self.rows[1], 3)
        return math.atan2(low, high) + math.hypot(low, 1.0) + math.tanh(by) + low % 0.7 + math.floor(by)


@compiled
def _extremes(values: Floats, count: int) -> tuple[float, float]:
    low, high = math.inf, -math.inf
    for index in range(count):
        low, high = min(low, values[index]), max(high, abs(values[index]))
    return low, high


@entry
def colour_at(cloud: Cloud, index: int) -> int:
    if index == 99:
        raise ValueError("not that one")
    return cloud.points[index].colour


@entry
def sleep_for(cloud: Cloud, seconds: float) -> None:
    cloud.count = 1
    cloud.clock.sleep_until(cloud.clock.now() + seconds)
    cloud.count = 2
