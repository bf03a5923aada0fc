import pytest
import trio

from cmvr_es.base.texts import text_id
from cmvr_es.control.modes import Control
from cmvr_es.control.tick import Order
from cmvr_es.recording.entries import Gap, Marked
from cmvr_es.recording.recorder import tap
from cmvr_es.recording.recorder.faults import FaultWatch
from tests.recordings import entries_of, recorded_world


async def test_what_does_not_fit_is_counted_and_marks_are_never_lost(autojump_clock, tmp_path, monkeypatch):
    monkeypatch.setattr(tap, "BUFFERED_TICKS", 50)
    monkeypatch.setattr(tap, "BUFFERED_OTHERS", 60)
    async with recorded_world(tmp_path) as world:
        tape = world.tapes["ume"]
        tape.paused, last = True, tape.take().ticks["tick"][-1]
        await tape.command("episode-start")
        assert await world.engage() is None
        batch = tape.take()
    entries, ticks = entries_of(batch), batch.ticks["tick"]
    (gap,) = (entry for entry in entries if type(entry) is Gap)
    assert len(ticks) == 50
    assert (gap.after, gap.time) == (last["time"], ticks[0]["time"])
    assert gap.ticks == ticks[0]["number"] - last["number"] - 1 == round((gap.time - gap.after) * 200) - 1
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
        marks = [entry[1:] for entry in entries_of(tape.take()) if type(entry) is Marked]
    actions = [("start", 1), ("stop", 1), ("start", 2), ("stop", 2), ("discard", 2)]
    assert marks == [(*action, "pour", None, None) for action in actions]


async def test_ticks_wait_for_a_silent_pipe_and_keep_their_texts(autojump_clock, tmp_path):
    async with recorded_world(tmp_path) as world:
        tape = world.tapes["robot"]
        tape.paused, before = True, tape.take().ticks["tick"]["number"][-1]
        world.robot.edge.loop.submit(Order(Control.ESTOP, "a text of its own", ""))
        for _ in range(4):
            await trio.sleep(0.5)
            assert not len(tape.collector.take().ticks)
        batch = tape.take()
        assert batch.ticks["tick"]["number"].tolist() == list(
            range(before + 1, before + 1 + len(batch.ticks))
        )
        assert len(batch.ticks) >= 399
        for flood in range(5):
            assert "a text of its own" in batch.texts
            for number in range(2000):
                text_id(f"{flood} {number}")
            await trio.sleep(0.02)
            batch = tape.take()


async def cut(world):
    world.network.connections["ume"].cut()


async def stall(world):
    world.network.connections["ume"].stall(0.5)


async def stall_commands(world):
    world.network.connections["ume"].up.stalled_until = trio.current_time() + 0.105


async def freeze(world):
    world.ume.thread_stalled_until = world.robot.thread_stalled_until = trio.current_time() + 0.08


@pytest.mark.parametrize(
    ("act", "dumps"),
    [
        (cut, True),
        (stall, True),
        (stall_commands, True),
        (freeze, True),
        (lambda world: world.ume.command("estop"), True),
        (lambda world: world.ume.command("disengage"), False),
        (lambda world: world.robot.command("disengage"), False),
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
            watch, ticks = FaultWatch(tape.header.edge, 0.1), tape.take().ticks
            for start in range(0, len(ticks), 7):
                watch.see(ticks[start : start + 7])
            assert bool(watch.reason) == dumps
            assert (acted_at + 0.5 <= watch.due <= acted_at + 0.7) == dumps
