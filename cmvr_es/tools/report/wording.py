"""A run in sentences and tables of plain text, which the terminal and the page both show."""

import math
from typing import NamedTuple

from cmvr_es.tools.report.bounded import Histogram
from cmvr_es.tools.report.motion import Tally
from cmvr_es.tools.report.run import Run
from cmvr_es.tools.report.stutters import Cause, Stutter, ms

EDGES = {"ume": "Exoskeleton", "robot": "Robot"}
CAUSES = {
    Cause.JITTER: "Local jitter",
    Cause.LINK: "The link",
    Cause.LOAD: "Controller load",
    Cause.PROPOSAL: "Rough proposal",
    Cause.GATE: "Gate limiting",
}
ADVICE = {
    Cause.JITTER: "A computer did not let its edge run. Close other programs, and allow real-time "
    "scheduling: cmvr-es doctor checks it.",
    Cause.LINK: "Frames were held up between the computers. Use a cable, and keep other traffic off it.",
    Cause.LOAD: "A tick's work did not fit its period. Lower loop.rate_hz or servo.rate_hz, or use a faster "
    "computer.",
    Cause.PROPOSAL: "The motion that was asked for was itself rough, or late. Smooth the planner's output; "
    "if the exoskeleton shakes, lower feedback.gain.",
    Cause.GATE: "The Safety Gate slowed, held or refused the motion. Stay further from that limit.",
}
_NOTHING = "-"
_RESULTS = {True: "success", False: "failure", None: _NOTHING}


class Table(NamedTuple):
    title: str
    columns: tuple[str, ...]
    """One that starts with `>` holds numbers."""
    rows: list[tuple[str, ...]]

    def shortened(self, most: int) -> tuple[list[tuple[str, ...]], int]:
        """The first and last rows, and how many are left out between them."""
        if len(self.rows) <= most:
            return self.rows, 0
        return self.rows[: most // 2] + self.rows[-(most // 2) :], len(self.rows) - most // 2 * 2


def sources(run: Run) -> str:
    names = " and ".join(summary.recording.path.name for summary in run.summaries.values())
    if len(run.summaries) == 1:
        return f"{seconds(run.duration)} from {names}"
    return (
        f"{seconds(run.duration)} from {names}, aligned to within {run.clocks['robot'].error * 1000:.1f} ms"
    )


def advice(run: Run) -> list[tuple[Cause, str]]:
    found = {stutter.cause for stutter in run.stutters}
    doubt = " One file cannot rule out a pause of the other computer." if len(run.summaries) == 1 else ""
    return [(cause, ADVICE[cause] + doubt * (cause is Cause.LINK)) for cause in Cause if cause in found]


def blame(stutter: Stutter) -> str:
    return CAUSES[stutter.cause] + (f" ({EDGES[stutter.edge].lower()})" if stutter.edge else "")


def stutters(run: Run) -> Table:
    rows: list[tuple[str, ...]] = [
        (seconds(s.start), lasting(s.end - s.start), blame(s), s.evidence) for s in run.stutters
    ]
    return Table("Stutters", (">At", ">For", "Likely cause", "Evidence"), rows)


def stops(run: Run) -> Table:
    rows: list[tuple[str, ...]] = [(seconds(s.time), EDGES[s.edge], s.mode, s.reason) for s in run.stops]
    return Table("Stops", (">At", "Edge", "Then", "Reason"), rows)


def interventions(run: Run) -> Table:
    rows: list[tuple[str, ...]] = [
        (seconds(i.start), lasting(i.end - i.start), i.verdict, i.reason, i.detail) for i in run.interventions
    ]
    return Table("Gate interventions", (">At", ">For", "Verdict", "Reason", "Detail"), rows)


def gaps(run: Run) -> Table:
    rows: list[tuple[str, ...]] = [
        (seconds(g.start), lasting(g.end - g.start), EDGES[g.edge], f"{g.ticks:,}", f"{g.others:,}")
        for g in run.gaps
    ]
    return Table("Gaps in the recording", (">At", ">For", "Edge", ">Ticks dropped", ">Other messages"), rows)


def camera_gaps(run: Run) -> Table:
    rows: list[tuple[str, ...]] = [
        (seconds(g.start), lasting(g.end - g.start), g.camera, g.reason) for g in run.camera_gaps
    ]
    return Table("Camera gaps", (">At", ">For", "Camera", "Reason"), rows)


def warnings(run: Run) -> Table:
    rows: list[tuple[str, ...]] = [(seconds(w.time), EDGES[w.edge], w.text) for w in run.warnings]
    return Table("Warnings in the log", (">At", "Edge", "Text"), rows)


def episodes(run: Run) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            *(str(e.number), e.task or _NOTHING, seconds(e.start), seconds(e.end - e.start)),
            *(tracking(e.tally), effort(e.tally), _RESULTS[e.success]),
            f"flawed: {'; '.join(e.flaws)}" if e.quality == "flawed" else e.quality,
        )
        for e in run.episodes
    ]
    return Table("Episodes", (">#", "Task", ">At", ">For", ">Tracking", ">Effort", "Result", "Quality"), rows)


def timing(run: Run) -> Table:
    columns = [
        (
            f"{s.loop.ticks:,} at {s.recording.header.rate_hz:g} Hz",
            f"{s.loop.skipped:,} ({s.loop.skipped / max(1, s.loop.ticks + s.loop.skipped):.1%})",
            f"{s.loop.mean_load:.0%}",
            *map(spread, (s.loop.periods, s.loop.durations, s.link.round_trips)),
        )
        for s in run.summaries.values()
    ]
    labels = ("Ticks", "Deadlines skipped", "Mean load", "Period, ms", "Tick's work, ms", "Round trip, ms")
    return _by_edge(run, "Timing", "Median / 99% / worst", labels, columns)


def sequences(run: Run) -> Table:
    counts = [summary.link.sequences for summary in run.summaries.values()]
    columns = [
        tuple(f"{n:,}" for n in (c.sent, c.received, c.lost, c.too_old, c.overwritten, c.unrecorded))
        for c in counts
    ]
    labels = (
        *("Sent", "Received", "Lost on the way", "Commands too old to obey"),
        *("Overwritten by a newer one, by design", "Dropped by the recorder"),
    )
    return _by_edge(run, "Sequences", "Frames", labels, columns)


def tracking(tally: Tally) -> str:
    return _NOTHING if (rms := tally.tracking_rms) is None else f"{math.degrees(rms):.2f}°"


def effort(tally: Tally) -> str:
    return _NOTHING if tally.peak_effort is None else f"{tally.peak_effort:.1f} Nm"


def spread(histogram: Histogram) -> str:
    values = [value for percent in (50, 99, 100) if (value := histogram.percentile(percent)) is not None]
    return " / ".join(f"{value * 1000:.{2 if value < 0.01 else 0}f}" for value in values) or _NOTHING


def seconds(time: float) -> str:
    return f"{time:,.2f} s"


def lasting(duration: float) -> str:
    return _NOTHING if not duration else ms(duration) if duration < 1.0 else seconds(duration)


def _by_edge(
    run: Run, title: str, corner: str, labels: tuple[str, ...], columns: list[tuple[str, ...]]
) -> Table:
    heads = (corner, *(f">{EDGES[edge]}" for edge in run.summaries))
    return Table(title, heads, list(zip(labels, *columns, strict=True)))
