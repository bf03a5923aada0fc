"""That the benchmark runs and reports. How fast anything is, is not asserted."""

import json
import os
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import trio
from rich.console import Console

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.cli import bench
from cmvr_es.tools.bench import live
from cmvr_es.tools.bench.figures import targets

KEYS = [
    "tick_vs_io",
    "robot_tick_vs_io",
    "crowded_tick_p99_ms",
    "link_vs_grpcio",
    "latency_p50_ms",
    "latency_p99_ms",
    "rss_mb",
    "vet_ms",
]


@pytest.mark.slow
def test_every_figure_is_measured_and_shown(monkeypatch, capsys):
    monkeypatch.setattr(bench, "measure_tick", partial(bench.measure_tick, rounds=3))
    for name in ("measure_link", "measure_vetting"):
        monkeypatch.setattr(bench, name, partial(getattr(bench, name), 1))
    bench.bench(seconds=1.0, as_json=True)
    result = json.loads(capsys.readouterr().out)
    assert all(result[key] > 0.0 for key in KEYS)
    assert all(0.0 <= result[key] <= 100.0 for key in ("late_pct", "floor_late_pct"))
    assert sum(each["count"] for each in result["latency_histogram"]) > 0

    bench.show(result | {"rss_mb": 251.0, "unrecorded_s": 0.5}, Console(width=80))
    rows = capsys.readouterr().out.splitlines()
    assert any("unrecorded_s" in row and "MISSED" in row for row in rows)
    assert any("rss_mb" in row and "MISSED" in row for row in rows)
    assert result["machine"]["processor"] in rows[0]


@pytest.mark.parametrize("rates", [(800, 801), (1000, 999)])
def test_the_edges_are_timed_at_the_full_rate_and_out_of_step(rates):
    changes = live.settings_at(rates[0])
    ume, robot = load_ume_settings(None, changes["ume"]), load_robot_settings(None, changes["robot"])
    assert (ume.loop.rate_hz, robot.servo.rate_hz) == rates


def edge_that_engages_after(failures):
    orders = []

    async def command(name):
        orders.append(name)

    async def status():
        return {"mode": "engaged" if orders.count("engage") > failures else "floating", "reason": "a touch"}

    return SimpleNamespace(command=command, status=status, wait_until=AsyncMock(), orders=orders)


async def test_an_alignment_that_a_stall_broke_off_is_tried_again_but_not_for_ever(autojump_clock):
    await live._engage(ume := edge_that_engages_after(2), edge_that_engages_after(0))
    assert ume.orders == ["torque-on", "engage", "engage", "engage"]
    with pytest.raises(CmvrError, match="did not engage: a touch"):
        await live._engage(edge_that_engages_after(100), edge_that_engages_after(0))


@pytest.mark.parametrize(("late_pct", "missed"), [(2.5, ["late_pct - floor_late_pct"]), (2.1, [])])
def test_lateness_is_judged_above_the_floor(late_pct, missed):
    result = dict.fromkeys([*KEYS, "longest_gap_ms"], 0.1)
    result |= {"late_pct": late_pct, "floor_late_pct": 2.0, "unrecorded_s": 0.0, "rate_hz": 800}
    assert [target.name for target in targets(result) if not target.met] == missed


def edge_recording_until(name, end):
    async def status():
        now = trio.current_time()
        recording = {"path": name, "problem": "too slow" if now > end else None}
        return {"mode": "engaged", "time": now, "recording": recording}

    return SimpleNamespace(name=name, status=status, process=SimpleNamespace(pid=os.getpid()))


async def test_a_run_ends_with_its_first_recording_and_keeps_the_part_before(autojump_clock, monkeypatch):
    monkeypatch.setattr(live, "floor_meanwhile", lambda rate: nullcontext(SimpleNamespace(late_pct=0.0)))
    edges = edge_recording_until("ume", 1000.0), edge_recording_until("robot", 7.5)
    run = await live._watch(*edges, 1800.0, 800.0)
    assert (run.window, trio.current_time()) == ((0.0, 7.0), 8.0)
    with pytest.raises(CmvrError, match="nothing could be timed, because a recording ended: too slow"):
        await live._watch(*edges, 1800.0, 800.0)


async def test_a_recorder_that_has_not_begun_to_write_is_waited_for(autojump_clock):
    def stat():
        return SimpleNamespace(st_size=min(5, max(0, int(trio.current_time()) - 10)))

    await live._until_written([SimpleNamespace(stat=stat)])
    assert 15.0 < trio.current_time() < 20.0


@pytest.mark.parametrize("follower", ["fr3", "xarm6"])
@pytest.mark.slow
def test_another_followers_ticks_are_held_to_half_a_period(follower, monkeypatch, capsys):
    monkeypatch.setattr(bench, "measure_tick", partial(bench.measure_tick, rounds=1))
    bench.bench(follower=follower, as_json=True)
    result = json.loads(capsys.readouterr().out)
    assert min(result["ume_tick_p99_ms"], result["robot_tick_p99_ms"]) > 0.0

    bench.show(result | {"robot_tick_p99_ms": 0.63}, Console(width=80))
    assert any("robot_tick_p99_ms" in row and "MISSED" in row for row in capsys.readouterr().out.splitlines())
