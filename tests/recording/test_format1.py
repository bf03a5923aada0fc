"""Two real edges wrote these samples. Every later release must read them, so they are never made again."""

from collections import Counter
from pathlib import Path

import pytest
from mcap.reader import make_reader
from mcap_protobuf.decoder import DecoderFactory

from cmvr_es.recording import read_episodes
from cmvr_es.recording.reader import Recording
from cmvr_es.recording.replay import recorded_tick, replay
from cmvr_es.recording.schema import Topic

SAMPLES = Path(__file__).parents[1] / "fixtures" / "format1"
EXPECTED = {"robot": (69, 0.9287022, 1.2208808), "ume": (71, 0.9096284, 1.2208807)}
"""The first episode's length, and the elbow's last position and action."""
pytestmark = pytest.mark.parametrize("path", [SAMPLES / f"{edge}.mcap" for edge in EXPECTED], ids=EXPECTED)


def test_it_opens_whole_and_stock_mcap_finds_the_same_in_it(path):
    recording = Recording(path)
    ours = Counter((topic, message.SerializeToString()) for topic, _, message in recording.records())
    with path.open("rb") as file:
        decoded = make_reader(file, True, [DecoderFactory()]).iter_decoded_messages()
        stock = Counter((channel.topic, message.SerializeToString()) for _, channel, _, message in decoded)
    assert ours == stock
    assert {topic for topic, _ in ours} == set(Topic) - {Topic.GATE, Topic.GAP, Topic.CAMERA_GAP, Topic.SCENE}
    assert (recording.header.format_version, recording.header.edge) == (1, path.stem)
    assert not recording.truncated


def test_its_episodes_are_as_they_were(path):
    kept, discarded = read_episodes(path, discarded=True)
    assert (kept.task, kept.discarded, kept.cut_off, kept.gaps) == ("wave the arm", False, False, ())
    assert (discarded.task, discarded.discarded) == ("a slip", True)
    assert (len(kept), kept.robot.position[-1, 3], kept.action[-1, 3]) == pytest.approx(EXPECTED[path.stem])


def test_its_settings_and_models_still_make_a_tick(path):
    """Its outputs may differ, since the control law may be corrected."""
    recording = Recording(path)
    assert replay(recording, recorded_tick(recording)).ticks == len(list(recording.records([Topic.TICK])))
