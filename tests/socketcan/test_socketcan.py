import os
import re
import subprocess

import pytest

from tests.socketcan import kernels, scenarios


@pytest.mark.slow
def test_the_driver_passes_every_scenario_on_real_socketcan(tmp_path):
    """One test, so that parallel workers cannot boot a guest each."""
    if kernels.host_has_vcan():
        command = kernels.host_command(scenarios.__name__)
    elif kernels.guest_is_ready():
        command = kernels.guest_command(scenarios.__name__, tmp_path)
    else:
        give_up = pytest.fail if os.environ.get("CMVR_REQUIRE_SOCKETCAN") else pytest.skip
        give_up("no vcan: run `sudo modprobe vcan`, or .ci/prepare-guest for a kernel under QEMU")

    done = subprocess.run(
        command,
        cwd=kernels.CHECKOUT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=600,
    )

    print(done.stdout, done.stderr)
    assert re.findall(r"PASSED (\w+)", done.stdout) == [scenario.__name__ for scenario in scenarios.SCENARIOS]
