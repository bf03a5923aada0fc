"""The panel's own process: draws each status document that arrives on standard input.

Drawing one frame holds the GIL for several ticks, so it is kept out of the edge.
"""

import json
import os
import signal
import sys

from rich.console import Console
from rich.live import Live

from cmvr_es.panel.render import edge_panel


def main() -> None:
    # It ends when the edge closes the pipe, however the edge ended, and so always restores the screen.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    os.nice(10)
    os.sched_setaffinity(0, range(os.cpu_count() or 1))  # Not just the edge's own processor.
    console = Console()
    with Live(console=console, screen=True, auto_refresh=False) as live:
        for document in sys.stdin:
            if document.endswith("\n"):
                live.update(edge_panel(json.loads(document), *console.size), refresh=True)


if __name__ == "__main__":
    main()
