"""`cmvr-es export`."""

import signal
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cmvr_es.base.texts import printable
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.progress import progress_bar
from cmvr_es.recording.dataset import Dataset
from cmvr_es.recording.reader import Recording
from cmvr_es.wire.values import text


def export(
    file: Annotated[Path, typer.Argument(metavar="FILE.mcap", help="One edge's recording.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="A new .parquet or .csv file.")],
    rate: Annotated[
        float | None, typer.Option(metavar="HZ", help="Rows a second. Without it, one for every tick.")
    ] = None,
    discarded: Annotated[bool, typer.Option("--discarded", help="Include discarded episodes.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a recording's episodes as a Parquet or CSV table."""
    from cmvr_es.recording import export as tables  # Late, or `cmvr-es --help` would load pyarrow.

    recording = Recording(file)
    tables.check_destination(table)
    with ExitStack() as stack:
        for ending in (signal.SIGTERM, signal.SIGHUP):  # As Ctrl-C, so that the draft is removed.
            if signal.getsignal(ending) is signal.SIG_DFL:
                stack.callback(signal.signal, ending, signal.signal(ending, signal.default_int_handler))
        progress = stack.enter_context(progress_bar("Exporting", 2 * recording.size))
        written = tables.export(Dataset(recording, rate, discarded, progress), table)
    if as_json:
        print_json(written)
    else:
        _show(written, recording.damaged)


def _show(written: dict[str, Any], damaged: bool) -> None:
    console, table = Console(highlight=False), Table("Episode", "Task", "Rows", "Notes")
    for episode in written["episodes"]:
        notes = [note for note in ("discarded", "cut off") if episode[note.replace(" ", "_")]]
        if gaps := episode["gaps"]:
            missing = sum(gap["stop"] - gap["start"] for gap in gaps)
            notes.append(f"{missing:.2f} s missing, in {len(gaps)} gap{'s' * (len(gaps) > 1)}")
        number, task = str(episode["episode"] or "unmarked"), Text(printable(episode["task"]))
        table.add_row(number, task, f"{episode['rows']:,}", "; ".join(notes))
    console.print(table)
    if written["left_out"]:
        console.print(f"Left out as discarded: {written['left_out']}. --discarded includes them.")
    if damaged:
        console.print("The recording is damaged, and the parts that could not be read were skipped.")
    elif written["truncated"]:
        console.print("The recording is truncated, and was read as far as it goes.")
    console.print(Text(f"Wrote {written['rows']:,} rows to {text(written['path'])}"), soft_wrap=True)
