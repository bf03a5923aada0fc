"""How an observer's process keeps out of its edge's way."""

import os
import signal

OWN_GROUP = 0
"""For `process_group`: out of Ctrl-C's reach. A new session would be too, but Linux's autogroups would then
give it as much processor time as its edge, whatever its niceness."""


def run_in_background(niceness: int = 10) -> None:
    """The process is to end when the edge closes its pipe, however the edge ended, and not before."""
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    os.nice(niceness)
    os.sched_setaffinity(0, range(os.cpu_count() or 1))  # Not just the edge's own processor.
