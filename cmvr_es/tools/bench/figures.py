"""The benchmark's result as one document, and its targets."""

from collections.abc import Mapping
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from cmvr_es.base.settings.common import DeviceSettings
from cmvr_es.tools.bench.link import LinkTimes
from cmvr_es.tools.bench.live import Live
from cmvr_es.tools.bench.tick import TickTimes
from cmvr_es.tools.bench.timing import percentiles_ms

_BIN_EDGES_MS = (0.0, 0.75, 1.0, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0, 8.0)


class Target(NamedTuple):
    name: str
    value: float
    most: float

    @property
    def met(self) -> bool:
        return self.value <= self.most


def figures(tick: TickTimes, link: LinkTimes, vetting: list[float], live: Live) -> dict[str, Any]:
    samples = {
        "latency": live.latency,
        **{f"{name} wake-up": edge.woke_late for name, edge in live.edges.items()},
        **{f"{name} tick, live": edge.took for name, edge in live.edges.items()},
        "ume tick, hot": tick.ume,
        "robot tick, hot": tick.robot,
        "robot tick, crowded": tick.crowded,
        "bare CAN exchange": tick.io,
        "wire round trip": link.wire,
        "grpcio round trip": link.grpcio,
        "vetting": vetting,
    }
    spread = {name: percentiles_ms(seconds) for name, seconds in samples.items()}
    counts, _ = np.histogram(1000.0 * np.array(live.latency), [*_BIN_EDGES_MS, np.inf])
    return {
        "tick_vs_io": median(tick.ume) / median(tick.io),
        "robot_tick_vs_io": median(tick.robot) / median(tick.io),
        "crowded_tick_p99_ms": spread["robot tick, crowded"]["p99"],
        "link_vs_grpcio": median(link.wire) / median(link.grpcio),
        "latency_p50_ms": spread["latency"]["p50"],
        "latency_p99_ms": spread["latency"]["p99"],
        "late_pct": max(edge.late_pct for edge in live.edges.values()),
        "floor_late_pct": live.floor_late_pct,
        "longest_gap_ms": 1000.0 * max(edge.longest_gap for edge in live.edges.values()),
        "rss_mb": max(map(max, live.rss_mb.values())),
        "rss_growth_mb": max(map(_growth, live.rss_mb.values())),
        "unrecorded_s": live.unrecorded,
        "vet_ms": spread["vetting"]["p50"],
        "percentiles_ms": spread,
        "latency_histogram": [
            {"from_ms": low, "count": count}
            for low, count in zip(_BIN_EDGES_MS, counts.tolist(), strict=True)
        ],
    }


def tick_figures(tick: TickTimes) -> dict[str, Any]:
    """For a follower other than OpenArm."""
    spread = {"ume tick, hot": percentiles_ms(tick.ume), "robot tick, hot": percentiles_ms(tick.robot)}
    return {
        "ume_tick_p99_ms": spread["ume tick, hot"]["p99"],
        "robot_tick_p99_ms": spread["robot tick, hot"]["p99"],
        "percentiles_ms": spread,
    }


def _growth(samples: list[float]) -> float:
    """From the first tenth of the run to the last."""
    tenth = max(1, len(samples) // 10)
    return median(samples[-tenth:]) - median(samples[:tenth])


def targets(result: Mapping[str, Any]) -> list[Target]:
    def at_most(key: str, most: float) -> Target:
        return Target(key, result[key], most)

    if "proposals" in result:
        return [at_most("bridge_vs_echo_p50", 2.0), at_most("bridge_vs_echo_p99", 2.0)]
    if "follower" in result:
        return [at_most(f"{edge}_tick_p99_ms", 500.0 / result["rate_hz"]) for edge in ("ume", "robot")]
    over_floor = result["late_pct"] - result["floor_late_pct"]
    if "cycle_hz" in result:
        return [Target("late_pct - floor_late_pct", over_floor, 0.5)]
    return [
        at_most("tick_vs_io", 0.2),
        at_most("robot_tick_vs_io", 0.3),
        at_most("crowded_tick_p99_ms", 500.0 / result["rate_hz"]),
        at_most("link_vs_grpcio", 1.0),
        at_most("latency_p50_ms", 2.0),
        at_most("latency_p99_ms", 4.0),
        Target("late_pct - floor_late_pct", over_floor, 0.2),
        at_most("longest_gap_ms", DeviceSettings().watchdog_ms),
        at_most("rss_mb", 250.0),
        at_most("unrecorded_s", 0.0),
        at_most("vet_ms", 10.0),
    ]
