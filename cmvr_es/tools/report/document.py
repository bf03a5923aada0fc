"""A run as the JSON document that docs/reference/reports.md describes."""

import math
from dataclasses import asdict
from typing import Any

from cmvr_es.tools.report.bounded import Histogram
from cmvr_es.tools.report.motion import Tally
from cmvr_es.tools.report.run import Run
from cmvr_es.tools.report.stutters import Cause
from cmvr_es.tools.report.summary import EdgeSummary

Document = dict[str, Any]


def document(run: Run) -> Document:
    return {
        "duration_s": run.duration,
        "gaps": run.gap_count,
        "truncated": any(summary.recording.truncated for summary in run.summaries.values()),
        "aligned_within_s": run.clocks["robot"].error if len(run.summaries) == 2 else None,
        **_motion(run.nearest("robot").motion.whole),
        "stops": [{"at_s": s.time, "edge": s.edge, "mode": s.mode, "reason": s.reason} for s in run.stops],
        "causes": {cause.value: sum(s.cause is cause for s in run.stutters) for cause in Cause},
        "stutters": [
            _span(s.start, s.end) | {"cause": s.cause.value, "edge": s.edge, "evidence": s.evidence}
            for s in run.stutters
        ],
        "interventions": [
            _span(i.start, i.end) | {"verdict": i.verdict, "reason": i.reason, "detail": i.detail}
            for i in run.interventions
        ],
        "gap_list": [
            _span(gap.start, gap.end) | {"edge": gap.edge, "ticks": gap.ticks, "others": gap.others}
            for gap in run.gaps
        ],
        "camera_gaps": [
            _span(gap.start, gap.end) | {"camera": gap.camera, "reason": gap.reason}
            for gap in run.camera_gaps
        ],
        "episodes": [
            _span(e.start, e.end)
            | {
                "number": e.number,
                "task": e.task,
                "success": e.success,
                "quality": e.quality,
                "flaws": e.flaws,
            }
            | _motion(e.tally)
            for e in run.episodes
        ],
        "warnings": [{"at_s": w.time, "edge": w.edge, "text": w.text} for w in run.warnings],
        "edges": {edge: _edge(run, summary) for edge, summary in run.summaries.items()},
        "omitted": run.omitted,
    }


def _edge(run: Run, summary: EdgeSummary) -> Document:
    recording, loop = summary.recording, summary.loop
    return {
        "file": str(recording.path),
        "truncated": recording.truncated,
        "saved_because": recording.header.saved_because,
        "ticks": loop.ticks,
        "skipped": loop.skipped,
        "load": loop.mean_load,
        "period_s": _spread(loop.periods),
        "tick_s": _spread(loop.durations),
        "round_trip_s": _spread(summary.link.round_trips),
        "sequences": asdict(summary.link.sequences),
        "modes": [_span(spell.start, spell.end) | {"mode": spell.mode} for spell in run.modes[summary.edge]],
    }


def _span(start: float, end: float) -> Document:
    return {"at_s": start, "duration_s": end - start}


def _spread(histogram: Histogram) -> Document:
    return {key: histogram.percentile(percent) for key, percent in (("p50", 50), ("p99", 99), ("max", 100))}


def _motion(tally: Tally) -> Document:
    rms = tally.tracking_rms
    return {"tracking_rms_deg": rms and math.degrees(rms), "peak_effort_nm": tally.peak_effort}
