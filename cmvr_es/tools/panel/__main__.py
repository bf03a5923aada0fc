"""The panel's own process: draws the newest status document that has arrived on standard input.

Drawing one frame holds the GIL for several ticks, so it is kept out of the edge.
Its argument is the terminal's mode from before the edge took the keyboard, or None if it did not.
"""

import ast
import json
import os
import select
import sys
import time

from cmvr_es.base.background import run_in_background
from cmvr_es.edges.keys import give_back_terminal
from cmvr_es.tools.panel.guidance import Keyboard
from cmvr_es.tools.panel.screen import FRAME_PERIOD, Screen, alternate_screen


def main() -> None:
    run_in_background()  # It outlives the edge, and so always restores the screen.
    mode = ast.literal_eval(sys.argv[1])
    screen, unread = Screen(Keyboard.EDGE if mode else Keyboard.NONE), b""
    with alternate_screen() as live:
        while True:
            if select.select([sys.stdin], [], [], 2 * FRAME_PERIOD)[0]:
                if not (data := os.read(sys.stdin.fileno(), 1 << 20)):
                    break
                *documents, unread = (unread + data).split(b"\n")
                if documents:
                    status = json.loads(documents[-1])
                    screen.hear(status["time"], status)  # Not now: it may have waited in the pipe.
            live.update(screen.frame(time.monotonic(), *live.console.size), refresh=True)
    if mode:  # An edge that was killed could not.
        give_back_terminal(sys.stdout.fileno(), mode)


if __name__ == "__main__":
    main()
