"""`cmvr-es export`."""

import signal
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cmvr_es.base.errors import InputError
from cmvr_es.base.texts import printable
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.label import RESULTS
from cmvr_es.cli.progress import progress_bar
from cmvr_es.recording.dataset import Dataset, open_recordings
from cmvr_es.recording.reader import Progress, Recording
from cmvr_es.wire.values import text


def export(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE.mcap... TABLE", help="One edge's recordings, and a new .parquet or .csv file."
        ),
    ],
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="Rows a second. Without it, one for every tick.")
    ] = None,
    discarded: Annotated[bool, typer.Option("--discarded", help="Include discarded episodes.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write recordings' episodes as one Parquet or CSV table."""
    from cmvr_es.recording import export as tables  # Late, or `cmvr-es --help` would load pyarrow.

    *files, table = paths
    if not files:
        raise InputError("name the recordings and then the table, as in `export FILE.mcap TABLE.parquet`.")
    recordings = open_recordings(files)
    tables.check_destination(table)
    with ExitStack() as stack:
        for ending in (signal.SIGTERM, signal.SIGHUP):  # As Ctrl-C, so that the draft is removed.
            if signal.getsignal(ending) is signal.SIG_DFL:
                stack.callback(signal.signal, ending, signal.signal(ending, signal.default_int_handler))
        progress = stack.enter_context(progress_bar("Exporting", 2 * sum(each.size for each in recordings)))
        written = tables.export(_datasets(recordings, rate, discarded, progress), table)
    if as_json:
        print_json(written)
    else:
        _show(written, any(recording.damaged for recording in recordings))


def _datasets(
    recordings: list[Recording], rate: float | None, discarded: bool, progress: Progress
) -> list[Dataset]:
    done = [0] * len(recordings)

    def advance(index: int, count: int) -> None:
        done[index] = count
        progress(sum(done))

    return [Dataset(each, rate, discarded, partial(advance, index)) for index, each in enumerate(recordings)]


def _show(written: dict[str, Any], damaged: bool) -> None:
    console, table = Console(highlight=False), Table("Episode", "Task", "Rows", "Notes")
    several = len({episode["recording"] for episode in written["episodes"]}) > 1
    for episode in written["episodes"]:
        notes = [note for note in ("discarded", "cut off") if episode[note.replace(" ", "_")]]
        if episode["success"] is not None:
            notes.insert(0, RESULTS[episode["success"]])
        if gaps := episode["gaps"]:
            missing = sum(gap["stop"] - gap["start"] for gap in gaps)
            notes.append(f"{missing:.2f} s missing, in {len(gaps)} gap{'s' * (len(gaps) > 1)}")
        number, task = str(episode["episode"] or "unmarked"), Text(printable(episode["task"]))
        where = f"{printable(episode['recording'])}: " if several else ""
        table.add_row(Text(where + number), task, f"{episode['rows']:,}", "; ".join(notes))
    console.print(table)
    if written["left_out"]:
        console.print(f"Left out as discarded: {written['left_out']}. --discarded includes them.")
    if damaged:
        console.print("A recording is damaged, and the parts that could not be read were skipped.")
    elif written["truncated"]:
        console.print("A recording is truncated, and was read as far as it goes.")
    console.print(Text(f"Wrote {written['rows']:,} rows to {text(written['path'])}"), soft_wrap=True)
