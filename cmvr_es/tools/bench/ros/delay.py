"""The delay that the bridge adds to a proposal and its answer, against a bare rclpy echo."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import trio

from cmvr_es.base.errors import CmvrError
from cmvr_es.sim.processes import child_edge, end_with_parent, free_address
from cmvr_es.tools.bench.live import settings_at
from cmvr_es.tools.bench.ros.confinement import LOOPBACK_DDS, has_only_loopback
from cmvr_es.tools.bench.ros.tap import Passage, Tap
from cmvr_es.tools.bench.timing import percentiles_ms

_NODES = "cmvr_es.tools.bench.ros.nodes"

Log = Mapping[str, list[tuple[float, float]]]
"""What the planner published and heard: each a proposal's mark or an answer's sequence, and a time."""


class RosTimes(NamedTuple):
    """Seconds."""

    there: list[float]
    back: list[float]
    echo: list[float]
    proposals: int
    accepted: int


def check_ros() -> None:
    if not has_only_loopback():
        raise CmvrError(
            "--ros publishes proposals, which a real robot's bridge could obey, "
            "so it needs a network namespace that has only loopback:\n"
            "  unshare --map-root-user --net sh -c 'ip link set lo up && cmvr-es bench --ros'"
        )
    if not find_spec("rclpy"):
        raise CmvrError("--ros needs ROS 2. Source it first, as in `source /opt/ros/jazzy/setup.bash`.")


def measure_ros(folder: Path, arms: str, seconds: float, rate_hz: float) -> RosTimes:
    try:
        return match(*trio.run(_run, folder, arms, seconds, rate_hz))
    except* CmvrError as errors:
        raise errors.exceptions[0] from None


def match(log: Log, passages: Iterable[Passage]) -> RosTimes:
    """A proposal that was replaced, or whose answer was, waits for the next.

    Left out, it would hide a stall.
    """
    heard = dict(reversed(log["answered"]))
    by_mark = {p.frame.proposals[0].points[-1].q[0]: p for p in passages if p.frame.proposals}
    there, back, accepted = [], [], 0
    left = shown = way_back = None
    for mark, published in reversed(log["proposed"]):
        if own := by_mark.get(mark):
            left = own.left
            if own.accepted and (shown := heard.get(own.sequence, shown)):
                way_back, accepted = shown - own.answered, accepted + 1
        if left is not None and way_back is not None:
            there.append(left - published)
            back.append(way_back)
    echoed = dict(log["echoed"])
    echo = [echoed[mark] - sent for mark, sent in log["sent"] if mark in echoed]
    if not (accepted and echo):
        raise CmvrError(
            f"nothing could be timed: {accepted} proposals were accepted, and {len(echo)} echoed."
        )
    return RosTimes(there, back, echo, len(log["proposed"]), accepted)


def ros_figures(times: RosTimes) -> dict[str, Any]:
    added = percentiles_ms([there + back for there, back in zip(times.there, times.back, strict=True)])
    echo = percentiles_ms(times.echo)
    return {
        "bridge_vs_echo_p50": added["p50"] / echo["p50"],
        "bridge_vs_echo_p99": added["p99"] / echo["p99"],
        "proposals": times.proposals,
        "unaccepted_pct": 100.0 * (1.0 - times.accepted / times.proposals),
        "percentiles_ms": {
            "added by the bridge": added,
            "proposal to frame": percentiles_ms(times.there),
            "answer to status": percentiles_ms(times.back),
            "bare rclpy echo": echo,
        },
    }


async def _run(folder: Path, arms: str, seconds: float, rate_hz: float) -> tuple[Log, list[Passage]]:
    address, result, output = free_address(), folder / "planner.json", folder / "ros.log"
    tap, settings = Tap(address), settings_at(rate_hz)["robot"]
    async with child_edge("robot", folder, settings, f"--arms={arms}", f"--listen={address}") as robot:
        await robot.wait_until()
        if refusal := await robot.command("torque-on"):
            raise CmvrError(f"robot-edge refused torque-on: {refusal}")
        async with trio.open_nursery() as nursery:
            tapped = await nursery.start(tap.serve)
            with (
                _child(output, "cmvr_es", "ros", f"--robot={tapped}", "--allow-motion") as bridge,
                _child(output, _NODES, "echo") as echo,
                _child(output, _NODES, "planner", str(seconds), str(result)) as planner,
            ):
                while all(child.poll() is None for child in (bridge, echo, planner)):
                    await trio.sleep(0.2)
            nursery.cancel_scope.cancel()
    if planner.returncode:
        raise CmvrError(f"a ROS node ended early. Their log:\n{output.read_text()}")
    return json.loads(result.read_text()), list(tap.passages())


@contextmanager
def _child(log: Path, *module: str) -> Iterator[subprocess.Popen[bytes]]:
    # A computer that is merely offline also has only loopback, and a real bridge may be running on it.
    own = {"ROS_DOMAIN_ID": "97", "ROS_HOME": str(log.parent)}
    own["FASTRTPS_DEFAULT_PROFILES_FILE"] = LOOPBACK_DDS["FASTDDS_DEFAULT_PROFILES_FILE"]  # Jazzy's name.
    with (
        log.open("a") as output,
        subprocess.Popen(
            [sys.executable, "-m", *module],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | LOOPBACK_DDS | own,
            start_new_session=True,
            preexec_fn=end_with_parent,
        ) as child,
    ):
        try:
            yield child
        finally:
            child.kill()
