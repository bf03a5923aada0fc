import json
import subprocess

import pytest


@pytest.mark.slow
def test_the_benchmark_times_both_masters_and_the_floor(lab):
    bench = lab.run("bench", "--ethercat", "--seconds=1", "--json", stdout=subprocess.PIPE)
    output, _ = bench.popen.communicate(timeout=120)
    assert bench.wait() == 0, bench.log
    result = json.loads(output)
    for master in ("", "bare_"):
        assert 0 < result[f"{master}cycle_hz"] <= 1002
        assert 0 <= result[f"{master}floor_late_pct"] <= 100
        # However busy the computer is, a frame that was never sent counts as late.
        assert result[f"{master}late_pct"] >= 100 - result[f"{master}cycle_hz"] / 7.5
