"""Charts as inline SVG. Colours and fonts are left to the page's style sheet, by class."""

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from cmvr_es.base.models.rigid_body import Array
from cmvr_es.base.texts import printable
from cmvr_es.tools.report.bounded import BINS_A_DECADE, SHORTEST, Histogram

WIDE, HALF, THIRD = 1080, 530, 346
"""Widths, in pixels."""
_RIGHT, _AXIS, _TITLE = 14, 22, 24
_LANE, _LETTER = 28, 6.6
_BARS_A_DECADE = 20


class Trace(NamedTuple):
    style: str
    times: Array
    low: Array
    high: Array


class Band(NamedTuple):
    """A stretch of time."""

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
    """`low` and `high` fall on the pixels `first` and `last`."""

    def __call__(self, value: float) -> float:
        return self.first + (value - self.low) / (self.high - self.low) * (self.last - self.first)

    def ticks(self, spacing: float) -> Iterator[float]:
        """Round values, at least `spacing` pixels apart."""
        least = (self.high - self.low) * spacing / abs(self.last - self.first)
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)
        for count in range(math.ceil(self.low / step), math.floor(self.high / step) + 1):
            yield count * step


def safe(words: str) -> str:
    return escape(printable(words))


def lanes(rows: Sequence[tuple[str, Sequence[Band]]], duration: float, left: int) -> str:
    """One lane for each named row."""
    bottom = _LANE * len(rows)
    x = _time_scale(duration, left, WIDE)
    parts = [_time_axis(x, 0, bottom)]
    for row, (name, bands) in enumerate(rows):
        top = row * _LANE + 3
        parts.append(_text(left - 8, top + 15, name, "end name"))
        for band in bands:
            parts.append(_band(band, x, top, _LANE - 6))
            if 0 < len(band.label) * _LETTER < x(band.end) - x(band.start) - 8:
                parts.append(_text(x(band.start) + 5, top + 15, band.label, "inside"))
    return _svg(WIDE, bottom + _AXIS, "Timeline", parts)


def plot(
    title: str,
    traces: Sequence[Trace],
    bands: Iterable[Band],
    duration: float,
    *,
    least_span: float,
    width: int = HALF,
    left: int = 44,
    from_zero: bool = False,
) -> str:
    """`least_span` keeps noise from looking like motion."""
    bottom = _TITLE + 100
    values = np.concatenate([part for trace in traces for part in (trace.low, trace.high)])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if from_zero:
        low, high = 0.0, 1.05 * max(high, least_span)
    else:
        middle, reach = (low + high) / 2.0, 0.54 * max(high - low, least_span)
        low, high = middle - reach, middle + reach
    x, y = _time_scale(duration, left, width), Scale(low, high, bottom, _TITLE)
    parts = [_text(left, 15, title, "name"), _time_axis(x, _TITLE, bottom)]
    for value in y.ticks(20):
        parts += [_line(left, y(value), x.last, y(value)), _text(left - 6, y(value) + 4, f"{value:g}", "end")]
    parts += [_band(band, x, _TITLE, bottom - _TITLE) for band in bands]
    parts += [f'<path class="trace {trace.style}" d="{_outline(trace, x, y)}"/>' for trace in traces]
    return _svg(width, bottom + _AXIS, title, parts)


def distribution(title: str, histogram: Histogram, style: str, span: tuple[float, float]) -> str:
    """Both axes are logarithmic, so that one late tick in a million still shows. `span` is in seconds."""
    left, bottom = 44, _TITLE + 100
    counts = np.array(histogram.counts).reshape(-1, BINS_A_DECADE // _BARS_A_DECADE).sum(axis=1)
    first = math.floor(math.log10(max(span[0], SHORTEST) * 1000.0) + 1e-9)
    last = max(first + 2, math.ceil(math.log10(max(span[1], SHORTEST) * 1150.0)))
    x = Scale(first, last, left, THIRD - _RIGHT - 10)
    y = Scale(-0.4, math.log10(max(10, counts.max())) + 0.1, bottom, _TITLE)
    parts = [_text(left, 15, title, "name")]
    for power in range(first, last + 1):
        parts.append(_line(x(power), _TITLE, x(power), bottom))
        parts.append(_text(x(power), bottom + 15, f"{10.0**power:g}" + " ms" * (power == last), "middle"))
    for power in range(0, int(y.high) + 1, 1 + int(y.high) // 5):
        label = f"{10 ** (power % 3)}{' kMG'[power // 3]}".strip()
        parts += [_line(left, y(power), x.last, y(power)), _text(left - 6, y(power) + 4, label, "end")]
    for bar in np.flatnonzero(counts):
        place, top = math.log10(SHORTEST * 1000.0) + bar / _BARS_A_DECADE, y(math.log10(counts[bar]))
        width = 0.85 * (x(1.0 / _BARS_A_DECADE) - x(0.0))
        tip = f"{counts[bar]:,} at about {10.0**place:.3g} ms"
        parts.append(_rect(x(place), top, width, bottom - top, style, tip))
    return _svg(THIRD, bottom + _AXIS, title, parts)


def _time_scale(duration: float, left: int, width: int) -> Scale:
    return Scale(0.0, max(duration, 0.01), left, width - _RIGHT)


def _time_axis(x: Scale, top: float, bottom: float) -> str:
    return "".join(
        _line(x(time), top, x(time), bottom) + _text(x(time), bottom + 15, f"{time:g} s", "middle")
        for time in x.ticks(56)
    )


def _outline(trace: Trace, x: Scale, y: Scale) -> str:
    """Out along the greatest values and back along the least. A bin with no value breaks it."""
    known = np.flatnonzero(np.isfinite(trace.low))
    shapes = []
    for stretch in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1) if len(known) else []:
        across = [min(x(time), x.last) for time in trace.times[stretch].tolist()]
        values = trace.high[stretch].tolist() + trace.low[stretch][::-1].tolist()
        points = (f"{at:.1f} {y(value):.1f}" for at, value in zip(across + across[::-1], values, strict=True))
        shapes.append(f"M{' '.join(points)}Z")
    return "".join(shapes)


def _band(band: Band, x: Scale, top: float, height: float) -> str:
    """However brief, it stays wide enough to see."""
    start = max(x(band.start), x.first)
    return _rect(start, top, max(x(band.end) - start, 3.0), height, band.style, band.tip)


def _rect(x: float, y: float, width: float, height: float, style: str, tip: str) -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}"'
    return f'<rect class="{safe(style)}" {place}>{tip and f"<title>{safe(tip)}</title>"}</rect>'


def _line(x1: float, y1: float, x2: float, y2: float) -> str:
    return f'<path class="grid" d="M{x1:.1f} {y1:.1f} {x2:.1f} {y2:.1f}"/>'


def _text(x: float, y: float, words: str, style: str) -> str:
    return f'<text class="{style}" x="{x:.1f}" y="{y:.1f}">{safe(words)}</text>'


def _svg(width: int, height: int, label: str, parts: Iterable[str]) -> str:
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{safe(label)}">{"".join(parts)}</svg>'
