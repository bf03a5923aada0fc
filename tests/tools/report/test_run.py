import pickle

import numpy as np
import pytest
import trio

from cmvr_es.base.errors import InputError
from cmvr_es.base.messages import Command, State
from cmvr_es.recording.entries import Framed
from cmvr_es.recording.recorder import tap
from cmvr_es.recording.writer import RecordingWriter
from cmvr_es.tools.report import verdict
from cmvr_es.tools.report.page import page
from tests.recordings import Tape, entries_of
from tests.tools.report.runs import engaged, reported, run_of

REBOOTED = 86_400.0


async def test_two_files_align_whatever_their_clocks_and_calendars(autojump_clock, tmp_path, monkeypatch):
    write, begin = RecordingWriter.write, Tape.begin

    def on_another_clock(entry, edge):
        if isinstance(entry, Framed) and isinstance(state := entry.frame.body, State):
            entry = entry._replace(
                frame=entry.frame._replace(body=state._replace(time=state.time + REBOOTED))
            )
        return entry._replace(time=entry.time + REBOOTED) if edge == "robot" else entry

    def write_on_another_clock(writer, batch):
        edge = writer._header.edge
        ticks = np.frombuffer(bytearray(batch.ticks.view(np.uint8)), batch.ticks.dtype)
        ticks["tick"]["time"] += REBOOTED * (edge == "robot")
        entries = [on_another_clock(entry, edge) for entry in entries_of(batch)]
        write(writer, batch._replace(ticks=ticks, entries=[pickle.dumps(entries)]))

    def begin_in_another_year(tape, settings, edge):
        with monkeypatch.context() as patch:
            patch.setattr("time.time_ns", lambda: 10**18 if tape.path.stem == "robot" else 17 * 10**17)
            return begin(tape, settings, edge)

    monkeypatch.setattr(Tape, "begin", begin_in_another_year)
    monkeypatch.setattr(RecordingWriter, "write", write_on_another_clock)
    async with engaged(tmp_path) as world:
        stopped_at = trio.current_time()
        await world.robot.command("estop")
    report = reported(tmp_path, "robot", "ume")
    assert report == reported(tmp_path, "ume", "robot")
    assert report["duration_s"] == pytest.approx(stopped_at + 0.25, abs=0.03)
    assert 0.002 <= round(report["aligned_within_s"], 6) <= 0.005
    assert (report["stops"][0]["edge"], report["stops"][0]["mode"]) == ("robot", "estop")
    assert all(stop["at_s"] == pytest.approx(stopped_at, abs=0.025) for stop in report["stops"])


async def test_files_that_are_not_two_ends_of_one_run_are_refused(autojump_clock, tmp_path):
    for name in ("monday", "tuesday"):
        (tmp_path / name).mkdir()
        async with engaged(tmp_path / name):
            pass
    with pytest.raises(InputError, match="share no session"):
        run_of(tmp_path, "monday/ume", "tuesday/robot")
    with pytest.raises(InputError, match="both from ume-edge"):
        run_of(tmp_path, "monday/ume", "tuesday/ume")


async def test_lost_frames_are_told_from_overwritten_ones(autojump_clock, tmp_path):
    async with engaged(tmp_path, {"servo.rate_hz": 100}) as world:
        losses = iter(range(3))
        world.network.connections["ume"].up.tamper = lambda frame: (
            [] if isinstance(frame.body, Command) and next(losses, None) is not None else [frame]
        )
    sequences = reported(tmp_path)["edges"]["robot"]["sequences"]
    assert (sequences["lost"], sequences["unrecorded"]) == (3, 0)
    assert sequences["overwritten"] == pytest.approx(sequences["cyclic"] / 2, rel=0.05)  # 200 Hz into 100.


async def test_what_the_recorder_dropped_is_a_gap_and_nothing_else(autojump_clock, tmp_path, monkeypatch):
    monkeypatch.setattr(tap, "BUFFERED_TICKS", 100)
    monkeypatch.setattr(tap, "BUFFERED_OTHERS", 200)
    async with engaged(tmp_path) as world:
        await world.tapes["ume"].command("episode-start")
        world.tapes["ume"].paused = True
        await trio.sleep(1.0)
        world.tapes["ume"].paused = False
        await trio.sleep(0.4)
        await world.tapes["ume"].command("episode-stop")
    report = reported(tmp_path, "ume")
    (gap,), ume = report["gap_list"], report["edges"]["ume"]
    assert (report["gaps"], report["stutters"], ume["skipped"], ume["sequences"]["lost"]) == (1, [], 0, 0)
    assert gap["ticks"] == world.tapes["ume"].collector.dropped_ticks
    assert ume["sequences"]["unrecorded"] > 100
    assert report["episodes"][0]["flaws"] == ["1 gap"]
    middle = gap["at_s"] + gap["duration_s"] / 2
    assert not any(spell["at_s"] < middle < spell["at_s"] + spell["duration_s"] for spell in ume["modes"])
    assert '<rect class="gap"' in page(run_of(tmp_path, "ume"))


async def test_each_episode_is_judged_by_its_own_stretch(autojump_clock, tmp_path):
    async with engaged(tmp_path) as world:
        for task, ending in (("calm", "stop"), ("stalled", "stop"), ("fumbled", "discard"), ("cut", None)):
            for tape in world.tapes.values():
                await tape.command("episode-start", task=task)
            await trio.sleep(0.05)
            if task == "stalled":
                world.network.connections["ume"].stall(0.04)
            await trio.sleep(0.2)
            for tape in world.tapes.values() if ending else ():
                await tape.command(f"episode-{ending}")
    episodes = reported(tmp_path)["episodes"]
    assert [episode["quality"] for episode in episodes] == ["good", "flawed", "discarded", "flawed"]
    assert "1 stutter" in episodes[1]["flaws"]
    assert episodes[3]["flaws"] == ["the file lacks its start or its end"]
    assert episodes[0]["duration_s"] == pytest.approx(0.25)
    assert len({episode["tracking_rms_deg"] for episode in episodes}) == 4


async def test_a_file_that_is_cut_anywhere_is_reported_as_far_as_it_goes(autojump_clock, tmp_path):
    async with engaged(tmp_path):
        pass
    whole, durations = (tmp_path / "ume.mcap").read_bytes(), []
    for size in (whole.index(b"zstd"), len(whole) * 2 // 5, whole.index(b"cmvr-es.end")):
        (tmp_path / "cut.mcap").write_bytes(whole[:size])
        run = run_of(tmp_path, "cut")
        assert "is truncated" in verdict.alarms(run)[0]
        assert "nan" not in page(run).replace("tabular-nums", "")
        durations.append(run.duration)
    assert 0.0 == durations[0] < durations[1] < durations[2] == reported(tmp_path, "ume")["duration_s"]


async def test_a_flight_dump_says_why_the_arm_stopped(autojump_clock, tmp_path):
    async with engaged(tmp_path) as world:
        tape = world.tapes["robot"]
        tape.take()  # A dump begins in the middle of everything.
        with (tmp_path / "dump.mcap").open("xb") as file:
            header = tape.writer._header.model_copy(update={"saved_because": "a fault"})
            tape.writer, tape.paused = RecordingWriter(file, header), True
            world.robot.thread_stalled_until = trio.current_time() + 0.08
            await trio.sleep(0.3)
            tape.finish()
        tape.finish = lambda: None
    (tmp_path / "dump.mcap").replace(tmp_path / "robot.mcap")
    for edges in (("robot",), ("robot", "ume")):
        run = run_of(tmp_path, *edges)
        alarms = verdict.alarms(run)
        (latch,) = (line for line in (verdict.headline(run), *alarms) if "The robot latched fault" in line)
        assert "local watchdog" in latch
        assert alarms[-1].endswith("a flight dump, saved because: a fault")
    assert reported(tmp_path, "robot")["edges"]["robot"]["sequences"]["lost"] == 0
