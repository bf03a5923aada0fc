"""What a report says first: why the arm stopped, whether it stuttered, and what the files lack."""

import re
from collections import Counter

from cmvr_es.tools.report.run import Run, counted
from cmvr_es.tools.report.stutters import SAME_STUTTER
from cmvr_es.tools.report.summary import LATCHES, Stop
from cmvr_es.tools.report.wording import CAUSES, EDGES, seconds

_ROUTINE = re.compile(
    r"(disengage|torque-off) given at |took over$|-edge is exiting|^released by the planner"
)
"""The reasons for stops that are part of ordinary work."""


def headline(run: Run) -> str:
    if stop := _first_trouble(run):
        return _blocked(run, stop) + _told(run, stop)
    return " ".join([_smoothness(run), *(_told(run, stop) for stop in run.stops[:1])])


def subhead(run: Run) -> str:
    """The stutters, if a stop took their place in the headline."""
    return _smoothness(run) if _first_trouble(run) else ""


def alarms(run: Run) -> list[str]:
    """The first latch, unless the headline has it, and what the files lack."""
    latches = [stop for stop in run.stops if stop.mode in LATCHES]
    lines = [_told(run, stop) for stop in latches[:1] if stop != _first_trouble(run)]
    for edge, summary in run.summaries.items():
        whose, recording = f"The {EDGES[edge].lower()}'s file", summary.recording
        if because := recording.header.saved_because:
            lines.append(f"{whose} is a flight dump, saved because: {because}")
        if recording.damaged:
            lines.append(
                f"{recording.path.name} is damaged, and the parts that could not be read were skipped."
            )
        elif recording.truncated:
            when = seconds(run.clocks[edge](summary.end)) + (
                ", while engaged" if summary.ends_engaged else ""
            )
            lines.append(
                f"{whose} is truncated at {when}: it is damaged, unfinished, or its edge was killed."
            )
        if summary.gaps.total:
            lines.append(f"{whose} has {counted(summary.gaps.total, 'gap')}, where the recorder fell behind.")
    if count := sum(summary.camera_gaps.total for summary in run.summaries.values()):
        lines.append(f"The cameras have {counted(count, 'gap')}, where no pictures came.")
    if run.omitted:
        lines.append(f"Some lists grew too long: {run.omitted:,} entries from their middles are not counted.")
    return lines


def _first_trouble(run: Run) -> Stop | None:
    """An ordinary stop earlier in the run must not hide it."""
    return next(
        (s for s in run.stops if s.mode in LATCHES or not _ROUTINE.search(s.reason) or _blocked(run, s)), None
    )


def _told(run: Run, stop: Stop) -> str:
    what = f"latched {stop.mode}" if stop.mode in LATCHES else "stopped"
    if stop.mode not in LATCHES and stop == run.stops[0]:
        what = "first stopped"
    reason = stop.reason.rstrip(".") or "no reason was recorded"
    return f"The {EDGES[stop.edge].lower()} {what} at {seconds(stop.time)}: {reason}."


def _blocked(run: Run, stop: Stop) -> str:
    """Someone may stop an arm that is stuck before it gives up by itself, and so hide the cause."""
    if stop.was != "aligning" or "aligning is blocked" in stop.reason:
        return ""
    for held in run.interventions:
        if held.start < stop.time <= held.end + SAME_STUTTER:
            return f"Aligning was held back from {seconds(held.start)}: {held.detail}. "
    return ""


def _smoothness(run: Run) -> str:
    if not any(summary.loop.ticks for summary in run.summaries.values()):
        return "The recording ends before its first tick."
    if causes := Counter(stutter.cause for stutter in run.stutters).most_common():
        named = (CAUSES[cause].lower() + (f" ({n})" if len(causes) > 1 else "") for cause, n in causes)
        return f"{counted(len(run.stutters), 'stutter')}: {', '.join(named)}."
    modes = {spell.mode for spells in run.modes.values() for spell in spells}
    if modes & {"following", "engaged"}:
        return "No stutters."
    return "The robot never got past aligning." if "aligning" in modes else "The robot was never engaged."
