"""The emulated slaves' side of EtherCAT. Numbers are spelled out here, as the standards give them."""

import struct

import pytest

from tests.sim.ethercat.master import (
    APRD,
    BRD,
    BWR,
    DRIVES,
    ERROR,
    FRMW,
    INIT,
    LRD,
    LWR,
    OP,
    PRE_OP,
    SAFE_OP,
    Master,
    frame_of,
)


@pytest.fixture
def master():
    return Master()


def eeprom(master, drive, word):
    master.write(drive, 0x0502, "HI", 0x0100, word)
    return master.read(drive, 0x0508, "I")[0]


def test_a_broadcast_counts_every_slave_and_combines_their_bits(master):
    assert master.send(BRD, 0, 0x0010, bytes(2)) == (b"\7\0", 7)
    assert master.send(APRD, -2 & 0xFFFF, 0x0010, bytes(2)) == (b"\3\0", 1)
    assert master.send(APRD, -7 & 0xFFFF, 0x0010, bytes(2)) == (b"\0\0", 0)


def test_the_eeprom_has_the_settings_identity():
    master = Master(**{"right.ethercat.aliases": [11, 12, 13, 14, 15, 16, 17]})
    assert [eeprom(master, 3, word) for word in (4, 8, 10, 14)] == [13, 0xC0FFEE, 0x402, 1003]
    assert master.read(3, 0x0012, "H") == (13,)


def test_a_status_register_cannot_be_written(master):
    master.write(1, 0x0130, "H", OP)
    assert master.state(1) == (INIT, 0)


def test_a_frame_that_is_cut_short_does_not_come_back_and_changes_nothing(master):
    whole = frame_of(BWR, 0, 0x0010, b"\x55\x55")
    assert not any(master.arm.chain.carry(master.now, whole[:length]) for length in range(len(whole)))
    assert master.read(1, 0x0010, "H") == (1,)


@pytest.mark.parametrize(
    ("wanted", "code"), [(PRE_OP, 0x16), (SAFE_OP, 0x11), (OP, 0x11), (3, 0x13), (5, 0x12)]
)
def test_a_bare_slave_refuses_to_leave_init_and_says_why(master, wanted, code):
    master.request(wanted)
    assert master.state(1) == (INIT | ERROR, code)


@pytest.mark.parametrize(
    ("mistake", "code"),
    [((0x0812, "H", 3), 0x1D), ((0x081A, "H", 3), 0x1E), ((0x0981, "B", 3), 0x35)],
    ids=["outputs", "inputs", "no SYNC0 cycle"],
)
def test_safe_op_needs_a_configuration_that_fits(master, mistake, code):
    master.to_pre_op().configure().write(2, *mistake)
    master.request(SAFE_OP)
    assert [master.state(1), master.state(2)] == [(SAFE_OP, 0), (PRE_OP | ERROR, code)]


def test_op_waits_for_outputs_and_enables_no_drive(master):
    master.to_pre_op().configure().request(SAFE_OP)
    master.request(OP)
    assert master.state(1) == (SAFE_OP, 0)
    assert master.cycle(5, control=15, mode=8) == 21
    assert master.state(1) == (OP, 0)
    assert not any(master.truth("enabled"))


def test_separate_reads_and_writes_count_one_each(master):
    master.to_op()
    assert [master.send(command, 0, 0, bytes(200))[1] for command in (LRD, LWR)] == [7, 7]


def test_the_watchdog_keeps_the_masters_time_and_its_error_must_be_acknowledged(master):
    master.to_op().write(1, 0x0420, "H", 300)
    master.enable().wait(25)
    assert master.state(1) == (OP, 0)
    master.wait(10)
    assert [master.state(1), master.state(2)] == [(SAFE_OP | ERROR, 0x1B), (OP, 0)]
    assert master.truth("brake") == [True] + [False] * 6
    master.request(OP)
    assert master.cycle(3) == 19
    assert master.inputs[1]["error"] == 0x7500
    master.request(OP | ERROR)
    assert master.cycle(3) == 21
    assert master.state(1) == (OP, 0)
    assert not master.truth("enabled")[0]


def test_a_drive_tells_its_scaling(master):
    master.to_pre_op()
    keys = [(0x608F, 1), (0x608F, 2), (0x6091, 1), (0x6091, 2), (0x6076, 0), (0x1018, 4)]
    assert [master.upload(5, *key) for key in keys] == [131072, 1, 50, 1, 320, 1005]


@pytest.mark.parametrize(
    ("download", "abort"),
    [
        ((0x2345, 0, "B", 0), 0x06020000),
        ((0x6040, 1, "H", 0), 0x06090011),
        ((0x6041, 0, "H", 0), 0x06010002),
        ((0x6040, 0, "I", 0), 0x06070010),
        ((0x6060, 0, "b", 3), 0x06090030),
        ((0x1600, 1, "I", 0x60400010), 0x06010003),
        ((0x1601, 1, "I", 0x60410010), 0x06040041),
        ((0x1601, 1, "I", 0x60400020), 0x06040041),
        ((0x1601, 0, "B", 200), 0x06090030),
    ],
)
def test_a_wrong_download_is_aborted(master, download, abort):
    assert master.to_pre_op().download(1, *download) == abort


def test_the_mapping_is_fixed_while_process_data_flow(master):
    assert master.to_op().download(1, 0x1C12, 0, "B", 0) == 0x08000022


def test_the_mailbox_ignores_a_frame_sent_twice_and_repeats_a_lost_reply(master):
    request = struct.pack("<HBHB4x", 0x2000, 0x40, 0x1018, 4)
    master.to_pre_op()
    for _ in range(2):
        master.post(1, request, kind=0x13)
    reply = master.collect(1)
    assert reply == struct.pack("<HBHBI", 0x3000, 0x43, 0x1018, 4, 1001)
    assert master.collect(1) is None
    master.write(1, 0x080E, "B", 3)
    assert master.read(1, 0x080F, "B") == (2,)
    assert master.collect(1) == reply


def test_clocks_agree_once_the_master_has_set_them_and_drift_apart_if_it_stops(master):
    master.send(BWR, 0, 0x0900, bytes(4))
    latched = [master.read(drive, 0x0900, "II16xQ") for drive in DRIVES]
    round_trips = [(back - out) % 2**32 for out, back, _ in latched]
    for drive, (_, _, local), round_trip in zip(DRIVES, latched, round_trips, strict=True):
        delay = (round_trips[0] - round_trip) // 2
        master.write(drive, 0x0920, "qI", delay - local, delay)

    def worst_difference():
        assert master.send(FRMW, 1, 0x0910, bytes(8))[1] == 7
        return max(master.read(drive, 0x092C, "I")[0] & 0x7FFFFFFF for drive in DRIVES[1:])

    for _ in range(10):
        master.send(FRMW, 1, 0x0910, bytes(8))
    assert worst_difference() < 100
    master.wait(200)
    assert worst_difference() > 5000


def test_frames_are_lost_or_miscounted_to_order(master):
    master.to_op().order("lose-frames", count=2)
    assert [master.cycle() for _ in range(3)] == [None, None, 21]
    master.order("wrong-counter")
    assert [master.cycle() for _ in range(2)] == [20, 21]


def test_behind_a_pulled_cable_the_watchdogs_close_the_brakes(master):
    master.to_op().enable().order("pull-cable", after=4)
    assert master.cycle(120) == 12
    assert [master.read(drive, 0x0110, "H")[0] & 0x0800 for drive in (3, 4)] == [0x0800, 0]
    assert master.truth("brake") == [False] * 4 + [True] * 3
    master.order("mend")
    assert master.state(5) == (SAFE_OP | ERROR, 0x1B)


def test_swapped_drives_answer_in_each_others_places(master):
    master.order("swap", drive=2, other=5)
    assert [master.send(APRD, -place & 0xFFFF, 0x0010, bytes(1))[0][0] for place in range(7)] == [
        1,
        5,
        3,
        4,
        2,
        6,
        7,
    ]


@pytest.mark.parametrize(
    ("command", "keys", "advice"),
    [
        ("explode", {}, "Use truth, lose-frames"),
        ("leave-op", {}, "It takes drive, code"),
        ("mend", {"arm": 1}, "It takes no keys"),
        ("emergency", {"drive": 8}, "from 1 to 7"),
        ("lose-frames", {"count": "3"}, "whole number"),
    ],
)
def test_a_wrong_order_is_refused_with_the_fix(master, command, keys, advice):
    answer = master.order(command, **keys)
    assert not answer["ok"]
    assert advice in answer["error"]
