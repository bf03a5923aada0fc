"""The page's timeline: a lane for each kind of event, each also told in words, and the key to its colours."""

from collections.abc import Iterator

from cmvr_es.tools.report import svg, wording
from cmvr_es.tools.report.run import Run
from cmvr_es.tools.report.stutters import Cause
from cmvr_es.tools.report.svg import Band

_TONES = {
    "ready": ("holding", "floating"),
    "moving": ("following", "engaged", "good episode"),
    "between": ("aligning", "stopping", "flawed episode"),
    "latched": ("fault", "estop"),
}
"""The style sheet's class for each mode and quality. Any other is `idle`."""
_MOST_TOLD = 12


def lanes(run: Run) -> list[str]:
    rows = [(title, bands) for title, bands in _rows(run) if bands]
    return [
        svg.lane(title, _story(bands), bands, run.duration, has_axis=number == len(rows))
        for number, (title, bands) in enumerate(rows, 1)
    ]


def key(run: Run) -> dict[str, str]:
    """What each style in the lanes stands for."""
    states = [spell.mode for spells in run.modes.values() for spell in spells]
    tones: dict[str, list[str]] = {}
    for state in dict.fromkeys(states + [f"{episode.quality} episode" for episode in run.episodes]):
        tones.setdefault(_tone(state), []).append(state)
    return (
        {tone: ", ".join(names).capitalize() for tone, names in tones.items()}
        | {stutter.cause.value: wording.CAUSES[stutter.cause] for stutter in run.stutters}
        | ({"blind": "No pictures"} if run.camera_gaps else {})
        | ({"stop": "Stop"} if run.stops else {})
    )


def gaps(run: Run, edge: str | None = None) -> list[Band]:
    return [
        _band(gap.start, gap.end, "gap", "", f"{gap.ticks:,} ticks were not recorded")
        for gap in run.gaps
        if edge in (None, gap.edge)
    ]


def _rows(run: Run) -> Iterator[tuple[str, list[Band]]]:
    for edge, spells in run.modes.items():
        yield (
            wording.EDGES[edge],
            [_band(s.start, s.end, _tone(s.mode), s.mode) for s in spells] + gaps(run, edge),
        )
    episodes = []
    for e in run.episodes:
        label = f"#{e.number} {e.quality}"
        episodes.append(_band(e.start, e.end, _tone(f"{e.quality} episode") + " episode", label, e.task))
    yield "Episodes", episodes
    for cause in Cause:
        found = [_band(s.start, s.end, cause, "", s.evidence) for s in run.stutters if s.cause is cause]
        yield wording.CAUSES[cause], found
    yield "Camera gaps", [_band(g.start, g.end, "blind", g.camera, g.reason) for g in run.camera_gaps]
    yield "Stops", [_band(stop.time, stop.time, "stop", "", stop.reason) for stop in run.stops]


def _band(start: float, end: float, style: str, label: str, detail: str = "") -> Band:
    return Band(start, end, style, label, ": ".join(filter(None, (wording.seconds(start), label, detail))))


def _tone(state: str) -> str:
    return next((tone for tone, states in _TONES.items() if state in states), "idle")


def _story(bands: list[Band]) -> str:
    """Most bars are too short for their labels, and a phone cannot point at one."""
    told = [
        f"{band.label} at {band.start:,.2f}\N{NO-BREAK SPACE}s".strip()
        for band in bands
        if band.style != "gap"
    ]
    told = list(dict.fromkeys(told))
    more = f", and {len(told) - _MOST_TOLD:,} more" if len(told) > _MOST_TOLD else ""
    return ", ".join(told[:_MOST_TOLD]) + more
