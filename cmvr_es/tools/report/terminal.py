"""A run's summary, for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from cmvr_es.base.texts import printable
from cmvr_es.tools.report import verdict, wording
from cmvr_es.tools.report.run import Run

_ROWS = 10


def show(run: Run, console: Console) -> None:
    """What matters most comes last, where it stays on the screen."""
    tables = (
        wording.timing,
        wording.sequences,
        wording.gaps,
        wording.camera_gaps,
        wording.interventions,
        wording.episodes,
        wording.stops,
    )
    for table in (*tables, wording.stutters):
        _show_table(table(run), console)
    whole = run.nearest("robot").motion.whole
    console.print(Text(printable(wording.sources(run))))
    if whole.following:
        console.print(
            Text(f"Tracking error {wording.tracking(whole)} RMS; peak effort {wording.effort(whole)}.")
        )
    for alarm in verdict.alarms(run):
        console.print(Text(printable(alarm), "red"))
    console.print(Text(printable(verdict.headline(run)), "bold"))
    if subhead := verdict.subhead(run):
        console.print(Text(subhead))
    for cause, advice in wording.advice(run):
        console.print(Text.assemble((f"{wording.CAUSES[cause]}: ", "bold"), advice))


def _show_table(table: wording.Table, console: Console) -> None:
    if not table.rows:
        return
    shown = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", padding=(0, 1, 0, 0)
    )
    for column in table.columns:
        numeric = column.startswith(">")
        shown.add_column(
            column.lstrip(">"), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold"
        )
    rows, left_out = table.shortened(_ROWS)
    for row in rows:
        shown.add_row(*(Text(printable(cell)) for cell in row))
    more = f" (the first and last; --json has {left_out:,} more)" if left_out else ""
    console.print(Text.assemble((table.title, "bold"), more), shown, "", sep="\n")
