"""`cmvr-es emulate` for EtherCAT, as a command."""

import signal
import subprocess

import pytest

from tests.ethercat.emulators import EXAMPLE, FAR, NEAR

pytestmark = pytest.mark.slow


def test_it_serves_only_on_the_far_end_of_a_veth_pair(lab):
    subprocess.run(["ip", "link", "add", "spare0", "type", "veth", "peer", "name", "spare1"], check=True)
    refusals = {
        NEAR: (2, "name the far end"),
        "lo": (2, "is not a veth"),
        "absent": (1, "ip link add ecat0 up type veth peer name absent"),
        "spare1": (1, "ip link set spare1 up"),
    }
    runs = [lab.run("emulate", f"--settings={EXAMPLE}", f"--interface={name}") for name in refusals]
    for run, (status, advice) in zip(runs, refusals.values(), strict=True):
        assert run.wait() == status
        assert advice in run.log
        assert "Traceback" not in run.log


def test_it_outlasts_its_link_and_ends_cleanly(drives):
    for state in ("down", "up"):
        subprocess.run(["ip", "link", "set", FAR, state], check=True)
        assert all(drives.truth()["brake"])
    drives.signal(signal.SIGINT)
    assert drives.wait() == 0
    assert not drives.control.exists()
    assert "Traceback" not in drives.log
