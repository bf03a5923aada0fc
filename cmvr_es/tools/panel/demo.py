"""The demo's screen, which shows both edges at once, and its summary."""

import math
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cmvr_es.tools.panel.render import heading
from cmvr_es.tools.panel.text import Document, gauge, line

_FULL_FEEDBACK, _FULL_FORCE = 4.0, 30.0


def _bar(value: float, full: float, width: int) -> str:
    return "█" * min(width, round(abs(value) / full * width))


def _chunks(planner: Document) -> str:
    return f"{planner['passed']} passed, {planner['limited']} limited, {len(planner['vetoes'])} vetoed"


def _joint(leader: Document, follower: Document, j: int) -> tuple[str, tuple[str, str]]:
    if j >= len(follower["q"]):
        return " " * 30, (" " * 21, "")
    target = f"{math.degrees(leader['target'][j]):6.1f}°" if leader["target"] else ""
    place = gauge(follower["q"][j], follower["lower"][j], follower["upper"][j], 19)
    return f"{follower['joints'][j]:<14}{target:>7}{math.degrees(follower['q'][j]):6.1f}°  ", (place, "cyan")


def demo_panel(ume: Document, robot: Document, caption: str, planner: Document | None) -> RenderableType:
    rows = [line((f"{'joint':<14}{'target':>7}{'robot':>7}  {'range':^21}  felt by the operator", "bold"))]
    forces = []
    for side, leader in ume["arms"].items():
        follower = robot["arms"][side]
        for j, felt in enumerate(leader["feedback"]):  # The robot may have fewer joints, or more.
            bar = _bar(felt, _FULL_FEEDBACK, 16), "yellow"
            rows.append(line(*_joint(leader, follower, j), f" {felt:5.2f} Nm ", bar))
        rows += [line(*_joint(leader, follower, j)) for j in range(len(leader["q"]), len(follower["q"]))]
        force = follower["simulation"]["contact_force_n"]
        forces.append(
            line(
                f"{side + (' finger' if 'scene' in robot else ' on wall'):<14}{force:5.1f} N ",
                (_bar(force, _FULL_FORCE, 40), "red"),
            )
        )
    if planner:
        veto = "".join(f" ({veto})" for veto in planner["vetoes"][-1:])
        forces = [line(f"chunks: {_chunks(planner)}", (veto, "yellow"))]
    round_trip = ume["link"]["round_trip_ms"]
    rates = f"loops {ume['loop']['hz']:.0f} and {robot['loop']['hz']:.0f} Hz"
    link = f"gRPC round trip {round_trip:.1f} ms" if round_trip is not None else "no link"
    top = [line(("cmvr-es demo  ", "bold"), caption), heading(ume), heading(robot)]
    return Group(*top, *rows, *forces, line(f"{rates}, {link}.  ", ("SPACE stops, q quits.", "bold")))


def summary_table(summary: Document) -> RenderableType:
    rows: Sequence[tuple[str, str, str]] = [
        ("loop_hz", "Loop rate, slower edge", "{:.0f} Hz"),
        ("tracking_rms_deg", "Tracking error in free motion", "{:.2f}° RMS"),
        ("tool_error_mm", "  at the tool", "{:.1f} mm RMS"),
        ("contact_force_n", "Force on the wall", "{:.1f} N"),
        ("contact_force_sd_n", "  its standard deviation", "{:.2f} N"),
        ("feedback_nm", "Feedback against the push", "{:.2f} Nm"),
    ]
    table = Table(title="Demo summary (simulated)", show_header=False, title_justify="left")
    table.add_row("Engaged at the end", "yes" if summary["engaged"] else "no")
    for key, label, form in rows:
        if summary[key] is not None:
            table.add_row(label, form.format(summary[key]))
    if (planner := summary.get("planner")) and planner["chunks"]:
        table.add_row("Planner's chunks", _chunks(planner))
        table.add_row("  sent late by", "{:.0f} to {:.0f} ms".format(*planner["late_ms"]))
        table.add_row("  vetoed for", Text("\n".join(planner["vetoes"]) or "nothing"))
        table.add_row("  it was told", Text(planner["lost_lease"] or "nothing"))
    if "episodes" in summary:
        table.add_row("Cubes in the bin", f"{summary['successes']} of {summary['episodes']}")
    for edge, path in summary.get("recordings", {}).items():
        table.add_row(f"Recording of {edge}-edge", Text(path, overflow="fold"))
    table.add_row("Faults", Text("\n".join(summary["faults"]) or "none"))
    return table
