"""A base that leans: judged by what the wearer carries, and with pyserial on a pseudo-terminal that fails."""

import math
import os
from contextlib import asynccontextmanager, closing

import numpy as np
import pytest
import trio

from cmvr_es.sim.operator import DAMPING, READY, STIFFNESS, SWING
from cmvr_es.testing import open_rig
from tests.imus import Wire, leaning
from tests.recording.test_replay import replayed
from tests.recordings import recorded_world
from tests.worlds import ROBOT

pytestmark = pytest.mark.slow
LEAN = 0.2
LEANING = pytest.approx((9.81 * math.sin(LEAN), 0.0, -9.81 * math.cos(LEAN)), abs=1e-4)
STEP, SWING_HZ = 0.01, 0.3


def aim(time):
    return [READY[j] + SWING[j] * math.sin(math.tau * SWING_HZ * time + j) for j in range(8)]


async def carried(ume):
    """Nm that the wearer's grip gives each joint, in each tenth of a second of one swing.

    They keep moving, since a joint at rest sticks, and then hides or keeps up to 0.6 Nm of any load.
    """
    async with open_rig(ROBOT, ume | {"link.command_rate_hz": 100, "link.state_rate_hz": 100}) as rig:
        began, torques = trio.current_time(), []
        rig.wear("right", lambda time: aim(time - began))
        await trio.sleep(0.05)
        assert (await rig.ask("ume", "torque-on"))["ok"]
        for time in np.arange(2.0, 5.4, STEP)[:340]:
            await trio.sleep_until(began + time)
            q, dq, *_ = rig.truth("ume", "right")
            speed = np.subtract(aim(time + STEP), aim(time - STEP)) / (2.0 * STEP)
            torques.append(STIFFNESS * np.subtract(aim(time), q) + DAMPING * (speed - dq))
    return np.reshape(torques, (-1, 10, 8)).mean(axis=1)


@pytest.mark.parametrize("degrees", [20.0, -20.0])
async def test_a_tilted_swaying_base_costs_the_wearer_little(autojump_clock, degrees):
    worn = {"simulation.base_tilt": math.radians(degrees), "simulation.base_sway": math.radians(5.0)}
    upright = await carried({})
    with_imu, without = [abs(await carried(worn | imu) - upright).max() for imu in ({"imu.port": "sim"}, {})]
    print(f"more than upright: {with_imu:.3f} Nm with the IMU, and {without:.3f} Nm without")
    assert with_imu < 0.3 < without


@pytest.fixture
def wire(tmp_path):
    with closing(Wire(tmp_path / "imu")) as wire:
        yield wire


@asynccontextmanager
async def worn_world(wire):
    """Whatever happens in it must replay exactly."""

    async def stream():
        while True:
            wire.send()
            await trio.sleep(0.01)

    wire.frame, ume = leaning(LEAN), {"imu.port": str(wire.path), "simulation.base_tilt": LEAN}
    async with recorded_world(wire.path.parent, ume=ume) as world:
        world.nursery.start_soon(stream)
        await trio.sleep(0.1)
        yield world
    assert replayed(wire.path.parent / "ume.mcap").mismatches == 0


def gravity(world):
    return world.ume.edge.loop.controller.attitude.gravity[:]


@pytest.mark.parametrize(
    ("frame", "within", "words"),
    [
        pytest.param(b"", 0.12, "no reading for 100 ms", id="stale"),
        pytest.param(leaning(0.25)[:-1] + b"\0", 0.03, "corrupt frame", id="corrupt"),
        pytest.param(leaning(LEAN + 0.5), 0.03, "jumped", id="jumping"),
        pytest.param(None, 0.03, "cannot be read: unplugged", id="unplugged"),
    ],
)
async def test_a_failure_keeps_the_last_gravity_disengages_and_says_why(
    autojump_clock, wire, frame, within, words
):
    async with worn_world(wire) as world:
        assert await world.engage() is None
        assert os.read(wire.end, 99) == bytes.fromhex("7e230760645fcb")  # The request for 100 Hz.
        if frame is None:
            wire.close()
        else:
            wire.frame = frame
        await trio.sleep(within)
        assert (world.ume.mode, words in world.ume.reason) == ("floating", True)
        await trio.sleep(1.0)
        assert (world.robot.mode, gravity(world)) == ("holding", LEANING)
        assert "IMU" in await world.ume.command("engage")
        assert "IMU" in world.ume.edge.document()["warnings"][-1]

        wire.frame = leaning(LEAN)
        if frame is None:
            wire.plug()
        await trio.sleep(0.7)
        assert (world.ume.mode, world.ume.edge.document()["warnings"]) == ("floating", [])
        assert await world.ume.command("engage") is None


async def test_torque_waits_for_a_reading_and_half_a_frame_is_no_fault(autojump_clock, wire):
    wire.close()
    async with worn_world(wire) as world:
        assert "Plug it in" in await world.ume.command("torque-on")
        wire.frame = b""
        wire.plug()
        await trio.sleep(0.6)
        assert "no reading" in await world.ume.command("torque-on")
        wire.send(leaning(1.0)[7:])
        wire.frame = leaning(LEAN)
        await trio.sleep(0.04)
        assert await world.ume.command("torque-on") is None
        assert gravity(world) == LEANING


async def test_after_a_jump_the_new_attitude_is_believed_only_with_the_motors_off(autojump_clock, wire):
    async with worn_world(wire) as world:
        assert await world.ume.command("torque-on") is None
        wire.frame = leaning(0.0)
        await trio.sleep(2.0)
        assert gravity(world) == LEANING
        await world.ume.command("torque-off")
        assert await world.until(lambda: world.ume.mode == "passive", 5.0)
        await trio.sleep(0.1)
        assert gravity(world) == pytest.approx((0.0, 0.0, -9.81), abs=1e-4)
        assert await world.ume.command("torque-on") is None
