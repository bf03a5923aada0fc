"""Which of a run's signals go into which chart."""

import math
from typing import NamedTuple

import numpy as np

from cmvr_es.tools.report import svg, timeline, wording
from cmvr_es.tools.report.bounded import Envelope
from cmvr_es.tools.report.loop import LOAD, PAUSE, PERIOD
from cmvr_es.tools.report.motion import Signal
from cmvr_es.tools.report.run import Run
from cmvr_es.tools.report.summary import EdgeSummary
from cmvr_es.tools.report.svg import Band, Trace

_SLOW_TRIP, _OVERLOAD = 50.0, 200.0
"""In ms and percent. Anything greater is told in words, so that it does not flatten its chart."""
_MOST_TOLD = 3
_MOST_SHADED = 40
"""With more stutters than this, shading them would hide the plot."""
_SOURCES = {Signal.LEADER: "ume", Signal.FOLLOWER: "robot", Signal.EFFORT: "robot", Signal.FEEDBACK: "ume"}


class _Peak(NamedTuple):
    value: float
    time: float
    edge: str


def health(run: Run) -> list[str]:
    summaries = run.summaries.values()
    periods = [_trace(run, s, s.loop.history, PERIOD, 1000.0, s.edge) for s in summaries]
    trips = [_trace(run, s, s.link.history, 0, 1000.0, s.edge) for s in summaries]
    loads = [_trace(run, s, s.loop.history, LOAD, 100.0, s.edge) for s in summaries]
    longest_period = 1000.0 * (PAUSE + max(1.0 / s.recording.header.rate_hz for s in summaries))
    usual_trip = 1000.0 * max(s.link.round_trips.percentile(50) or 0.0 for s in summaries)
    pauses = [
        Band(peak.time - peak.value / 1000.0, peak.time, "pause", *_pause_in_words(peak))
        for peak in _peaks(periods, longest_period)
    ]

    def chart(
        title: str, traces: list[Trace], span: float, ceiling: float, bands: list[Band], told: list[str]
    ) -> str:
        more = f"; and {len(told) - _MOST_TOLD:,} more" if len(told) > _MOST_TOLD else ""
        alarm = f"Off the scale: {'; '.join(told[:_MOST_TOLD])}{more}." if told else ""
        return svg.plot(
            title, traces, bands, run.duration, least_span=span, from_zero=True, ceiling=ceiling, alarm=alarm
        )

    def capped(title: str, traces: list[Trace], span: float, ceiling: float, unit: str) -> str:
        told = [
            f"up to {p.value:,.0f}{unit}, near {wording.seconds(p.time)}" for p in _peaks(traces, ceiling)
        ]
        return chart(title, traces, span, ceiling, _shading(run), told[:1])

    return [
        chart(
            "Loop period, ms", periods, 5.0, longest_period, _shading(run) + pauses, [p.tip for p in pauses]
        ),
        capped("Round trip, ms", trips, 5.0, max(_SLOW_TRIP, 4.0 * usual_trip), " ms"),
        capped("Load, % of the period", loads, 100.0, _OVERLOAD, "%"),
    ]


def _peaks(traces: list[Trace], ceiling: float) -> list[_Peak]:
    """The greatest comes first."""
    peaks = (
        _Peak(float(trace.high[n]), float(trace.times[n]), trace.style)
        for trace in traces
        for n in np.flatnonzero(trace.high > ceiling)
    )
    return sorted(peaks, reverse=True)


def _pause_in_words(peak: _Peak) -> tuple[str, str]:
    """A label, and the whole story. Its time is only as exact as the bins of the trace."""
    length, began = wording.lasting(peak.value / 1000.0), max(0.0, peak.time - peak.value / 1000.0)
    return length, f"the {wording.EDGES[peak.edge].lower()} paused for {length} near {wording.seconds(began)}"


def positions(run: Run) -> list[str]:
    return _by_joint(run, (Signal.FOLLOWER, Signal.LEADER), "degrees", math.degrees(1.0), 5.0)


def torques(run: Run) -> list[str]:
    """Feedback shares a chart with effort only where the robot copies the exoskeleton's joints."""
    ume = run.summaries.get("ume")
    if ume and not any(arm.follows_pose for arm in ume.recording.header.arms):
        return _by_joint(run, (Signal.EFFORT, Signal.FEEDBACK), "Nm", 1.0, 1.0)
    charts = _by_joint(run, (Signal.EFFORT,), "Nm", 1.0, 1.0)
    if ume:
        for joint, name in enumerate(ume.motion.ume_joints):
            traces = [_signal(run, ume, Signal.FEEDBACK, joint, 1.0, "ume")]
            charts.append(
                svg.plot(f"exoskeleton's {name}, Nm", traces, _shading(run), run.duration, least_span=1.0)
            )
    return charts


def distributions(run: Run) -> list[str]:
    """A row for each edge. The charts of a column share their axis."""
    rows = {
        edge: {"period": s.loop.periods, "tick's work": s.loop.durations, "round trip": s.link.round_trips}
        for edge, s in run.summaries.items()
    }
    charts = []
    for edge, row in rows.items():
        for name, histogram in row.items():
            ends = [other[name].percentile(percent) for other in rows.values() for percent in (0, 100)]
            known = [end for end in ends if end is not None] or [0.001]
            charts.append(
                svg.distribution(f"{wording.EDGES[edge]}: {name}", histogram, edge, (min(known), max(known)))
            )
    return charts


def _by_joint(run: Run, signals: tuple[Signal, ...], unit: str, factor: float, span: float) -> list[str]:
    charts = []
    for joint, name in enumerate(run.nearest("robot").motion.joints):
        traces = []
        for signal in signals:
            side, own = _SOURCES[signal], run.nearest(_SOURCES[signal])
            trace = _signal(run, own, signal, joint, factor, side)
            if signal is Signal.LEADER and own is not (robot := run.nearest("robot")):
                traces.append(_where_lacking(_signal(run, robot, signal, joint, factor, side), trace))
            traces.append(trace)
        charts.append(svg.plot(f"{name}, {unit}", traces, _shading(run), run.duration, least_span=span))
    return charts


def _signal(run: Run, summary: EdgeSummary, signal: Signal, joint: int, factor: float, style: str) -> Trace:
    return _trace(run, summary, summary.motion.history, summary.motion.channel(signal, joint), factor, style)


def _where_lacking(stand_in: Trace, trace: Trace) -> Trace:
    """Only the robot knows what a planner asked for."""
    lacking = np.interp(stand_in.times, trace.times, np.isnan(trace.low), left=1.0, right=1.0) == 1.0
    low, high = (np.where(lacking, values, np.nan) for values in (stand_in.low, stand_in.high))
    return stand_in._replace(low=low, high=high)


def _trace(
    run: Run, summary: EdgeSummary, history: Envelope, channel: int, factor: float, style: str
) -> Trace:
    times, low, high = history.channel(channel)
    return Trace(style, run.clocks[summary.edge].each(times), factor * low, factor * high)


def _shading(run: Run) -> list[Band]:
    stutters = run.stutters if len(run.stutters) <= _MOST_SHADED else []
    shades = [Band(s.start, s.end, f"shade {s.cause}", "", wording.blame(s)) for s in stutters]
    return shades + timeline.gaps(run)
