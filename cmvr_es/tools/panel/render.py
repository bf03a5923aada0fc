"""Lays out an edge's status document, for a terminal of any size."""

import textwrap
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto

from rich.console import Group
from rich.text import Text

from cmvr_es.tools.panel.guidance import Keyboard, episode_key_rows, key_rows, way_on
from cmvr_es.tools.panel.history import History
from cmvr_es.tools.panel.joints import joint_rows
from cmvr_es.tools.panel.recording import dump_rows, recording_rows
from cmvr_es.tools.panel.text import Document, labelled, line, sparkline

MODE_STYLES = {
    "passive": "reverse",
    "holding": "reverse cyan",
    "floating": "reverse cyan",
    "aligning": "reverse yellow",
    "stopping": "reverse yellow",
    "following": "reverse green",
    "engaged": "reverse green",
    "fault": "reverse red",
    "estop": "reverse red",
}
_NOT_AN_ESTOP = "A software stop does not replace the physical emergency stop."
_REASON_ROWS, _LEAST_EVENTS = 3, 2
_TIMING_FIGURES = 52
"""Columns before a sparkline."""


class Rank(IntEnum):
    """A short terminal loses rows from the last of these first."""

    STOP = auto()
    HEADLINE = auto()
    EXPLANATION = auto()
    JOINTS = auto()
    DETAIL = auto()
    NOTICE = auto()
    HINT = auto()
    REST_OF_WARNING = auto()


def heading(status: Document) -> Text:
    mode = status["mode"]
    return line(
        (f"{status['edge']}-edge ", "bold"),
        (f" {mode.upper()} ", f"bold {MODE_STYLES.get(mode, 'reverse')}"),
        (" CLUTCHED " if status.get("clutched") else "", "bold reverse yellow"),
        f"  lease: {_lease(status)}",
        f"  robot: {status['robot_mode'] or 'no link'}" if status["edge"] == "ume" else "",
        "  simulated" if status["simulated"] else "  HARDWARE",
        f"  {status['session']}" if status["session"] else "",
    )


def _lease(status: Document) -> str:
    if status["edge"] == "robot":
        return str(status["lease"] or "free")
    # The exoskeleton is not told who holds it; but a robot that moves without it has another client.
    if status["mode"] in ("aligning", "engaged"):
        return "ours"
    return "another client" if status["robot_mode"] in ("aligning", "following") else "not ours"


def _robot_rows(status: Document) -> list[Text]:
    gate, effort = status["gate"], status["effort"]
    verdict = gate["verdict"]
    if verdict != "pass":
        verdict = f"{verdict.upper()}: {gate['detail'] or gate['reason']}"
    around = [f"{len(gate['obstacles'])} obstacles", f"external stop {gate['estop_input']}"]
    usable = f"{'valid' if effort['valid'] else 'not valid'} ({effort['source']})"
    return [
        labelled("gate", f"pass  ({', '.join(around)})" if verdict == "pass" else (verdict, "bold yellow")),
        labelled(
            "effort",
            "not verified, so not fed back" if effort["source"] == "none" else usable,
            _pedal(status),
        ),
    ]


def _ume_rows(status: Document) -> list[Text]:
    feedback, problem = status["feedback"], status["feedback"]["problem"]
    gate = "pass" if status["mode"] in ("aligning", "engaged") else "idle"
    return [
        labelled(
            "gate", ("LIMITED: it holds the robot back", "bold yellow") if status["held_back"] else gate
        ),
        labelled(
            "feedback",
            (f"OFF: {problem}", "bold yellow") if problem else f"{feedback['level']:.0%}",
            _pedal(status),
        ),
    ]


def _pedal(status: Document) -> str:
    if not (pedal := status.get("pedal")):
        return ""
    state = {None: "ready", True: "held", False: "up"}[pedal["held"]] if pedal["connected"] else "UNPLUGGED"
    return f"   pedal {state}"


def _trend(label: str, figures: str, series: Sequence[float | None], width: int) -> Text:
    shown = list(series)[-max(1, width - _TIMING_FIGURES - len(" 000.0 ms")) :]
    row = labelled(label, f"{figures} ")
    if len(shown) > 1 and (peak := max(value or 0.0 for value in shown)):
        row.pad_right(_TIMING_FIGURES - len(row))
        row.append_text(line((sparkline(shown, peak), "cyan"), f" {peak:.1f} ms"))
    return row


def _timing_rows(status: Document, history: History, width: int) -> list[Text]:
    loop, link = status["loop"], status["link"]
    lost = sum(arm["lost_replies"] for arm in status["arms"].values())
    figures = f"{loop['hz']:.0f} Hz, {loop['late']} late, {lost} lost, wake {loop['worst_wake_ms']:.1f} ms"
    rows = [_trend("loop", figures, history.wake, width)]
    if link["age_ms"] is None:
        return [*rows, labelled("link", (f"DOWN: {link['problem']}", "yellow"))]
    figures = f"age {link['age_ms']:.1f} ms, round trip {link['round_trip_ms']:.1f} ms"
    return [*rows, _trend("link", figures, history.round_trip, width)]


def _wrapped(text: str, width: int, most: int, style: str = "") -> list[Text]:
    rows = textwrap.wrap(text, max(width, 8), max_lines=most, placeholder=" …")
    return [line((row, style)) for row in rows]


def _warning_sections(status: Document, width: int) -> Iterator[tuple[Rank, list[Text]]]:
    """A warning ends in its fix, which may not fit on the first row."""
    for warning in status["warnings"]:
        first, *rest = _wrapped(f"WARNING: {warning}", width, 2, "bold reverse yellow")
        yield from ((Rank.HEADLINE, [first]), (Rank.REST_OF_WARNING, rest))


def edge_panel(status: Document, history: History, keyboard: Keyboard, width: int, height: int) -> Group:
    """Never more than `height` rows. Recent events take whatever room is left."""
    stop, *more_keys = key_rows(status["edge"], keyboard, width, status.get("clutched") is not None)
    latched = "bold red" if status["mode"] in ("fault", "estop") else ""
    reason, *more_reason = _wrapped(f"Last stop: {status['reason'] or 'none'}", width, _REASON_ROWS, latched)
    sections = [
        (Rank.STOP, [stop]),
        (Rank.DETAIL, more_keys),
        (Rank.HEADLINE, [heading(status)]),
        *_warning_sections(status, width),
        (Rank.HEADLINE, [line((way_on(status, keyboard), "bold")), reason]),
        (Rank.EXPLANATION, [*more_reason, *dump_rows(status, width)]),
        (Rank.JOINTS, joint_rows(status, width)),
        (Rank.DETAIL, _robot_rows(status) if status["edge"] == "robot" else _ume_rows(status)),
        (Rank.DETAIL, _timing_rows(status, history, width)),
        (Rank.DETAIL, recording_rows(status)),
        (Rank.HINT, episode_key_rows(status, keyboard)),
        (Rank.NOTICE, [line((_NOT_AN_ESTOP, "italic"))]),
    ]
    rows = [(rank, row) for rank, section in sections for row in section]
    needed = sum(rank < Rank.REST_OF_WARNING for rank, _ in rows)
    most = min(height, max(needed, height - _LEAST_EVENTS))
    kept = sorted(sorted(range(len(rows)), key=lambda index: rows[index][0])[:most])
    room = height - len(kept)
    events = [line((event, "dim")) for event in status.get("events", [])[-room:]] if room else []
    return Group(*[rows[index][1] for index in kept], *events)


def silent_panel(last: Document | None, problem: str, keyboard: Keyboard, width: int) -> Group:
    """Shows no figures at all, so that old ones cannot pass for live."""
    advice = "A stop from here may not arrive: use the physical emergency stop."
    was = f"When last heard it was {last['mode']}. Last stop: {last['reason'] or 'none'}" if last else ""
    return Group(
        *key_rows(last["edge"] if last else "", keyboard, width)[:1],
        *_wrapped(f"NOT LIVE: {problem}", width, _REASON_ROWS, "bold reverse red"),
        *_wrapped(advice, width, _REASON_ROWS, "bold"),
        *_wrapped(was, width, _REASON_ROWS),
    )
