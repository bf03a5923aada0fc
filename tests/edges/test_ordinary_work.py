"""Grasping, shaking, letting go and stalling, judged by the physics."""

import math
from contextlib import asynccontextmanager

import numpy as np
import pytest
import trio

from cmvr_es.base.joints import smoothstep
from cmvr_es.base.models.loading import load_model
from cmvr_es.sim import operator
from cmvr_es.testing import open_rig
from cmvr_es.tools.view.figure import Figure
from cmvr_es.tools.view.scene import CONTACT_FORCE

pytestmark = pytest.mark.slow
READY, PRESSING = np.array(operator.READY), np.array((0.3, 0.0, -0.62, 0.75, 0.0, 0.0, -0.3, -0.65))
FIGURE = Figure(load_model("openarm_right"))
OBJECT = {"simulation.grasped_at": -0.5}


@asynccontextmanager
async def engaged(robot=None, delay=0.0005, scenario="still"):
    async with open_rig(robot, {"simulation.scenario": scenario}, delay) as rig:
        await rig.engage()
        yield rig


def ready_but(joint, angle):
    return np.where(np.arange(8) == joint, angle, READY)


async def move(rig, start, end, seconds, grip=1.0, side="right"):
    began, mirror = trio.current_time(), 1.0 if side == "right" else -1.0
    rig.wear(
        side, lambda now: mirror * (start + (end - start) * smoothstep((now - began) / seconds)[0]), grip
    )
    await trio.sleep(seconds)


async def watch(seconds, look):
    seen = []
    for _ in range(round(seconds / 0.01)):
        await trio.sleep(0.01)
        seen.append(look())
    return np.array(seen)


async def estimated_contact(rig):
    arm = (await rig.ask("robot", "status"))["arms"]["right"]
    return np.linalg.norm(FIGURE.tool_force(arm["q"], arm["effort"]))


@pytest.mark.parametrize(("side", "delay", "seconds"), [("right", 0.0005, 0.6), ("left", 0.02, 0.15)])
async def test_a_rigid_object_is_squeezed_steadily(autojump_clock, side, delay, seconds):
    async with engaged(OBJECT | {"arms": side}, delay) as rig:
        await move(rig, READY, ready_but(7, -0.1), 0.4, side=side)
        await move(rig, ready_but(7, -0.1), ready_but(7, -1.17), seconds, side=side)
        await trio.sleep(0.6)
        squeeze = await watch(0.5, lambda: rig.truth("robot", side).torque[7])
        status = await rig.ask("ume", "status")
        assert np.ptp(squeeze) < 0.1 < 0.8 < squeeze.min()
        assert status["reason"] is None
        assert abs(status["arms"][side]["feedback"][7]) > 0.25


async def test_shaking_a_load_is_not_taken_for_an_oscillation(autojump_clock):
    async with engaged({"simulation.payload": {"mass": 0.5, "com": [0.0, 0.0, 0.0]}}) as rig:
        began = trio.current_time()
        rig.wear("right", lambda now: ready_but(5, 0.15 * math.sin(math.tau * 3.5 * (now - began))))
        await trio.sleep(2.0)
        assert (await rig.ask("ume", "status"))["reason"] is None


async def test_the_arm_catches_up_after_the_link_stalls(autojump_clock):
    async with engaged() as rig:
        await move(rig, READY, ready_but(3, 0.3), 0.6, grip=3.0)
        began = trio.current_time()
        rig.wear("right", lambda now: ready_but(3, min(2.2, 0.3 + 2.0 * (now - began))), 3.0)
        await trio.sleep(0.25)
        rig.stall("link", 0.085)
        await trio.sleep(0.55)
        assert rig.truth("ume", "right").q[3] - rig.truth("robot", "right").q[3] < 0.05


async def test_a_light_grasp_is_kept_until_the_hand_matches_it(autojump_clock):
    async with engaged(OBJECT) as rig:
        light, opened = ready_but(7, -0.75), ready_but(7, -0.2)
        await move(rig, READY, light, 0.3)
        await trio.sleep(0.4)
        await rig.ask("ume", "disengage")
        await move(rig, light, opened, 0.3)
        squeeze = rig.truth("robot", "right").torque[7]
        assert 0.08 < squeeze < 0.3
        assert (await rig.ask("ume", "engage"))["ok"]
        await move(rig, opened, ready_but(7, -0.66), 0.6)
        assert rig.truth("robot", "right").torque[7] == pytest.approx(squeeze, abs=0.03)
        await move(rig, ready_but(7, -0.66), ready_but(7, -0.9), 0.3)
        await move(rig, ready_but(7, -0.9), opened, 0.4)
        assert rig.truth("robot", "right").q[7] < -0.7


async def test_a_free_swing_shows_no_contact(autojump_clock):
    async with engaged(scenario="free") as rig:
        shown = []
        for _ in range(50):
            await trio.sleep(0.04)
            shown.append(await estimated_contact(rig) >= CONTACT_FORCE)
        assert np.mean(shown) < 0.05


async def test_a_light_press_shows_as_contact(autojump_clock):
    async with engaged({"simulation.wall_x": operator.WALL_X}) as rig:
        await move(rig, READY, READY + 0.97 * (PRESSING - READY), 1.5)
        await trio.sleep(0.8)
        force = rig.truth("robot", "right").contact_force
        assert 4.0 < force < 7.0
        assert await estimated_contact(rig) * 5.0 / force >= CONTACT_FORCE


@pytest.mark.parametrize(("wall", "delay"), [(0.46, 0.0005), (0.4, 0.02)])
async def test_letting_go_while_pressing_does_not_throw_the_exoskeleton(autojump_clock, wall, delay):
    async with engaged({"simulation.wall_x": wall}, delay) as rig:
        await move(rig, READY, PRESSING, 1.5, grip=3.0)
        await trio.sleep(0.5)
        assert rig.truth("robot", "right").contact_force > 15.0
        rig.wear("right", lambda _: PRESSING, 0.0)
        assert np.abs(await watch(0.8, lambda: rig.truth("ume", "right").dq)).max() < 2.0


async def test_after_a_stall_the_exoskeleton_carries_its_weight_and_needs_no_torque_on(autojump_clock):
    async with engaged() as rig:
        await trio.sleep(0.5)
        before = rig.truth("ume", "right").q
        rig.stall("ume", 0.06)
        await trio.sleep(1.2)
        assert (await rig.ask("ume", "status"))["mode"] == "fault"
        assert (await rig.ask("robot", "status"))["mode"] == "holding"
        assert rig.truth("ume", "right").q == pytest.approx(before, abs=0.02)
        assert (await rig.ask("ume", "clear"))["mode"] == "floating"
        assert (await rig.ask("ume", "engage"))["ok"]


async def test_a_stall_hides_no_later_fault_of_a_motor(autojump_clock):
    async with engaged() as rig:
        rig.stall("ume", 0.06)
        await trio.sleep(0.3)
        rig._world.ume.cables["right"].rig.motors[0].coil_temperature = 150
        await trio.sleep(1.2)
        assert "too hot" in (await rig.ask("ume", "status"))["reason"]
        assert not any(rig.truth("ume", "right").torque)
