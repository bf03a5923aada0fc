"""Lines, gauges and sparklines. All text is placed as text, never as markup: some of it is a peer's."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.text import Text

Document = Mapping[str, Any]
LABEL_WIDTH = 9
_LEVELS = "▁▂▃▄▅▆▇█"


def _printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def line(*parts: str | tuple[str, str]) -> Text:
    """Always one row, and never an escape sequence."""
    styled = [(part, "") if isinstance(part, str) else part for part in parts]
    safe = [(_printable(text), style) for text, style in styled]
    return Text.assemble(*safe, no_wrap=True, overflow="ellipsis")


def labelled(label: str, *parts: str | tuple[str, str]) -> Text:
    return line((label.ljust(LABEL_WIDTH), "bold"), *parts)


def gauge(value: float, low: float, high: float, width: int) -> str:
    """A value within its range. Outside it, the end that it has passed turns into `!`."""
    place = round(min(1.0, max(0.0, (value - low) / (high - low))) * (width - 1))
    track = "".join("●" if i == place else "─" for i in range(width))
    margin = 0.02 * (high - low)
    return f"{'!' if value < low - margin else '├'}{track}{'!' if value > high + margin else '┤'}"


def sparkline(values: Sequence[float | None], full: float) -> str:
    """From zero to `full`. A gap in the data is a dot."""
    top = len(_LEVELS) - 1
    return "".join("·" if v is None else _LEVELS[round(max(v, 0.0) / full * top)] for v in values)
