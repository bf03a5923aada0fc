"""Which of a run's signals go into which chart."""

import math

import numpy as np

from cmvr_es.tools.report import svg, wording
from cmvr_es.tools.report.bounded import Envelope
from cmvr_es.tools.report.loop import LOAD, PERIOD
from cmvr_es.tools.report.motion import Signal
from cmvr_es.tools.report.run import Run
from cmvr_es.tools.report.stutters import Cause
from cmvr_es.tools.report.summary import EdgeSummary
from cmvr_es.tools.report.svg import Band, Trace

_LEFT = 116
"""Pixels. The timeline and the plots under it share their time axis."""
_MOST_SHADED = 40
"""With more stutters than this, shading them would hide the plot."""
_SOURCES = {Signal.LEADER: "ume", Signal.FOLLOWER: "robot", Signal.EFFORT: "robot", Signal.FEEDBACK: "ume"}


def timeline(run: Run) -> str:
    rows = []
    for edge, spells in run.modes.items():
        modes = [Band(s.start, s.end, f"mode-{s.mode}", s.mode, _tip(s.start, s.mode)) for s in spells]
        rows.append((wording.EDGES[edge], modes + _gaps(run, edge)))
    episodes = [
        Band(e.start, e.end, f"episode-{e.quality}", f"{e.number} {e.task}", f"{e.number}: {e.quality}")
        for e in run.episodes
    ]
    rows.append(("Episodes", episodes))
    for cause in Cause:
        found = [stutter for stutter in run.stutters if stutter.cause is cause]
        rows.append(
            (
                wording.CAUSES[cause],
                [Band(s.start, s.end, cause, "", _tip(s.start, s.evidence)) for s in found],
            )
        )
    rows.append(("Stops", [Band(s.time, s.time, "stop", "", _tip(s.time, s.reason)) for s in run.stops]))
    return svg.lanes([row for row in rows if row[1]], run.duration, _LEFT)


def health(run: Run) -> list[str]:
    summaries = run.summaries.values()
    plots = (
        ("Loop period, ms", [_trace(run, s, s.loop.history, PERIOD, 1000.0, s.edge) for s in summaries], 5.0),
        ("Round trip, ms", [_trace(run, s, s.link.history, 0, 1000.0, s.edge) for s in summaries], 5.0),
        (
            "Load, % of the period",
            [_trace(run, s, s.loop.history, LOAD, 100.0, s.edge) for s in summaries],
            100.0,
        ),
    )
    return [
        svg.plot(
            title,
            traces,
            _shading(run),
            run.duration,
            least_span=span,
            width=svg.WIDE,
            left=_LEFT,
            from_zero=True,
        )
        for title, traces, span in plots
    ]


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
    return [Band(s.start, s.end, f"shade {s.cause}", "", wording.blame(s)) for s in stutters] + _gaps(run)


def _gaps(run: Run, edge: str | None = None) -> list[Band]:
    return [
        Band(gap.start, gap.end, "gap", "", _tip(gap.start, f"{gap.ticks:,} ticks were not recorded"))
        for gap in run.gaps
        if edge in (None, gap.edge)
    ]


def _tip(time: float, what: str) -> str:
    return f"{wording.seconds(time)}: {what}"
