import math
import select
from contextlib import closing

import numpy as np
import pytest

from cmvr_es.base.settings.ume import ImuSettings
from cmvr_es.devices.imu import ImuDecoder, open_serial
from tests.imus import MOUNT, Wire, leaning, packet, quaternion_packet, rotation

USUAL = ImuSettings(port="any").mount_rpy
DOWN = (0.0, 0.0, -9.81)


def decoded(data, mount=USUAL):
    return list(ImuDecoder(mount).take(data))


def about(axis, angle):
    return rotation(math.cos(angle / 2.0), *(math.sin(angle / 2.0) * np.eye(3)[axis]))


@pytest.mark.parametrize(
    ("rpy", "mount"), [(USUAL, MOUNT), ((0.3, -0.7, 1.9), about(2, 1.9) @ about(1, -0.7) @ about(0, 0.3))]
)
def test_gravity_is_the_originals_for_any_attitude(rpy, mount):
    for turn in np.random.default_rng(0).normal(size=(50, 4)):
        unit = turn / np.linalg.norm(turn)
        (gravity,) = decoded(quaternion_packet(*unit), rpy)
        assert gravity == pytest.approx(mount @ rotation(*unit).T @ DOWN, abs=1e-5)


def test_it_may_begin_anywhere_in_a_frame_and_take_a_byte_at_a_time():
    frame, others = leaning(0.0), packet(0x04, bytes(18)) + packet(0x26, bytes(12))
    for cut in range(1, len(frame)):
        decoder = ImuDecoder(USUAL)
        found = [g for byte in frame[cut:] + others + frame * 2 for g in decoder.take(bytes([byte]))]
        assert found == [pytest.approx(DOWN, abs=1e-5)] * 2


def test_any_flipped_bit_is_reported_and_never_believed():
    frame = leaning(0.0)
    for bit in range(8 * len(frame)):
        spoilt = (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))
        good, *rest = decoded(frame + spoilt + frame * 2)
        assert rest == [None, good, good]


@pytest.mark.parametrize(
    "frame",
    [*(quaternion_packet(w, 0, 0, 0) for w in (0.0, 1.5, math.nan, math.inf)), packet(0x16, bytes(12))],
)
def test_a_whole_frame_that_is_no_rotation_is_corrupt(frame):
    assert decoded(frame) == [None]


def test_a_backlog_does_not_pass_for_fresh(tmp_path):
    with closing(Wire(tmp_path / "imu")) as wire, closing(open_serial(str(wire.path))) as port:
        decoder, found = ImuDecoder(USUAL), []
        for data in (leaning(0.5) * 90, leaning(0.0)):
            wire.send(data)
            for _ in range(1000):  # The kernel passes bytes on in its own time.
                if port.in_waiting < len(data):
                    select.select([], [], [], 0.002)
            found += decoder.read(port)
    assert found == [pytest.approx(DOWN, abs=1e-5)]
