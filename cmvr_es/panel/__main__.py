"""The panel's own process: draws each status document that arrives on standard input.

Drawing one frame holds the GIL for several ticks, so it is kept out of the edge.
"""

import json
import sys

from rich.console import Console
from rich.live import Live

from cmvr_es.panel.render import edge_panel
from cmvr_es.realtime.aside import step_aside


def main() -> None:
    step_aside()  # It outlives the edge, and so always restores the screen.
    console = Console()
    with Live(console=console, screen=True, auto_refresh=False) as live:
        for document in sys.stdin:
            if document.endswith("\n"):
                live.update(edge_panel(json.loads(document), *console.size), refresh=True)


if __name__ == "__main__":
    main()
