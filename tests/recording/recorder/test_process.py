"""The recorder's process, run in this one."""

import errno
import io
import os
import pickle
import threading

import pytest
import trio
import trio.testing

from cmvr_es.base.ring import Ring
from cmvr_es.control.robot.records import RobotTick
from cmvr_es.recording import read_episodes
from cmvr_es.recording.entries import Feed
from cmvr_es.recording.header import Header
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.recorder.files import create
from cmvr_es.recording.recorder.flight import FlightRecorder
from cmvr_es.recording.recorder.process import Goodbye, Keeper, Setup, keep
from cmvr_es.recording.recorder.sink import LONGEST_BACKLOG, Sink
from cmvr_es.recording.schema import Topic
from cmvr_es.recording.writer import RecordingWriter
from tests.recordings import recorded_world


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The header, thirteen seconds of a passive robot at 100 Hz in batches of half a second, and the
    layout."""

    async def record():
        rates = {"loop.rate_hz": 100, "link.command_rate_hz": 100, "link.state_rate_hz": 100}
        async with recorded_world(tmp_path_factory.mktemp("run"), {"servo.rate_hz": 100}, rates) as world:
            tape, batches = world.tapes["robot"], []
            tape.paused = True
            await world.ume.kill()
            for _ in range(26):
                await trio.sleep(0.5)
                batches.append(tape.take())
        return Recording(tape.path).header.model_dump(), batches, tape.layout

    return trio.run(record, clock=trio.testing.MockClock(autojump_threshold=0))


def set_up(run, folder):
    """A recorder's setup, and a function that puts a batch's ticks in its ring and gives their feed."""
    ring, descriptor = Ring(RobotTick, 2048), os.open(folder / "run.mcap", os.O_WRONLY | os.O_CREAT)

    def play(batch):
        for row in range(len(batch.ticks)):
            ring.push(batch.ticks[row:].ctypes.data, ring.size)
        return Feed(ring.written, [], batch.texts, {}, batch.entries[0], 0)

    return Setup(
        run[0], descriptor, folder, 3, run[2]._replace(descriptor=ring.descriptor, capacity=2048)
    ), play


def tick_times(recording):
    return [time for _, time, _ in recording.records([Topic.TICK])]


def test_a_dump_holds_the_last_ten_seconds_and_says_why(run, tmp_path):
    (setup, play), news = set_up(run, tmp_path), []
    keeper = Keeper(setup, lambda *told: news.append(told))
    for batch in run[1]:
        keeper.collector.hear(play(batch))
        keeper.collect()
    keeper.finish(Goodbye("a motor is hot"))
    ((kind, path),) = news
    whole, dump = Recording(tmp_path / "run.mcap"), Recording(tmp_path / path)
    assert (kind, dump.header.saved_because) == ("saved", "a motor is hot")
    times = tick_times(dump)
    assert times == tick_times(whole)[-len(times) :]
    assert 10.0 <= times[-1] - times[0] <= 11.1
    assert not whole.truncated
    assert not dump.truncated


def test_a_killed_edge_leaves_its_recording_and_a_dump(run, tmp_path):
    (setup, play), news = set_up(run, tmp_path), []
    piped = b"".join(map(pickle.dumps, [setup, *map(play, run[1])]))
    keep(io.BytesIO(piped[:-20]), lambda *told: news.append(told))
    _, (_, path) = news
    recording = Recording(tmp_path / "run.mcap")
    assert len(tick_times(recording)) == sum(len(batch.ticks) for batch in run[1])
    assert recording.truncated
    assert Recording(tmp_path / path).header.saved_because == "the edge was killed"


def test_old_dumps_are_capped_and_nothing_else_is_touched(run, tmp_path):
    names = ("flight-robot-20200101-000000-take2.mcap", "flight-ume-20200101-000000.mcap", "robot-1.mcap")
    for name in names:
        (tmp_path / name).touch()
    saved = []
    flight = FlightRecorder(run[0], tmp_path, 2, lambda kind, path: saved.append(path))
    flight.keep(run[1][0])
    for _ in range(4):
        flight.save("again")
        flight.wait()
    assert {str(path) for path in tmp_path.iterdir()} == {*saved[-2:], *(str(tmp_path / n) for n in names)}


def test_a_flight_folder_that_cannot_be_made_is_reported(run, tmp_path):
    (tmp_path / "file").touch()
    news = []
    flight = FlightRecorder(run[0], tmp_path / "file" / "dumps", 2, lambda *told: news.append(told))
    flight.keep(run[1][0])
    flight.save("a fault")
    flight.wait()
    assert news == [("unsaved", f"{tmp_path}/file/dumps: Not a directory")]


def test_a_new_file_never_takes_the_place_of_another(tmp_path):
    paths = []
    for number in range(5):
        path, file = create(tmp_path, "ume")
        with file:
            file.write(bytes([number]))
        paths.append(path)
    assert [path.read_bytes()[0] for path in paths] == list(range(5))


class Disk(io.FileIO):
    def __init__(self, path, room=float("inf")):
        super().__init__(path, "xb")
        self.room, self.asked, self.answers = room, threading.Event(), threading.Event()

    def write(self, data):
        self.asked.set()
        assert self.answers.wait(60)
        if self.tell() + len(data) > self.room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return super().write(data)


def test_a_full_disk_ends_the_recording_and_what_fitted_can_be_read(run, tmp_path):
    disk, failures, clock = Disk(tmp_path / "x.mcap", room=60_000), [], iter(range(10**6))
    sink = Sink(io.BufferedWriter(disk), run[0], failures.append, lambda: next(clock) * 0.1)
    for batch in run[1]:
        sink.put(batch)
    disk.answers.set()
    sink.close(whole=True)
    assert failures == ["No space left on device"]
    recording = Recording(tmp_path / "x.mcap")
    assert tick_times(recording)
    assert recording.truncated


def test_a_dump_that_finds_the_disk_full_leaves_no_file_and_costs_no_older_one(run, tmp_path, monkeypatch):
    def create_on_full_disk(folder, prefix):
        disk = Disk(path := folder / f"{prefix}-20300101-000000.mcap", room=0)
        disk.answers.set()
        return path, io.BufferedWriter(disk)

    (older := tmp_path / "flight-robot-20200101-000000.mcap").write_text("a good one")
    monkeypatch.setattr("cmvr_es.recording.recorder.flight.create", create_on_full_disk)
    news = []
    flight = FlightRecorder(run[0], tmp_path, 1, lambda *told: news.append(told))
    flight.keep(run[1][0])
    flight.save("a fault")
    flight.wait()
    assert news == [("unsaved", "No space left on device")]
    assert list(tmp_path.iterdir()) == [older]


def test_closing_waits_for_as_long_as_the_file_grows(run, tmp_path, monkeypatch):
    turns, taken, failures = threading.Semaphore(0), threading.Semaphore(0), []

    def write_when_let(writer, entries):
        taken.release()
        assert turns.acquire(timeout=60)

    monkeypatch.setattr("cmvr_es.recording.writer.RecordingWriter.write", write_when_let)
    sink = Sink((tmp_path / "x.mcap").open("xb"), run[0], failures.append, lambda: 0.0)
    batches, join = run[1][:4], sink._thread.join
    for batch in batches:
        sink.put(batch)
    assert taken.acquire(timeout=60)

    def time_out_after_one_batch(timeout):
        turns.release()
        batches.pop()
        taken.acquire(timeout=60) if batches else join()

    monkeypatch.setattr(sink._thread, "join", time_out_after_one_batch)
    sink.close(whole=True)
    assert failures == []
    recording = Recording(tmp_path / "x.mcap")
    assert (list(recording.records()), recording.truncated) == ([], False)


def test_a_hung_disk_ends_the_recording_and_holds_up_nothing(run, tmp_path):
    disk, failures, now = Disk(tmp_path / "x.mcap"), [], [0.0]
    sink = Sink(io.BufferedWriter(disk), run[0], failures.append, lambda: now[0])
    assert disk.asked.wait(60)
    for now[0] in (1.0, LONGEST_BACKLOG):
        sink.put(run[1][0])
    assert not failures
    for now[0] in (LONGEST_BACKLOG + 1.0, 100.0):
        sink.put(run[1][0])
    sink.close(whole=True)
    (failure,) = failures
    assert "too slow" in failure
    disk.answers.set()
    sink._thread.join(60)  # Or it would write through the next test's patches.


def test_a_recording_that_falls_behind_ends_with_all_that_was_waiting(run, tmp_path, monkeypatch):
    turns, taken, failures, now = threading.Semaphore(0), threading.Semaphore(0), [], [0.0]
    write = RecordingWriter.write

    def write_when_let(writer, entries):
        taken.release()
        assert turns.acquire(timeout=60)
        write(writer, entries)

    monkeypatch.setattr(RecordingWriter, "write", write_when_let)
    sink = Sink((tmp_path / "x.mcap").open("xb"), run[0], failures.append, lambda: now[0])
    for batch in run[1][:5]:
        sink.put(batch)
    assert taken.acquire(timeout=60)
    now[0] = LONGEST_BACKLOG - 1.0  # The first batch was slow, but the disk has not hung.
    turns.release()
    assert taken.acquire(timeout=60)
    now[0] = LONGEST_BACKLOG + 1.0
    for batch in run[1][5:]:
        sink.put(batch)
    join = sink._thread.join
    monkeypatch.setattr(sink._thread, "join", lambda timeout: (turns.release(len(run[1])), join(60)))
    sink.close(whole=True)
    recording = Recording(tmp_path / "x.mcap")
    assert len(tick_times(recording)) == sum(len(batch.ticks) for batch in run[1][:5])
    assert recording.truncated
    assert len(failures) == 1


def test_a_recorder_that_is_slow_to_load_is_not_taken_for_a_hung_disk(run, tmp_path, monkeypatch):
    closing, validate, failures, now = threading.Event(), Header.model_validate, [], [0.0]
    monkeypatch.setattr(Header, "model_validate", lambda header: closing.wait(60) and validate(header))
    sink = Sink((tmp_path / "x.mcap").open("xb"), run[0], failures.append, lambda: now[0])
    for now[0], batch in zip((0.0, LONGEST_BACKLOG + 1.0), run[1], strict=False):
        sink.put(batch)
    wait, join = sink._loaded.wait, sink._thread.join
    monkeypatch.setattr(sink._loaded, "wait", lambda: (closing.set(), wait(60)))
    monkeypatch.setattr(sink._thread, "join", lambda timeout: join(60))
    sink.close(whole=True)
    assert len(tick_times(Recording(tmp_path / "x.mcap"))) == len(run[1][0].ticks)
    assert len(failures) == 1


def test_after_falling_behind_the_recording_goes_on_in_a_new_file(run, tmp_path):
    (setup, play), news = set_up(run, tmp_path), []
    keeper = Keeper(setup, lambda *told: news.append(told))
    for number, batch in enumerate(run[1][:6]):
        if number == 1:
            keeper._sink._fail("writing is too far behind")
            keeper._sink.close(whole=False)
        if number == 4:
            keeper.resume(tmp_path / "run.mcap")
        keeper.collector.hear(play(batch))
        keeper.collect()
    keeper.finish(Goodbye())
    assert [kind for kind, _ in news] == ["ended", "opened"]
    (episode,) = read_episodes(news[1][1])
    assert (len(episode), episode.gaps, episode.cut_off) == (
        len(run[1][4].ticks) + len(run[1][5].ticks),
        (),
        False,
    )
