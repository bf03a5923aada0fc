"""`cmvr-es report`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from cmvr_es.base.errors import InputError
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.progress import progress_bar
from cmvr_es.recording.reader import Recording
from cmvr_es.tools.report.document import document
from cmvr_es.tools.report.page import OPENING, page
from cmvr_es.tools.report.run import Run
from cmvr_es.tools.report.terminal import show
from cmvr_es.wire.values import text


def report(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE.mcap [OTHER.mcap]", help="One edge's recording, or both, in any order."),
    ],
    html: Annotated[
        Path | None, typer.Option(metavar="PAGE", help="Also write one self-contained page of plots.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Explain a run: why the arm stuttered or stopped, and how good each episode is."""
    if len(files) > 2:
        raise InputError(
            f"That is {len(files)} files. Name one, or the two that the edges made of one run. "
            "Each name has the time at which its edge started."
        )
    if html:
        _check_page(html)
    recordings = [Recording(file) for file in files]
    with progress_bar("Reading", sum(recording.size for recording in recordings)) as progress:
        run = Run(recordings, progress)
    if html:
        written = page(run)
        _check_page(html)  # Again, since reading can take minutes.
        with _explained(html):
            html.write_text(written, encoding="utf-8")
    if as_json:
        print_json(document(run))
        return
    console = Console(highlight=False)
    show(run, console)
    hint = f"The plots are in {html}" if html else "Add --html report.html for plots."
    console.print(Text(text(hint), "dim"), soft_wrap=True)


def _check_page(path: Path) -> None:
    """Only a report may be replaced: a slip would otherwise cost a recording, or someone's own page."""
    with _explained(path):
        start = b""
        if path.is_file() or path.is_dir():
            with path.open("rb") as file:
                start = file.read(len(OPENING))
        path.parent.stat()
    if path.suffix.lower() == ".mcap" or start not in (b"", OPENING.encode()):
        raise InputError(
            f"--html {path}: that is not a page that cmvr-es report wrote, so it is left as it is. "
            "Name a new file that ends in .html."
        )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"--html {path}: {error.strerror}. Name a file that can be written.") from None
