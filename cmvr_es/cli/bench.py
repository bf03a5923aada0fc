"""`cmvr-es bench`: qualifies this computer."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from cmvr_es.base.compiled import prepare
from cmvr_es.base.errors import InputError
from cmvr_es.cli.console import JsonFlag, print_json
from cmvr_es.cli.options import ArmChoice, ArmsOption, FollowerOption, follower_from
from cmvr_es.sim.processes import LIVE_ENTRIES
from cmvr_es.tools.bench.ethercat.run import become_root_of_own_network, measure_ethercat
from cmvr_es.tools.bench.ethercat.wire import RATE_HZ
from cmvr_es.tools.bench.figures import figures, targets, tick_figures
from cmvr_es.tools.bench.link import measure_link
from cmvr_es.tools.bench.live import measure_live
from cmvr_es.tools.bench.machine import particulars
from cmvr_es.tools.bench.ros.delay import check_ros, measure_ros, ros_figures
from cmvr_es.tools.bench.tick import TICK_ENTRIES, measure_tick
from cmvr_es.tools.bench.vetting import measure_vetting

_BAR, _RATE_HZ = 44, 800.0


def bench(
    arms: ArmsOption = ArmChoice.RIGHT,
    seconds: Annotated[float, typer.Option(min=1, max=7200, help="How long the two edges are timed.")] = 12.0,
    rate: Annotated[float, typer.Option(min=400, max=1000, metavar="HZ", help="Of both loops.")] = _RATE_HZ,
    follower: FollowerOption = None,
    ros: Annotated[bool, typer.Option("--ros", help="Time only the ROS 2 bridge.")] = False,
    ethercat: Annotated[
        bool, typer.Option("--ethercat", help="Time only the EtherCAT backend, on seven emulated drives.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Time the production code against this computer's own baselines, on simulated arms.

    With --follower, only the two edges' ticks are timed, against half a period.
    """
    if math.isnan(seconds + rate):
        raise InputError("--seconds and --rate must be numbers.")
    if ethercat:
        if ros or follower or arms is not ArmChoice.RIGHT or rate not in (_RATE_HZ, RATE_HZ):
            raise InputError("--ethercat times one arm at 1000 Hz. Give it only --seconds and --json.")
        become_root_of_own_network()
    machine, follower = particulars(), follower_from(follower)
    if ros and follower:
        raise InputError("--ros times the bridge with the simulated OpenArm. Leave --follower out.")
    if ethercat:
        result, rate = _measure_drives(seconds) | {"arms": arms, "seconds": seconds}, RATE_HZ
    elif ros:
        result = _measure_bridge(arms, seconds, rate) | {"arms": arms, "seconds": seconds}
    elif follower is None:
        result = _measure_all(arms, seconds, rate) | {"arms": arms, "seconds": seconds}
    elif arms is ArmChoice.RIGHT:
        prepare(*TICK_ENTRIES)
        result = tick_figures(measure_tick(rate, follower=follower)) | {"follower": follower}
    else:
        raise InputError("--follower times one arm. Leave --arms out.")
    result |= {"rate_hz": rate, "machine": machine}
    result["missed"] = [target.name for target in targets(result) if not target.met]
    if as_json:
        print_json(result)
    else:
        show(result, Console(highlight=False, markup=False))


def _measure_all(arms: ArmChoice | None, seconds: float, rate: float) -> dict[str, Any]:
    prepare(*TICK_ENTRIES, *LIVE_ENTRIES)
    with Console(stderr=True).status("Timing the tick", refresh_per_second=1) as status:
        tick = measure_tick(rate)
        status.update("Timing the link, and the Safety Gate")
        link, vetting = measure_link(), measure_vetting()
        status.update(f"Running both edges for {seconds:g} s")
        with tempfile.TemporaryDirectory(prefix="cmvr-es-") as folder:
            live = measure_live(Path(folder), str(arms), seconds, rate)
    return figures(tick, link, vetting, live)


def _measure_bridge(arms: ArmChoice | None, seconds: float, rate: float) -> dict[str, Any]:
    check_ros()
    prepare(*LIVE_ENTRIES)
    with tempfile.TemporaryDirectory(prefix="cmvr-es-") as folder:
        return ros_figures(measure_ros(Path(folder), str(arms), seconds, rate))


def _measure_drives(seconds: float) -> dict[str, Any]:
    prepare(*LIVE_ENTRIES)
    with tempfile.TemporaryDirectory(prefix="cmvr-es-") as folder:
        return measure_ethercat(Path(folder), seconds)


def show(result: Mapping[str, Any], console: Console) -> None:
    console.print(", ".join(_described(result["machine"])))
    spread = _table("Milliseconds", *next(iter(result["percentiles_ms"].values())))
    for name, percentiles in result["percentiles_ms"].items():
        spread.add_row(name, *(f"{value:.3f}" for value in percentiles.values()))
    console.print(spread)
    if was_live := "latency_histogram" in result:
        _show_latency(result["latency_histogram"], console)
    subject = f"Arms: {result['arms']}" if "arms" in result else Path(result["follower"]).name
    verdicts = _table(f"{subject}, at {result['rate_hz']:g} Hz", "measured", "at most", "")
    for target in targets(result):
        verdicts.add_row(
            target.name, f"{target.value:.2f}", f"{target.most:g}", "met" if target.met else "MISSED"
        )
    console.print(verdicts)
    if was_live:
        console.print(
            f"Late: {result['late_pct']:.2f}% of ticks, "
            f"and {result['floor_late_pct']:.2f}% for an empty thread. "
            f"Memory grew by {result['rss_growth_mb']:.1f} MB."
        )
    if "cycle_hz" in result:
        _show_cycles(result, console)
    if "proposals" in result:
        console.print(
            f"Replaced or refused: {result['unaccepted_pct']:.2f}% of {result['proposals']} proposals."
        )
    if result["missed"]:
        console.print(
            "Close other programs and try again. docs/how-to/operate.md says how to prepare a computer."
        )


def _show_cycles(result: Mapping[str, Any], console: Console) -> None:
    for name, prefix in (("Backend", ""), ("Bare loop", "bare_")):
        rate, late, floor = (result[prefix + key] for key in ("cycle_hz", "late_pct", "floor_late_pct"))
        console.print(f"{name}: {rate:.1f} Hz, {late:.2f}% late, and {floor:.2f}% for an empty thread.")


def _show_latency(bins: list[dict[str, Any]], console: Console) -> None:
    console.print("Latency, from the leader's tick to the follower's batch")
    most, total = max(each["count"] for each in bins), sum(each["count"] for each in bins)
    for low, count in (each.values() for each in bins):
        console.print(f"  from {low:4.2f} ms {count / total:7.2%} {'█' * math.ceil(_BAR * count / most)}")


def _described(machine: Mapping[str, Any]) -> list[str]:
    return [
        f"{machine['processor']}, {machine['cores']} {'virtual ' * machine['virtual']}cores",
        f"Linux {machine['kernel']} ({'' if machine['realtime_kernel'] else 'not '}PREEMPT_RT)",
        f"SCHED_FIFO {'allowed' if machine['realtime_allowed'] else 'REFUSED'}",
        f"governor {machine['governor'] or 'unknown'}",
        f"Python {machine['python']}",
        f"load {machine['load_before']:.1f} before the run",
    ]


def _table(first: str, *rest: str) -> Table:
    return Table(first, *(Column(name, justify="right") for name in rest), box=box.SIMPLE_HEAD)
