"""Charts as inline SVG. Colours and fonts are left to the page's style sheet, by class.

Heights are in pixels and widths in percent, so a chart fits any screen while its text keeps its size.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.texts import printable
from cmvr_es.tools.report.bounded import BINS_A_DECADE, SHORTEST, Histogram

_ROOM = {"narrow": 260, "wide": 640}
"""The fewest pixels across a chart, for the two classes of which the style sheet shows one."""
_PLOT, _LANE, _AXIS, _LETTER = 100, 22, 20, 6.6
"""Pixels."""
_BRIEF = 1.0
"""Percent. A narrower band is outlined, so that it stays wide enough to see."""
_BARS_A_DECADE = 20


class Trace(NamedTuple):
    style: str
    times: Array
    low: Array
    high: Array


class Band(NamedTuple):
    """A stretch of time. Its label is written inside it, where that fits."""

    start: float
    end: float
    style: str
    label: str = ""
    tip: str = ""


class Scale(NamedTuple):
    low: float
    high: float
    first: float
    last: float
    """`low` and `high` fall on the coordinates `first` and `last`."""

    def __call__(self, value: float) -> float:
        return self.first + (value - self.low) / (self.high - self.low) * (self.last - self.first)

    def ticks(self, most: float) -> Iterator[float]:
        """Round values, which cut it into at most so many steps."""
        least = (self.high - self.low) / most
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)
        for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1):
            yield count * step


def safe(words: str) -> str:
    return escape(printable(words))


def lane(title: str, note: str, bands: Iterable[Band], duration: float, *, has_axis: bool) -> str:
    """One row of a timeline."""
    x = _time_scale(duration)
    parts = [_time_axis(x, _LANE, has_axis), *(_band(band, x, _LANE) for band in bands)]
    return _figure(title, note, _LANE + _AXIS * has_axis, parts)


def plot(
    title: str,
    traces: Sequence[Trace],
    bands: Iterable[Band],
    duration: float,
    *,
    least_span: float,
    from_zero: bool = False,
    ceiling: float = math.inf,
    alarm: str = "",
) -> str:
    """`least_span` keeps noise from looking like motion. Values above `ceiling` do not stretch the scale."""
    values = np.concatenate([part for trace in traces for part in (trace.low, trace.high)])
    values = values[np.isfinite(values) & (values <= ceiling)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if from_zero:
        low, high = 0.0, 1.15 * max(high, least_span)
    else:
        middle, reach = (low + high) / 2.0, 0.54 * max(high - low, least_span)
        low, high = middle - reach, middle + reach
    x, y = _time_scale(duration), Scale(low, high, _PLOT, 0)
    parts = [_time_axis(x, _PLOT, True), *(_level(y(value), f"{value:g}") for value in y.ticks(5))]
    parts += [_band(band, x, _PLOT) for band in bands]
    paths = "".join(f'<path class="trace {trace.style}" d="{_outline(trace, x, y)}"/>' for trace in traces)
    parts.append(f'<svg height="{_PLOT}" viewBox="0 0 100 {_PLOT}" preserveAspectRatio="none">{paths}</svg>')
    return _figure(title, alarm, _PLOT + _AXIS, parts, "warning")


def distribution(title: str, histogram: Histogram, style: str, span: tuple[float, float]) -> str:
    """Both axes are logarithmic, so that one late tick in a million still shows. `span` is in seconds."""
    counts = np.array(histogram.counts).reshape(-1, BINS_A_DECADE // _BARS_A_DECADE).sum(axis=1)
    first = math.floor(math.log10(max(span[0], SHORTEST) * 1000.0) + 1e-9)
    last = max(first + 2, math.ceil(math.log10(max(span[1], SHORTEST) * 1150.0)))
    x, y = Scale(first, last, 0, 100), Scale(-0.4, math.log10(max(10, counts.max())) + 0.1, _PLOT, 0)
    parts = [_upright(x(power), _PLOT, f"{10.0**power:g}") for power in range(first, last + 1)]
    for power in range(0, int(y.high) + 1, 1 + int(y.high) // 5):
        parts.append(_level(y(power), f"{10 ** (power % 3)}{' kMG'[power // 3]}".strip()))
    for bar in np.flatnonzero(counts):
        place, top = math.log10(SHORTEST * 1000.0) + bar / _BARS_A_DECADE, y(math.log10(counts[bar]))
        width = 0.85 * (x(1.0 / _BARS_A_DECADE) - x(0.0))
        tip = f"{counts[bar]:,} at about {10.0**place:.3g} ms"
        parts.append(_rect(x(place), top, width, _PLOT - top, style, tip))
    return _figure(f"{title}, ms", "", _PLOT + _AXIS, parts)


def _time_scale(duration: float) -> Scale:
    return Scale(0.0, max(duration, 0.01), 0, 100)


def _time_axis(x: Scale, height: float, is_labelled: bool) -> str:
    groups = []
    for style, room in _ROOM.items():
        lines = (_upright(x(time), height, f"{time:g} s" * is_labelled) for time in x.ticks(room / 44))
        groups.append(f'<g class="{style}">{"".join(lines)}</g>')
    return "".join(groups)


def _outline(trace: Trace, x: Scale, y: Scale) -> str:
    """Out along the greatest values and back along the least. A bin with no value breaks it."""
    known = np.flatnonzero(np.isfinite(trace.low))
    shapes = []
    for stretch in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else []:
        across = [min(x(time), x.last) for time in trace.times[stretch].tolist()]
        values = trace.high[stretch].tolist() + trace.low[stretch][::-1].tolist()
        points = zip(across + across[::-1], (y(min(value, y.high)) for value in values), strict=True)
        shapes.append(f"M{' '.join(f'{at:.2f} {height:.1f}' for at, height in points)}Z")
    return "".join(shapes)


def _band(band: Band, x: Scale, height: float) -> str:
    start, end = (min(max(x(time), x.first), x.last) for time in (band.start, band.end))
    width = max(end - start, 0.1)
    bar = _rect(start, 0, width, height, band.style + " brief" * (width < _BRIEF), band.tip)
    needs = len(band.label) * _LETTER + 8
    if not band.label or needs > width / 100 * _ROOM["wide"]:
        return bar
    style = "inside" + " wide" * (needs > width / 100 * _ROOM["narrow"])
    place = f'x="{start:.2f}%" dx="4" y="{height / 2 + 4:g}"'
    return f'{bar}<text class="{style}" {place}>{safe(band.label)}</text>'


def _rect(x: float, y: float, width: float, height: float, style: str, tip: str) -> str:
    place = f'x="{x:.2f}%" y="{y:.1f}" width="{width:.2f}%" height="{height:.1f}"'
    return f'<rect class="{safe(style)}" {place}>{tip and f"<title>{safe(tip)}</title>"}</rect>'


def _upright(x: float, height: float, label: str) -> str:
    line = f'<line x1="{x:.2f}%" x2="{x:.2f}%" y2="{height}"/>'
    return line + (label and f'<text class="middle" x="{x:.2f}%" y="{height + 15}">{label}</text>')


def _level(y: float, label: str) -> str:
    line = f'<line x2="100%" y1="{y:.1f}" y2="{y:.1f}"/>'
    return f'{line}<text class="end" x="-6" y="{y + 4:.1f}">{label}</text>'


def _figure(title: str, note: str, height: int, parts: Iterable[str], note_style: str = "note") -> str:
    caption = f"<b>{safe(title)}</b>" + (note and f' <span class="{note_style}">{safe(note)}</span>')
    chart = f'<svg height="{height}" role="img" aria-label="{safe(title)}">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{caption}</figcaption>{chart}</figure>"
