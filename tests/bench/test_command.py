"""That the benchmark runs and reports. How fast anything is, is not asserted."""

import json
from functools import partial

import pytest
from rich.console import Console

from cmvr_es.bench.figures import targets
from cmvr_es.cli import bench

KEYS = ["tick_vs_io", "link_vs_grpcio", "latency_p50_ms", "latency_p99_ms", "rss_mb", "vet_ms"]


def test_every_figure_is_measured_and_shown(monkeypatch, capsys):
    for name in ("measure_tick", "measure_link", "measure_vetting"):
        monkeypatch.setattr(bench, name, partial(getattr(bench, name), 1))
    bench.bench(seconds=1.0, as_json=True)
    result = json.loads(capsys.readouterr().out)
    assert all(result[key] > 0.0 for key in KEYS)
    assert all(0.0 <= result[key] <= 100.0 for key in ("late_pct", "floor_late_pct"))
    assert sum(each["count"] for each in result["latency_histogram"]) > 0

    bench.show(result | {"rss_mb": 250.0}, Console(width=80))
    rows = capsys.readouterr().out.splitlines()
    assert any("rss_mb" in row and "MISSED" in row for row in rows)
    assert result["machine"]["processor"] in rows[0]


@pytest.mark.parametrize(("arms", "missed"), [("right", ["late_pct - floor_late_pct"]), ("both", [])])
def test_lateness_is_judged_above_the_floor_and_by_the_number_of_arms(arms, missed):
    result = dict.fromkeys([*KEYS, "longest_gap_ms"], 1.0) | {"late_pct": 2.5, "floor_late_pct": 2.0}
    assert [target.name for target in targets(result | {"arms": arms}) if not target.met] == missed
