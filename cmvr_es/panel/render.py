"""Draws an edge's status document. All text is placed as text, never as markup: some of it is a peer's."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

Document = Mapping[str, Any]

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
KEY_FOR = {"torque-on": "t", "engage": "e", "clear": "c"}
_KEYS = "t torque-on  o off  e engage  d disengage  c clear  q quit"
_NOT_AN_ESTOP = "A software stop does not replace the physical emergency stop."


def line(*parts: str | tuple[str, str]) -> Text:
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


def heading(status: Document) -> Text:
    mode = status["mode"]
    return line(
        (f"{status['edge']}-edge ", "bold"),
        (f" {mode.upper()} ", f"bold {MODE_STYLES.get(mode, 'reverse')}"),
        "  exiting" if status["exiting"] else "",
        "  simulated" if status["simulated"] else "  HARDWARE",
        f"  session {status['session']}" if status["session"] else "  no session",
        f"  lease: {status['lease'] or 'free'}"
        if "lease" in status
        else f"  robot: {status['robot_mode'] or '?'}",
    )


def gauge(value: float, low: float, high: float, width: int) -> str:
    """A value within its range. Outside it, the end that it has passed turns into `!`."""
    place = round((value - low) / (high - low) * (width - 1))
    track = "".join("●" if i == min(max(place, 0), width - 1) else "─" for i in range(width))
    margin = 0.02 * (high - low)
    return f"{'!' if value < low - margin else '├'}{track}{'!' if value > high + margin else '┤'}"


def joints(status: Document, width: int) -> Table:
    arms = status["arms"]
    felt, label = ("feedback", "felt") if status["edge"] == "ume" else ("effort", "effort")
    track = max(3, min(25, width // len(arms) - 33))
    table = Table.grid(padding=(0, 2))
    columns = []
    for side, arm in arms.items():
        rows = [line((f"{side:<5}{'rad':>6} {'range':^{track + 2}}{'Nm':>6}{label:>6}{'°C':>4}", "bold"))]
        for j, name in enumerate(arm["joints"]):
            short = name.removeprefix(f"{side}_")[:4] + ("" if arm["enabled"][j] else "-")
            place = gauge(arm["q"][j], arm["lower"][j], arm["upper"][j], track)
            rows.append(
                line(
                    f"{short:<5}{arm['q'][j]:6.2f} ",
                    (place, "red" if "!" in place else "cyan"),
                    f"{arm['torque'][j]:6.1f}",
                    (f"{arm[felt][j]:6.1f}", "bold yellow" if abs(arm[felt][j]) >= 0.5 else ""),
                    f"{arm['temperature'][j]:4.0f}",
                )
            )
        columns.append(Group(*rows))
    table.add_row(*columns)
    return table


def timing(status: Document) -> list[Text]:
    loop, link = status["loop"], status["link"]
    lost = sum(arm["lost_replies"] for arm in status["arms"].values())
    late = 100.0 * loop["late"] / max(loop["ticks"], 1)
    if link["problem"]:
        link_text = link["problem"]
    else:
        link_text = f"age {link['age_ms']:.1f} ms, round trip {link['round_trip_ms']:.1f} ms"
    if status["edge"] == "ume":
        feedback = status["feedback"]
        force = f"feedback {feedback['problem'] or format(feedback['level'], '.0%')}"
    else:
        force = (
            f"effort   {'valid' if status['effort']['valid'] else 'not valid'} ({status['effort']['source']})"
        )
    return [
        line(
            f"loop     {loop['hz']:.0f} Hz, {late:.1f}% late, ",
            f"wakes within {loop['worst_wake_ms']:.1f} ms, {lost} replies lost",
        ),
        line(f"link     {link_text}"),
        line(force),
    ]


def way_on(status: Document) -> str:
    if not (command := status["next"]) or status["exiting"]:
        return ""
    if command == "engage" and status["edge"] == "robot":
        return "Next: engage, at the exoskeleton."
    return f"Next: press {KEY_FOR[command]} ({command})."


def edge_panel(status: Document, width: int, height: int) -> RenderableType:
    """The stop key comes first, so that no size of terminal can push it off the screen."""
    top: Sequence[RenderableType] = [
        line((" SPACE = STOP ", "bold reverse red"), f"  {_KEYS}"),
        heading(status),
        *[line((f"WARNING: {warning}", "bold reverse yellow")) for warning in status["warnings"]],
        line((way_on(status), "bold")),
    ]
    reason = Text(f"Last stop: {status['reason'] or 'none'}")
    reason.truncate(3 * width - 20, overflow="ellipsis")
    rows = 1 + max(len(arm["q"]) for arm in status["arms"].values())
    room = height - len(top) - (len(reason) // max(width - 10, 1) + 1) - rows - 5
    events = [line((event, "dim")) for event in status.get("events", [])[-room:]] if room > 0 else []
    return Group(
        *top, reason, joints(status, width), *timing(status), line((_NOT_AN_ESTOP, "italic")), *events
    )
