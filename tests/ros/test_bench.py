import json

import pytest


@pytest.mark.slow
def test_the_benchmark_times_the_real_bridge_and_an_echo(lab):
    bench = lab.run("bench", "--ros", "--seconds=1", "--json")
    assert bench.wait() == 0, bench.log
    result = json.loads(bench.log)
    assert result["proposals"] == 100
    spread = result["percentiles_ms"]
    assert all(each["p50"] > 0.0 for each in spread.values())
    assert result["bridge_vs_echo_p50"] == pytest.approx(
        spread["added by the bridge"]["p50"] / spread["bare rclpy echo"]["p50"]
    )
