"""Files that no edge wrote as they are get a message, and give up what they can."""

import json
from pathlib import Path

import pytest
from mcap.records import Channel, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import IndexType, Writer

from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.recording import read_episodes
from cmvr_es.recording.header import END, HEADER
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.schema import Topic, class_of
from cmvr_es.sim.rigs import rig_for

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "tests/fixtures/format1/robot.mcap"


def rewritten(path, header=None, ticks=lambda ticks: ticks, chunk_size=1 << 16):
    """The sample's header and ticks, changed, with every checksum right."""
    with SAMPLE.open("rb") as file:
        records = list(StreamReader(file).records)
    channel = next(r.id for r in records if isinstance(r, Channel) and r.topic == Topic.TICK)
    writer = Writer(str(path), chunk_size=chunk_size, index_types=IndexType.NONE)
    writer.start()
    writer.add_metadata(HEADER, next(r for r in records if isinstance(r, Metadata)).metadata | (header or {}))
    own = writer.register_channel(Topic.TICK, "protobuf", 0)
    for time, data in ticks(
        [(r.log_time, r.data) for r in records if isinstance(r, Message) and r.channel_id == channel]
    ):
        writer.add_message(own, time, data, time)
    writer.flush()
    writer.add_metadata(END, {})
    writer.finish()
    return path


def timeless(data):
    tick = class_of(Topic.TICK).FromString(data)
    tick.time = float("nan")
    return tick.SerializeToString()


@pytest.mark.parametrize(
    "damage", [lambda data: b"\xff" * 9, lambda data: b"", lambda data: data[:-3], timeless]
)
def test_a_corrupt_message_costs_only_itself(cli, tmp_path, damage):
    path = rewritten(tmp_path / "x.mcap", ticks=lambda t: [*t[:20], (t[20][0], damage(t[20][1])), *t[21:]])
    (episode,) = read_episodes(path)
    assert len(episode) == len(list(Recording(SAMPLE).records([Topic.TICK]))) - 1
    assert [gap.dropped_ticks for gap in episode.gaps] == [1]
    status, out, _ = cli("report", path)
    assert (status, "is damaged" in out) == (0, True)
    assert json.loads(cli("export", path, tmp_path / "x.csv", "--json").out)["truncated"]


def test_a_corrupt_chunk_costs_only_itself(tmp_path):
    path = rewritten(tmp_path / "x.mcap", chunk_size=1 << 13)
    whole, data = [tick.index for *_, tick in Recording(path).records()], bytearray(path.read_bytes())
    data[data.index(b"zstd", len(data) // 2) + 100] ^= 0xFF
    path.write_bytes(data)
    recording = Recording(path)
    left = [tick.index for *_, tick in recording.records()]
    assert len(left) < len(whole)
    assert (left[-1], recording.truncated) == (whole[-1], True)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        *(("rate_hz", rate, "rate_hz") for rate in ("0", "-1", "NaN", "Infinity", "1e-320")),
        ("started_at", "NaN", "started_at"),
        ("arms", "[]", "arms"),
        pytest.param("settings", '{"a":' * 600 + "1" + "}" * 600, "nested too deeply", id="deep"),
        pytest.param("settings", "[" * 100_000, "nested too deeply", id="deeper"),
        pytest.param("settings", " " * (3 << 20), "limit of 2 MiB", id="large"),
    ],
)
def test_a_damaged_header_is_refused_with_the_cause(cli, tmp_path, key, value, cause):
    status, _, err = cli("report", rewritten(tmp_path / "x.mcap", {key: value}))
    assert (status, cause in err) == (2, True), err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "count", "limit"),
    [(9 << 20, 1, "8 MiB a chunk"), (1 << 20, 40, "500 times"), (0, 40_000, "one message")],
)
def test_a_small_file_cannot_unpack_without_end(tmp_path, size, count, limit):
    path = rewritten(
        tmp_path / "x.mcap", ticks=lambda t: [(t[0][0], bytes(size))] * count, chunk_size=1 << 20
    )
    with pytest.raises(InputError, match=f"past the limit of .*{limit}"):
        list(read_episodes(path))


def test_a_model_with_an_unknown_motor_cannot_be_simulated(tmp_path):
    model = (ROOT / "cmvr_es/base/models/openarm_right.toml").read_text()
    (path := tmp_path / "arm.toml").write_text(model.replace("DM4340", "DM9999"))
    with pytest.raises(InputError, match=r"right_j3: unknown motor 'DM9999'.*Use DM4310"):
        rig_for(load_robot_settings(None, {"right.model": str(path)}), "right")
