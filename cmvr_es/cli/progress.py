"""A progress bar for the commands that read recordings."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress as Bar

from cmvr_es.recording.reader import Progress


@contextmanager
def progress_bar(doing: str, total_bytes: int) -> Iterator[Progress]:
    """On standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    with Bar(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(doing, total=total_bytes)
        yield lambda done: bar.update(task, completed=done)
