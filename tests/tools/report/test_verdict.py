"""The headline says why the arm first stopped."""

import io

import pytest
import trio
from rich.console import Console

from cmvr_es.tools.report import verdict
from cmvr_es.tools.report.page import page
from cmvr_es.tools.report.svg import safe
from cmvr_es.tools.report.terminal import show
from tests.tools.report.runs import blocked_by_a_zone, engaged, run_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("edges", [("ume", "robot"), ("ume",), ("robot",)])
async def test_a_zone_that_blocks_aligning_is_not_hidden_by_a_later_estop(autojump_clock, tmp_path, edges):
    await blocked_by_a_zone(tmp_path)
    run = run_of(tmp_path, *edges)
    headline, terminal = verdict.headline(run), io.StringIO()
    assert "first stopped" in headline
    assert "zone 'shelf'" in headline
    assert verdict.subhead(run) == "The robot never got past aligning."
    assert "latched estop" in verdict.alarms(run)[0]
    show(run, Console(file=terminal, width=300))
    assert headline in terminal.getvalue()
    assert f"<h1>{safe(headline)}</h1>" in page(run)


async def test_the_zone_is_named_even_if_the_estop_comes_before_aligning_gives_up(autojump_clock, tmp_path):
    await blocked_by_a_zone(tmp_path, 0.6)
    run = run_of(tmp_path)
    assert {stop.mode for stop in run.stops} == {"estop"}
    assert "zone 'shelf'. The robot latched estop" in verdict.headline(run)


async def test_an_ordinary_stop_comes_after_the_stutters(autojump_clock, tmp_path):
    async with engaged(tmp_path) as world:
        await world.ume.command("disengage")
    headline = verdict.headline(run_of(tmp_path))
    assert headline.startswith("No stutters. The exoskeleton first stopped at")
    assert headline.endswith("disengage given at the exoskeleton.")


async def test_an_ordinary_stop_does_not_hide_a_later_one(autojump_clock, tmp_path):
    async with engaged(tmp_path) as world:
        await world.ume.command("disengage")
        await trio.sleep(0.5)
        assert await world.engage() is None
        world.network.connections["ume"].stall(0.3)
    assert "link watchdog" in verdict.headline(run_of(tmp_path))
