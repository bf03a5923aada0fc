"""The file as stock tools see it, and as our reader sees one that is cut short, damaged or foreign."""

import json
import os
import random
from collections import Counter

import pytest
import trio
from mcap.reader import make_reader
from mcap.writer import Writer
from mcap_protobuf.decoder import DecoderFactory

from cmvr_es.base.errors import InputError
from cmvr_es.recording.entries import Logged
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.recorder import tap
from cmvr_es.recording.schema import Topic
from tests.planners import RAISED, bare_planner
from tests.recordings import recorded_world

FULL_RATE = {"loop.rate_hz": 800, "link.command_rate_hz": 400, "link.state_rate_hz": 400}


async def test_stock_mcap_decodes_every_channel(autojump_clock, tmp_path, monkeypatch):
    monkeypatch.setattr(tap, "BUFFERED_TICKS", 100)
    async with recorded_world(tmp_path) as world, bare_planner(world) as planner:
        tape = world.tapes["robot"]
        await tape.command("episode-start", task="raise the arm")
        tape.tap.add(Logged(trio.current_time(), "INFO", "hello"))
        await planner.go(RAISED)
        tape.paused = True
        await trio.sleep(1.0)
    with tape.path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        last = {channel.topic: decoded for _, channel, _, decoded in reader.iter_decoded_messages()}
        header = {key: json.loads(value) for key, value in next(reader.iter_metadata()).metadata.items()}
    assert last.keys() == set(Topic) - {Topic.CAMERA_GAP, Topic.SCENE} | {"/tf", "/joints"}
    assert last["/tick"].inputs.arms[0].q == pytest.approx(RAISED, abs=0.05)
    assert last["/link/robot"].session
    assert last["/episode"].task == "raise the arm"
    assert last["/gate"].gate.verdict == "pass"
    assert last["/gap"].ticks > 100
    assert header["format_version"] == 1
    assert header["settings"]["servo"]["rate_hz"] == 200
    assert header["arms"][0]["calibration_hash"] == world.robot.edge.robot.arms[0].calibration_hash


@pytest.mark.slow
async def test_one_arm_takes_under_30_mb_a_minute(autojump_clock, tmp_path):
    async with recorded_world(tmp_path, {"servo.rate_hz": 800}, FULL_RATE) as world:
        assert await world.engage() is None
        await trio.sleep(0.4)
        before = {tape: tape.path.stat().st_size for tape in world.tapes.values()}
        await trio.sleep(1.2)
        for tape, size in before.items():
            assert 5e6 < (tape.path.stat().st_size - size) / 1.2 * 60 < 30e6


async def test_a_cut_or_damaged_file_gives_up_what_came_before(autojump_clock, tmp_path):
    async with recorded_world(tmp_path):
        await trio.sleep(2.0)
    whole, path, rng, counts = (
        (tmp_path / "ume.mcap").read_bytes(),
        tmp_path / "cut.mcap",
        random.Random(0),
        [],
    )
    for end in range(len(whole) // 4, whole.index(b"cmvr-es.end"), len(whole) // 23):
        for tail in (b"", bytes(4096), rng.randbytes(4096)):
            path.write_bytes(whole[:end] + tail)
            recording = Recording(path)
            indices = [tick.index for _, _, tick in recording.records([Topic.TICK])]
            assert indices == list(range(len(indices)))
            assert recording.truncated
            counts.append(len(indices))
    assert counts[-1] >= 300
    recording = Recording(tmp_path / "ume.mcap")
    assert Counter(topic for topic, _, _ in recording.records())[Topic.TICK] >= 400
    assert not recording.truncated


def other_mcap(path, name, **metadata):
    writer = Writer(str(path))
    writer.start()
    writer.add_metadata(name, metadata)
    writer.finish()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "Is a directory"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("time,right_j1\n0,0\n"), "not an MCAP file"),
        (lambda path: other_mcap(path, "rosbag2"), "not as an edge wrote it"),
        (lambda path: other_mcap(path, "cmvr-es", format_version="2"), "newer cmvr-es.*Upgrade"),
        (lambda path: other_mcap(path, "cmvr-es", format_version="1"), "header is damaged"),
    ],
)
def test_what_is_not_a_recording_is_named(tmp_path, make, message):
    make(path := tmp_path / "x.mcap")
    with pytest.raises(InputError, match=message):
        Recording(path)


def test_a_pipe_is_refused_and_not_taken_for_a_truncated_file(tmp_path):
    os.mkfifo(path := tmp_path / "x.mcap")
    with path.open("r+b", buffering=0) as writer:
        writer.write(bytes(64))
        with pytest.raises(InputError, match="is a pipe"):
            Recording(path)
