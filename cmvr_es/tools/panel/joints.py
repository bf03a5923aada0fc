"""Each joint against its range, with its torque, feedback and temperature."""

from rich.text import Text

from cmvr_es.tools.panel.text import Document, gauge, line

_FIGURES = 30
"""Columns that one arm takes besides its gauge's track."""
_SHORTEST_TRACK, _LONGEST_TRACK = 5, 41
_GAP = "  "
_NOTICEABLE = 0.5
"""Nm."""


def joint_rows(status: Document, width: int) -> list[Text]:
    """The arms stand side by side if they fit, and otherwise one above the other."""
    arms = status["arms"]
    share = (width + len(_GAP)) // len(arms) - len(_GAP)
    beside = share >= _FIGURES + _SHORTEST_TRACK
    track = max(_SHORTEST_TRACK, min(_LONGEST_TRACK, (share if beside else width) - _FIGURES))
    felt = ("feedback", "felt") if status["edge"] == "ume" else ("effort", "effort")
    columns = [_arm_rows(side, arm, track, *felt) for side, arm in arms.items()]
    if beside:
        return [line(_GAP).join(cells) for cells in zip(*columns, strict=True)]
    return [row for column in columns for row in column]


def _arm_rows(side: str, arm: Document, track: int, felt: str, label: str) -> list[Text]:
    rows = [
        line((f"{side:<5}{'rad':>6} {'range':^{track + 2}}{'Nm':>5}{label:>7}{'°C':>4}", "bold underline"))
    ]
    for j, name in enumerate(arm["joints"]):
        short = name.removeprefix(f"{side}_")[:4] + ("" if arm["enabled"][j] else "-")
        place = gauge(arm["q"][j], arm["lower"][j], arm["upper"][j], track)
        rows.append(
            line(
                f"{short:<5}{arm['q'][j]:z6.2f} ",
                (place, "red" if "!" in place else "cyan"),
                f"{arm['torque'][j]:z5.1f}",
                (f"{arm[felt][j]:z7.1f}", "bold yellow" if abs(arm[felt][j]) >= _NOTICEABLE else ""),
                f"{arm['temperature'][j]:4.0f}",
            )
        )
    return rows
