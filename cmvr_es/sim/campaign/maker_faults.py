"""Faults of a maker's arm, and of following the wearer's hand with a clutch."""

import math
from random import Random

import trio

from cmvr_es.control.modes import Control
from cmvr_es.sim.campaign.faults import while_set
from cmvr_es.sim.campaign.planner_faults import PlannerFault
from cmvr_es.sim.campaign.poses import Pose
from cmvr_es.sim.campaign.record import Record
from cmvr_es.sim.campaign.scenes import NEEDS
from cmvr_es.sim.campaign.solids import Figure
from cmvr_es.sim.campaign.wearer_faults import led_wearer
from cmvr_es.sim.drives import Drives
from cmvr_es.sim.rig import Rig
from cmvr_es.sim.world import World

_DRIFT = 0.03
"""Metres that the tool may move around a clutch, while the wearer's hand moves ten times as far."""


def _drives(world: World, rng: Random) -> Drives:
    return rng.choice(list(world.robot.tethers.values())).rig.core.drives


def _tool(rig: Rig) -> tuple[float, float, float]:
    tool = Figure(rig.model).at(rig.plant.angles[:]).placed.tool
    return tool.x, tool.y, tool.z


async def arm_trips(world: World, rng: Random, record: Record) -> None:
    """As on a collision. Half the time, the cause outlasts the operator's first clear."""
    (drives := _drives(world, rng)).has_tripped = True
    if rng.random() < 0.5:
        await trio.sleep(0.05)
        await world.robot.command(Control.CLEAR)
        await trio.sleep(rng.uniform(0.0, 0.05))
        drives.has_tripped = True


async def arm_trips_during_an_estop(world: World, rng: Random, record: Record) -> None:
    await world.robot.command(Control.ESTOP)
    await trio.sleep(rng.uniform(0.0, 0.1))
    _drives(world, rng).has_tripped = True


async def arm_falls_silent(world: World, rng: Random, record: Record) -> None:
    await while_set(_drives(world, rng), "is_silent", True, rng.uniform(0.005, 0.3))


async def lunge_at_the_wall(world: World, rng: Random, record: Record) -> None:
    async with led_wearer(world, rng, record) as wearer:
        wearer.reach(Pose.FORWARD.value, seconds := rng.uniform(0.4, 0.9), rng.uniform(2.0, 4.0))
        await trio.sleep(seconds + 0.9)


async def reach_with_the_clutch_in(world: World, rng: Random, record: Record) -> None:
    """The robot must neither follow, nor catch up once the clutch is let out."""
    async with led_wearer(world, rng, record) as wearer:
        wearer.allow_an_order()
        await world.ume.command(Control.CLUTCH)
        await trio.sleep(0.4)
        left_at, was_free = _tool(wearer.robot), wearer.robot.plant.contact_force == 0.0
        wearer.reach(rng.choice([Pose.FORWARD, Pose.SIDEWAYS]).value, 0.5)
        await trio.sleep(0.9)
        wearer.allow_an_order()
        await world.ume.command(Control.UNCLUTCH)
        await trio.sleep(0.2)
        if wearer.is_left_alone and was_free and (moved := math.dist(left_at, _tool(wearer.robot))) > _DRIFT:
            record.violate("the clutch holds the robot", f"the tool moved {1000.0 * moved:.0f} mm")


async def clutch_chatters(world: World, rng: Random, record: Record) -> None:
    async with led_wearer(world, rng, record) as wearer:
        wearer.reach(rng.choice([Pose.FORWARD, Pose.SIDEWAYS]).value, 0.6)
        for control in (Control.CLUTCH, Control.UNCLUTCH) * 4:
            await trio.sleep(rng.uniform(0.0, 0.12))
            await world.ume.command(control)


def _named(*faults: PlannerFault) -> dict[str, PlannerFault]:
    return {strike.__name__: strike for strike in faults}


DRIVE_FAULTS = _named(arm_trips, arm_trips_during_an_estop, arm_falls_silent, lunge_at_the_wall)
CLUTCH_FAULTS = _named(reach_with_the_clutch_in, clutch_chatters)
NEEDS[lunge_at_the_wall.__name__] = ("far_wall",)
