import pytest
import trio

from cmvr_es.recording.entries import Gap, Marked, Ticked
from cmvr_es.recording.recorder import tap
from cmvr_es.recording.recorder.faults import FaultWatch
from tests.recordings import recorded_world


async def test_what_does_not_fit_is_counted_and_marks_are_never_lost(autojump_clock, tmp_path, monkeypatch):
    monkeypatch.setattr(tap, "BUFFERED_TICKS", 50)
    monkeypatch.setattr(tap, "BUFFERED_OTHERS", 60)
    async with recorded_world(tmp_path) as world:
        tape = world.tapes["ume"]
        tape.paused, last = True, tape.tap.drain()[-1]
        await tape.command("episode-start")
        assert await world.engage() is None
        entries = tape.tap.drain()
    (gap,), ticks = ([entry for entry in entries if type(entry) is kind] for kind in (Gap, Ticked))
    assert len(ticks) == 50
    assert (gap.after, gap.time) == (last.time, ticks[0].time)
    assert gap.ticks == ticks[0].number - last.number - 1 == round((gap.time - gap.after) * 200) - 1
    assert gap.others > 0
    assert [entry.action for entry in entries if type(entry) is Marked] == ["start"]


async def test_episode_commands_refuse_what_makes_no_sense(autojump_clock, tmp_path):
    async with recorded_world(tmp_path) as world:
        tape = world.tapes["ume"]
        assert "no episode is running" in await tape.command("episode-stop")
        assert "no episode to discard" in await tape.command("episode-discard")
        for task in (3, "x" * 501, "two\nlines", "\ud800"):
            assert "one line of text" in await tape.command("episode-start", task=task)
        assert await tape.command("episode-start", task="pour") is None
        assert "still running" in await tape.command("episode-start")
        for name in ("stop", "start", "stop", "discard"):
            assert await tape.command(f"episode-{name}") is None
        assert "no episode to discard" in await tape.command("episode-discard")
        marks = [entry[1:] for entry in tape.tap.drain() if type(entry) is Marked]
    actions = [("start", 1), ("stop", 1), ("start", 2), ("stop", 2), ("discard", 2)]
    assert marks == [(*action, "pour") for action in actions]


async def cut(world):
    world.network.connections["ume"].cut()


async def stall(world):
    world.network.connections["ume"].stall(0.5)


async def freeze(world):
    world.ume.thread_stalled_until = world.robot.thread_stalled_until = trio.current_time() + 0.08


@pytest.mark.parametrize(
    ("act", "dumps"),
    [
        (cut, True),
        (stall, True),
        (freeze, True),
        (lambda world: world.ume.command("estop"), True),
        (lambda world: world.ume.command("disengage"), False),
        (lambda world: world.robot.command("torque-off"), False),
    ],
)
async def test_a_dump_is_due_after_a_fault_and_not_after_an_ordinary_stop(
    autojump_clock, tmp_path, act, dumps
):
    async with recorded_world(tmp_path) as world:
        for tape in world.tapes.values():
            tape.paused = True
        assert await world.engage() is None
        acted_at = trio.current_time()
        await act(world)
        await trio.sleep(0.4)
        for tape in world.tapes.values():
            watch = FaultWatch()
            for tick in tape.tap.drain():
                if type(tick) is Ticked:
                    watch.see(tick)
            assert bool(watch.reason) == dumps
            assert (acted_at + 0.5 <= watch.due <= acted_at + 0.7) == dumps
