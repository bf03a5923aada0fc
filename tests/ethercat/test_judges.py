"""Two programs that we did not write judge the emulator: another master, and Wireshark's decoder."""

import json
import shutil
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.ethercat.emulators import NEAR, refuse
from tests.processes import PATIENCE

pytestmark = pytest.mark.slow
ABOUT_SOEMS_OWN_ADDRESS = "Source MAC must not be a group address"
SERIALS = list(range(1001, 1008))


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_kickcats_master_takes_the_chain_to_op(drives):
    if not find_spec("kickcat"):
        refuse("needs kickcat: run .ci/ethercat")
    found = json.loads(output_of(sys.executable, Path(__file__).with_name("kickcat_master.py"), NEAR)[-1])
    truth = drives.truth()
    assert (found["states"], found["serials"]) == (["OPERATIONAL"] * 7, SERIALS)
    statuses, positions, modes = zip(*found["inputs"], strict=True)
    assert ({status & 0x6F for status in statuses}, set(modes)) == ({0x21}, {8})
    assert positions == pytest.approx(truth["counts"], abs=2000)
    assert not any(truth["enabled"])


@contextmanager
def captured(path):
    """Writes what passes in both directions as a pcap file."""
    end = bytes(60)

    def copy():
        with path.open("wb") as file:
            file.write(struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1))
            while (frame := tap.recv(2048)) != end:
                file.write(struct.pack("<8xII", len(frame), len(frame)) + frame)

    with packet_socket() as tap, packet_socket() as ender, ThreadPoolExecutor() as pool:
        copying = pool.submit(copy)
        try:
            yield
        finally:
            ender.send(end)
        copying.result()


def packet_socket():
    every_protocol = 3
    wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**24)
    wire.settimeout(PATIENCE)
    wire.bind((NEAR, every_protocol))
    return wire


def test_tshark_decodes_a_session_with_nothing_malformed(drives, tmp_path):
    if not shutil.which("tshark"):
        refuse("needs tshark: run .ci/ethercat")
    import pysoem

    from cmvr_es.tools.bench.ethercat.bare import operational_master

    capture, emergencies = tmp_path / "session.pcap", []
    with captured(capture), closing(operational_master(NEAR)) as master:
        slave = master.slaves[2]
        slave.add_emergency_callback(lambda emergency: emergencies.append(emergency.error_code))
        drives.order("emergency", drive=3, code=0x2310)
        assert slave.sdo_read(0x1008, 0) == b"Emulated CiA 402 drive"
        assert slave.sdo_read(0x1018, 4) == struct.pack("<I", 1003)
        with pytest.raises(pysoem.SdoError):
            slave.sdo_read(0x2345, 0)
    assert emergencies == [0x2310]

    fields = ["_ws.malformed", "_ws.expert.message", "ecat.cmd", "ecat.reg.alstatus.status"]
    fields += [f"ecat_mailbox.coe.{name}" for name in ("type", "sdoidx", "sdodata", "abortcode")]
    rows = output_of(
        "tshark",
        "-n",
        "-r",
        capture,
        "-Y",
        "ecatf",
        "-T",
        "fields",
        "-Eaggregator=|",
        *(f"-e{each}" for each in fields),
    )
    columns = zip(*(row.split("\t") for row in rows), strict=True)
    malformed, remarks, *numbers = (
        {value for cell in each for value in cell.split("|") if value} for each in columns
    )
    assert not malformed
    assert not [remark for remark in remarks if not remark.startswith(ABOUT_SOEMS_OWN_ADDRESS)]
    commands, states, services, indices, data, aborts = (
        {int(value, 0) for value in each} for each in numbers
    )
    assert commands >= {1, 2, 4, 5, 7, 8, 12, 14}
    assert states >= {2, 4, 8}
    assert services >= {1, 2, 3}
    assert indices >= {0x1008, 0x1018, 0x1600, 0x1A00, 0x1C12, 0x1C13}
    assert 1003 in data
    assert aborts == {0x06020000}
