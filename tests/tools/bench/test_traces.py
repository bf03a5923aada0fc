"""The benchmark's arithmetic, on runs whose delays are known because they are on the mock clock."""

import pytest
import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.recording.reader import Recording
from cmvr_es.tools.bench.traces import Punctuality, Window, latencies
from tests.recordings import recorded_world

PERIOD = 0.005


async def measured(folder, meanwhile, delay=0.001):
    async with recorded_world(folder) as world:
        world.network.delay = delay
        assert await world.engage() is None
        start = trio.current_time()
        await meanwhile(world)
        window = Window(start, trio.current_time())
    ume, robot = (Punctuality(Recording(folder / f"{name}.mcap"), window) for name in ("ume", "robot"))
    return latencies(ume, robot), ume, robot


@pytest.mark.parametrize("delay", [0.001, 0.012])
async def test_latency_is_the_links_delay_and_the_wait_for_a_tick(autojump_clock, tmp_path, delay):
    async def undisturbed(world):
        await trio.sleep(1.0)

    latency, ume, robot = await measured(tmp_path, undisturbed, delay)
    assert len(latency) > 180
    assert delay <= min(latency) <= max(latency) <= delay + PERIOD
    assert ume.late_pct == robot.late_pct == 0.0


async def test_skipped_ticks_count_as_late_on_their_own_edge(autojump_clock, tmp_path):
    async def stall(world):
        await trio.sleep(0.5)
        world.robot.thread_stalled_until = trio.current_time() + 4 * PERIOD
        await trio.sleep(0.5)

    _, ume, robot = await measured(tmp_path, stall)
    assert ume.late_pct == 0.0
    assert robot.late_pct == pytest.approx(2.0, abs=0.1)
    assert robot.longest_gap == pytest.approx(5 * PERIOD)


async def test_a_recording_with_a_gap_is_not_measured(autojump_clock, tmp_path, monkeypatch):
    monkeypatch.setattr("cmvr_es.recording.recorder.tap.BUFFERED_TICKS", 100)

    async def starve_the_recorder(world):
        await trio.sleep(0.5)
        world.tapes["ume"].paused = True
        await trio.sleep(1.0)

    with pytest.raises(CmvrError, match="dropped ticks"):
        await measured(tmp_path, starve_the_recorder)
