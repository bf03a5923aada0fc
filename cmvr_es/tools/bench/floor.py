"""An empty paced thread in a process of its own: how punctual this computer can be at all."""

import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import trio

from cmvr_es.base.pacing import MonotonicClock, Schedule, ThreadPacer, freeze_heap

_PRIORITY = 51
"""Above the edges', so that their ticks cannot make the floor look worse than it is."""


class Floor:
    late_pct = 0.0
    """Known once the block has ended."""


@asynccontextmanager
async def floor_meanwhile(rate_hz: float) -> AsyncIterator[Floor]:
    floor, command = Floor(), [sys.executable, "-m", __name__, str(rate_hz)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    async with trio.open_nursery() as nursery:
        process = await nursery.start(partial(trio.run_process, command, start_new_session=True, **pipes))
        await process.stdout.receive_some()
        async with process.stdin:
            yield floor
        floor.late_pct = float(await process.stdout.receive_some())


async def _pace_until_input_ends(rate_hz: float) -> None:
    schedule, running = Schedule(rate_hz), True
    async with trio.open_nursery() as nursery:
        nursery.start_soon(ThreadPacer(_PRIORITY), lambda now: running, schedule)
        os.write(sys.stdout.fileno(), b"pacing")
        await trio.lowlevel.wait_readable(sys.stdin)
        running = False
    ticks, skipped, overran, _, _ = schedule.timing()
    os.write(sys.stdout.fileno(), b"%f" % (100.0 * (skipped + overran) / (ticks + skipped)))


if __name__ == "__main__":
    freeze_heap()
    trio.run(_pace_until_input_ends, float(sys.argv[1]), clock=MonotonicClock())
