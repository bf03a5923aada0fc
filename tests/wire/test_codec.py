"""The general codec and the fixed-layout one, against each other and against Google's protobuf."""

import math
import random

import pytest
from betterproto2 import encode_varint
from google.protobuf.message import DecodeError

from cmvr_es.base import messages as m
from cmvr_es.base.errors import ProtocolError
from cmvr_es.base.proposals import PASSED, Answer, ControlFrame
from cmvr_es.wire import codec
from cmvr_es.wire.cyclic import ClientCodec, RobotCodec
from cmvr_es.wire.screen import MAX_VALUES
from cmvr_es.wire.values import MAX_TEXT, microseconds
from tests.wire.samples import CLIENT_BODIES, ROBOT_BODIES, UNKNOWN_FIELDS, frames, is_a

every_body = pytest.mark.parametrize("body_type", CLIENT_BODIES + ROBOT_BODIES)
cyclic_bodies = pytest.mark.parametrize("body_type", [m.Command, m.State])


class Direction:
    """Every way to encode and decode the frames that carry one type of body."""

    def __init__(self, body_type):
        if body_type in CLIENT_BODIES:
            self.frame_type, sender, receiver = m.ClientFrame, ClientCodec(), RobotCodec()
            self.encode, self.decode = codec.encode_client_frame, codec.decode_client_frame
        else:
            self.frame_type, sender, receiver = m.RobotFrame, RobotCodec(), ClientCodec()
            self.encode, self.decode = codec.encode_robot_frame, codec.decode_robot_frame
        self.fast_encode, self.fast_decode = sender.encode, receiver.decode


def outcome(decode, data):
    try:
        return decode(data)
    except ProtocolError:
        return None


def damaged(rng, data):
    changed = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        changed[rng.randrange(min(len(data), rng.choice([70, len(data)])))] = rng.randrange(256)
    return bytes(changed)


@every_body
def test_every_message_survives_every_pairing_of_encoder_and_decoder(body_type):
    way = Direction(body_type)
    for frame in frames(body_type):
        for data in (way.encode(frame), way.fast_encode(frame)):
            for decoded in (way.decode(data), way.fast_decode(data)):
                assert decoded == frame
                assert type(decoded.body) is body_type
                assert is_a(decoded, way.frame_type)


@every_body
def test_google_reads_what_we_write_and_we_read_what_google_writes(google, body_type):
    way = Direction(body_type)
    parse = getattr(google, way.frame_type.__name__).FromString
    for frame in frames(body_type):
        theirs = parse(way.fast_encode(frame))
        assert theirs == parse(way.encode(frame))
        assert (theirs.session, theirs.sequence, theirs.echo) == frame[:3]
        assert theirs.WhichOneof("body") == (
            "control" if body_type is ControlFrame else body_type.__name__.lower()
        )
        theirs.DiscardUnknownFields()
        data = theirs.SerializeToString()
        assert way.decode(data) == way.fast_decode(data) == frame


def test_each_cyclic_value_is_in_the_field_and_the_unit_that_the_proto_names(google):
    command = m.ClientFrame("0123abcd", 1, 2, m.Command(0.03, (1.0,), (2.0,)))
    theirs = google.ClientFrame.FromString(ClientCodec().encode(command))
    assert theirs.command == google.Command(valid_for_us=30_000, position=[1], velocity=[2])
    vectors = [(1.0,), (2.0,), (3.0,), (4.0,), (5.0,)]
    state = m.State(9.5, 0.002, m.RobotMode.FOLLOWING, 7, *vectors, m.EffortSource.MOTOR_CURRENT, True, True)
    theirs = google.RobotFrame.FromString(RobotCodec().encode(m.RobotFrame("0123abcd", 1, 2, state)))
    assert theirs.state == google.State(
        **{"position": [1], "velocity": [2], "reference": [3], "torque": [4], "effort": [5]},
        robot_time_us=9_500_000,
        age_us=2000,
        mode="ROBOT_MODE_FOLLOWING",
        engagement=7,
        effort_source="EFFORT_SOURCE_MOTOR_CURRENT",
        effort_valid=True,
        held_back=True,
    )


@cyclic_bodies
def test_once_its_shape_is_known_a_cyclic_message_needs_no_general_codec(body_type, monkeypatch):
    for frame in frames(body_type):
        way = Direction(body_type)
        way.fast_decode(way.encode(frame))
        with monkeypatch.context() as patch:
            patch.delattr(codec, "pb")
            assert way.fast_decode(way.fast_encode(frame)) == frame


def ascii_statuses():
    for frame in frames(m.Status, 60):
        findings = [f._replace(detail="slowed", joint="j2") for f in frame.body.answer.findings]
        answer = Answer(frame.body.answer.sequence, PASSED, len(findings) or None, tuple(findings))
        yield frame._replace(body=frame.body._replace(answer=answer, reason="following"))


def test_a_planners_chunks_and_repeated_answers_need_no_general_codec(monkeypatch):
    chunks = [frame._replace(body=frame.body._replace(world=None)) for frame in frames(ControlFrame)]
    for chunk, status in zip(chunks, ascii_statuses(), strict=False):
        client = ClientCodec()
        client.decode(RobotCodec().encode(status))
        with monkeypatch.context() as patch:
            patch.delattr(codec, "pb")
            assert client.decode(RobotCodec().encode(status)) == status
            sent = client.encode(chunk)
        assert codec.decode_client_frame(sent) == chunk


def test_any_one_byte_of_a_status_means_the_same_on_both_paths():
    frame = next(f for f in ascii_statuses() if f.body.answer.findings and len(f.body.state.q) == 1)
    good, client = RobotCodec().encode(frame), ClientCodec()
    for at in range(len(good)):
        for byte in (0x00, 0x1B, 0x63, 0xC3):
            client.decode(good)
            data = good[:at] + bytes([byte]) + good[at + 1 :]
            assert repr(outcome(client.decode, data)) == repr(outcome(codec.decode_robot_frame, data))


@cyclic_bodies
@pytest.mark.parametrize("session", ["", "short", "longer than eight", "éééé", "éééééééé"])
def test_a_session_id_of_another_shape_still_arrives(body_type, session):
    way, frame = Direction(body_type), next(frames(body_type))
    way.fast_decode(way.fast_encode(frame))
    frame = frame._replace(session=session)
    assert way.fast_decode(way.fast_encode(frame)) == frame


@every_body
def test_damaged_bytes_give_the_same_well_typed_frame_on_both_paths_or_a_protocol_error(google, body_type):
    way, rng, accepted = Direction(body_type), random.Random(1), []
    parse = getattr(google, way.frame_type.__name__).FromString
    for frame in frames(body_type, 10):
        good = way.fast_encode(frame)
        for _ in range(30):
            way.fast_decode(good)
            decoded = outcome(way.fast_decode, data := damaged(rng, good))
            assert repr(decoded) == repr(outcome(way.decode, data))  # NaN does not equal itself.
            accepted.append(decoded is not None)
            if decoded:
                assert is_a(decoded, way.frame_type)
                assert parse(data).session == decoded.session
    assert set(accepted) == {True, False}


@every_body
def test_a_truncated_message_is_refused_exactly_when_google_refuses_it(google, body_type):
    way = Direction(body_type)
    for frame in frames(body_type, 3):
        data = way.fast_encode(frame)
        for size in range(len(data)):
            if decoded := outcome(way.fast_decode, data[:size]):
                assert decoded.body is None
                getattr(google, way.frame_type.__name__).FromString(data[:size])
            else:
                with pytest.raises(DecodeError):
                    getattr(google, way.frame_type.__name__).FromString(data[:size])


@cyclic_bodies
def test_random_bytes_give_a_well_typed_frame_or_a_protocol_error(body_type):
    way, rng = Direction(body_type), random.Random(2)
    tag_like = [0, 1, 2, *(number << 3 | wire_type for number in range(1, 10) for wire_type in (0, 1, 2, 5))]
    for _ in range(2000):
        size = rng.randrange(12)
        for data in (rng.randbytes(size * 8), bytes(rng.choices(tag_like, k=size))):
            assert is_a(outcome(way.fast_decode, data), way.frame_type | None)


@every_body
def test_unknown_fields_are_ignored_in_the_frame_and_in_its_body(google, body_type):
    way, frame = Direction(body_type), next(frames(body_type))
    theirs = getattr(google, way.frame_type.__name__).FromString(way.encode(frame) + UNKNOWN_FIELDS)
    getattr(theirs, theirs.WhichOneof("body")).MergeFromString(UNKNOWN_FIELDS)
    assert way.fast_decode(theirs.SerializeToString()) == frame


@cyclic_bodies
def test_an_unknown_body_is_none(body_type):
    assert Direction(body_type).fast_decode(UNKNOWN_FIELDS) == ("", 0, 0, None)


@pytest.mark.parametrize("code", [0, 99, 300, -1])
def test_an_unknown_enum_never_means_that_all_is_well(google, code):
    request = google.ClientFrame(open={"client_kind": code}).SerializeToString()
    assert codec.decode_client_frame(request).body.kind is None
    event = google.RobotFrame(event={"kind": code, "reason": "new"}).SerializeToString()
    assert codec.decode_robot_frame(event).body is None
    data = google.RobotFrame(state={"mode": code, "effort_source": code}).SerializeToString()
    state = ClientCodec().decode(data).body
    assert (state.mode, state.effort_source) == (m.RobotMode.FAULT, m.EffortSource.NONE)


def test_an_unknown_enum_in_the_fixed_layout_is_no_better():
    state = m.State(0.0, 0.0, m.RobotMode.FOLLOWING, 0, *[()] * 5, m.EffortSource.TORQUE_SENSOR, False)
    data = RobotCodec().encode(m.RobotFrame("0123abcd", 1, 0, state))
    state = (
        ClientCodec().decode(data.replace(b"\x18\x04", b"\x18\x63").replace(b"\x50\x02", b"\x50\x63")).body
    )
    assert (state.mode, state.effort_source) == (m.RobotMode.FAULT, m.EffortSource.NONE)


def test_a_list_need_not_be_packed():
    two_positions = b"\x11" + bytes(8) + b"\x11" + bytes(8)
    assert RobotCodec().decode(b"\x3a\x12" + two_positions).body == m.Command(0.0, (0.0, 0.0), ())


def test_a_field_of_the_wrong_wire_type_is_refused():
    with pytest.raises(ProtocolError, match=r"ClientFrame\.heartbeat has the wrong wire type"):
        codec.decode_client_frame(b"\x40\x01")


def test_a_second_body_is_refused_so_that_a_command_cannot_hide_a_stop():
    with pytest.raises(ProtocolError, match="two bodies"):
        codec.decode_client_frame(b"\x3a\x00\x4a\x00")


@pytest.mark.parametrize(
    "message",
    [
        lambda count: b"\x78\x00" * count,
        lambda count: b"\x22" + encode_varint(2 * (count - 1)) + b"\x22\x00" * (count - 1),
        lambda count: codec.encode_client_frame(
            m.ClientFrame("", 0, 0, m.Command(0, (0.0,) * (count - 2), ()))
        ),
    ],
    ids=["unknown fields", "nested messages", "list items"],
)
def test_the_number_of_values_at_either_side_of_its_limit(message):
    assert is_a(codec.decode_client_frame(message(MAX_VALUES)), m.ClientFrame)
    with pytest.raises(ProtocolError, match=f"more than {MAX_VALUES} values"):
        codec.decode_client_frame(message(MAX_VALUES + 1))


def test_a_peers_words_are_cut_and_cannot_steer_a_terminal():
    data = codec.encode_client_frame(m.ClientFrame("", 1, 0, m.Estop("\x1b[2J\n\u202e" + "x" * 1000)))
    assert codec.decode_client_frame(data).body.reason == "?[2J??".ljust(MAX_TEXT, "x")


@pytest.mark.parametrize(("seconds", "sent"), [(-1.0, 0), (0.0304, 30_400), (math.inf, 2**32 - 1)])
def test_a_duration_saturates_and_never_wraps(seconds, sent):
    assert microseconds(seconds) == sent
