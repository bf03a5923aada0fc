"""What `cmvr-es export --lerobot` tells people."""

from collections import Counter
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from cmvr_es.base.texts import printable
from cmvr_es.wire.values import text

_SUCCESS = {True: "yes", False: "no", None: ""}


def show_dataset(written: dict[str, Any]) -> None:
    console = Console(highlight=False)
    table = Table("Index", "Recording", "Episode", "Task", "Success", "Frames", "Notes")
    pieces = Counter((each["recording"], each["episode"]) for each in written["details"])
    for each in written["details"]:
        notes = [note for note in ("discarded", "cut off") if each[note.replace(" ", "_")]]
        if (count := pieces[each["recording"], each["episode"]]) > 1:
            notes.append(f"split in {count}")
        elif each["gaps"]:
            notes.append("has a gap")
        notes += [f"{name}: {stale:,} stale" for name, stale in each["stale_frames"].items() if stale]
        origin = each["episode_index"], Path(each["recording"]).name, each["episode"] or "unmarked"
        cells = *origin, each["task"], _SUCCESS[each["success"]], f"{each['frames']:,}", "; ".join(notes)
        table.add_row(*(Text(printable(text(str(cell)))) for cell in cells))
    console.print(table)
    for line in _remarks(written):
        console.print(Text(printable(text(line))), soft_wrap=True)


def _remarks(written: dict[str, Any]) -> list[str]:
    frames, episodes = written["frames"], written["episodes"]
    lines = [f"Passed over {name}, which is the exoskeleton's." for name in written["ignored"]]
    lines += [f"{name} is truncated or damaged. Part of it was read." for name in written["truncated"]]
    lines += [
        f"Left out episode {e['episode']} of {e['recording']}: nobody drove in it." for e in written["empty"]
    ]
    if written["left_out"]:
        lines.append(f"Left out as discarded: {written['left_out']}. --discarded includes them.")
    if count := written["frames_without_effort"]:
        lines.append(f"{count:,} of {frames:,} frames have no valid effort. It is 0 there: see effort_valid.")
    lines += [
        f"Camera {name} has no fresh picture for {stale:,} of {frames:,} frames. They show an older one, and "
        f"fresh.{name} is false. If the camera is slower than {written['rate_hz']} Hz, lower --rate."
        for name, stale in written["stale_frames"].items()
        if stale
    ]
    return [
        *lines,
        f"Wrote {episodes:,} episode{'s' * (episodes > 1)}, {frames:,} frames, to {written['path']}",
    ]
