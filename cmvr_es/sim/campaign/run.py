"""One seeded run: engage, strike several faults among random commands, then find the way back."""

import tempfile
import traceback
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import trio
from trio._core import _run as trio_scheduler

from cmvr_es.algorithms.pairing import pair
from cmvr_es.base.compiled import prepare
from cmvr_es.base.faults import FREE_IT_BY_HAND
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.pacing import sleeper
from cmvr_es.base.settings.loading import load_ume_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.modes import Control
from cmvr_es.sim.campaign.bus import Bus
from cmvr_es.sim.campaign.faults import FAULTS
from cmvr_es.sim.campaign.follower_watch import FollowerRules, FollowerWatch
from cmvr_es.sim.campaign.leader_watch import LeaderRules, LeaderWatch
from cmvr_es.sim.campaign.link_watch import LinkWatch
from cmvr_es.sim.campaign.maker_faults import CLUTCH_FAULTS, DRIVE_FAULTS
from cmvr_es.sim.campaign.planner_faults import PLANNER_FAULTS
from cmvr_es.sim.campaign.pose_watch import PoseWatch, Space
from cmvr_es.sim.campaign.poses import is_like_openarm
from cmvr_es.sim.campaign.record import Record, Violation
from cmvr_es.sim.campaign.request_watch import RequestRules, RequestWatch
from cmvr_es.sim.campaign.scenes import settings_for, sides_of
from cmvr_es.sim.campaign.solids import Figure
from cmvr_es.sim.campaign.wearer_faults import WEARER_FAULTS
from cmvr_es.sim.clock import JumpingClock
from cmvr_es.sim.staging import STAGING_ENTRIES, stage_for
from cmvr_es.sim.world import WORLD_ENTRIES, Host, World, open_world

KINDS = (*FAULTS, *PLANNER_FAULTS, *WEARER_FAULTS)
"""For OpenArm."""
_OF_CAN_MOTORS = {"follower_stops_tracking", "motor_fault_during_an_estop"}
_OF_OPENARM = {
    "reach_past_the_motors_strength",
    "grasp_then_disengage",
    "gripper_overheats_on_a_grasp",
    "elbow_rests_on_its_stop",
}
_RECORDED_FAULTS = PLANNER_FAULTS | WEARER_FAULTS | DRIVE_FAULTS | CLUTCH_FAULTS
FAULTS_A_RUN = 3
_WAY_OUT_TIME, _LONGEST_RUN = 10.0, 120.0
_HANGING_TIME = 3.0
"""Seconds in which an arm is lowered and then hangs clear. Nobody moves it by hand here."""
_COMMANDS = [control for control in Control if control not in (Control.CLUTCH, Control.UNCLUTCH)]
_Scene = Callable[[Random, Path], tuple[RobotSettings, UmeSettings]]


class Outcome(NamedTuple):
    seed: int
    faults: list[str]
    violations: list[Violation]
    timeline: list[str]
    seconds: float
    """On the mock clock."""


def attach_checker(record: Record, world: World) -> None:
    """It is shown the CAN frames, the messages, the commands and the physics, and nothing inside an edge."""
    robot, ume = world.robot.settings, world.ume.settings
    assert isinstance(robot, RobotSettings)
    assert isinstance(ume, UmeSettings)
    link = LinkWatch(record, world.network, robot)
    cables, tethers = list(world.robot.cables.values()), list(world.robot.tethers.values())
    arms = [(cable.rig, FollowerWatch(record, link, cable, robot).rules) for cable in cables]
    arms += [(tether.rig, RequestWatch(record, link, tether, robot).rules) for tether in tethers]
    poses = PoseWatch(record, link, arms, robot)
    (cables[-1].sent_batch_taps if cables else tethers[-1].taps).append(poses.on_sent)
    for cable in world.ume.cables.values():
        LeaderWatch(record, link, cable, ume)

    def at_robot(control: Control) -> None:
        record.order("robot", control)
        if control is Control.CLEAR:
            link.robot_released()
        elif control in (Control.ESTOP, Control.TORQUE_OFF):
            link.robot_stopped(latched=control is Control.ESTOP)
        elif control is Control.DISENGAGE:
            link.home_ended()

    def at_ume(control: Control) -> None:
        record.order("ume", control)
        if control in (Control.ESTOP, Control.TORQUE_OFF, Control.DISENGAGE):
            link.ume_stopped()
        if control in (Control.ESTOP, Control.CLEAR):
            link.ume_latched(control is Control.ESTOP)

    world.robot.order_taps.append(at_robot)
    world.robot.start_taps += [
        partial(record.started, "robot"),
        partial(link.robot_stopped, latched=False),
        link.robot_released,
        link.world.robot_restarted,
    ]
    world.ume.start_taps.append(partial(link.ume_latched, False))
    world.ume.order_taps.append(at_ume)


@cache
def kinds_for(follower: str | None) -> tuple[str, ...]:
    """The faults that make sense for it. Raises `InputError` for an arm that cannot be teleoperated."""
    if follower is None:
        return KINDS
    model = load_model(follower, sides_of(follower)[0])
    stage_for(model)
    has_clutch = pair(load_model(f"ume_{model.side}"), model, load_ume_settings().retargeting).follows_pose
    unfit = (set() if is_like_openarm(model) else _OF_OPENARM) | (
        set() if model.names_motors else _OF_CAN_MOTORS
    )
    return (
        *(kind for kind in KINDS if kind not in unfit),
        *(() if model.names_motors else DRIVE_FAULTS),
        *(CLUTCH_FAULTS if has_clutch else ()),
    )


def compile_all(follower: str | None = None) -> None:
    """Before workers are started, so that it is done once."""
    checker = Bus.hear, FollowerRules.judge, LeaderRules.judge, Space.judge, Figure.place
    prepare(*WORLD_ENTRIES, *checker, *((RequestRules.judge, *STAGING_ENTRIES) if follower else ()))


def run_once(
    seed: int, faults: Sequence[str] | None = None, among: Sequence[str] = (), follower: str | None = None
) -> Outcome:
    """The same seed gives the same run. Given `faults`, nothing else is struck or commanded.

    `among` narrows the kinds that are drawn. With either, the scene has only what the faults need.
    `follower` is a built-in model or a file, in place of OpenArm.
    """
    compile_all(follower)
    rng, record, clock = Random(seed), Record(), JumpingClock()
    chosen = rng.choices(among or kinds_for(follower), k=FAULTS_A_RUN) if faults is None else list(faults)
    struck: list[str] = []
    scene = partial(
        settings_for,
        faults=chosen,
        scenery=Random(f"scene {seed}"),
        varied=faults is None and not among,
        follower=follower,
    )
    # Trio shuffles its tasks on purpose. This is its hook for test tools that need that to be repeatable.
    before = trio_scheduler._ALLOW_DETERMINISTIC_SCHEDULING
    trio_scheduler._ALLOW_DETERMINISTIC_SCHEDULING = True  # type: ignore[misc]
    trio_scheduler._r.seed(seed)
    try:
        trio.run(_run, rng, record, scene, chosen, struck, faults is None, clock=clock, instruments=[clock])
    except Exception:
        record.violations.append(Violation(clock.current_time(), "nothing crashes", traceback.format_exc()))
    finally:
        trio_scheduler._ALLOW_DETERMINISTIC_SCHEDULING = before  # type: ignore[misc]
    return Outcome(seed, struck, record.violations, record.timeline, clock.current_time())


async def _run(
    rng: Random, record: Record, scene: _Scene, faults: list[str], struck: list[str], meddle: bool
) -> None:
    with trio.fail_after(_LONGEST_RUN), tempfile.TemporaryDirectory() as folder:
        (estop_input := Path(folder, "estop")).write_text("1")
        async with open_world(*scene(rng, estop_input), partial(attach_checker, record)) as world:
            world.network.delay = rng.choice([0.0005, 0.002, 0.01])
            world.nursery.start_soon(_note_modes, record, world)
            for name in faults:
                if not struck or not meddle or rng.random() < 0.7:
                    await _go_on(world, 2.0)
                await trio.sleep(rng.uniform(0.0, 0.15))
                record.note(f"fault: {name}")
                struck.append(name)
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(_strike, name, world, Random(rng.random()), record)
                    if meddle and rng.random() < 0.4:
                        await trio.sleep(rng.uniform(0.0, 0.1))
                        await _meddle(world, rng)
                await trio.sleep(0.17)  # Long enough for anything that would resume by itself to do so.
            for cable in world.ume.cables.values():
                assert cable.rig.wearer is not None
                cable.rig.wearer.still_from = trio.current_time() + 0.5  # Away from the wall.
            if not await _go_on(world, _WAY_OUT_TIME):
                stuck = "; ".join(f"{host.edge.name} is {host.mode}: {host.reason}" for host in _hosts(world))
                record.violate("every mode has a way out", stuck)


async def _strike(name: str, world: World, rng: Random, record: Record) -> None:
    await (FAULTS[name](world, rng) if name in FAULTS else _RECORDED_FAULTS[name](world, rng, record))


def _hosts(world: World) -> list[Host[Any]]:
    return [world.robot, world.ume]


async def _meddle(world: World, rng: Random) -> None:
    has_clutch = world.ume.edge.loop.controller.leaders[0].coupling.follows_pose
    host, control = rng.choice(_hosts(world)), rng.choice(list(Control) if has_clutch else _COMMANDS)
    if host.running:
        with trio.move_on_after(0.3):
            await host.command(control)


async def _go_on(world: World, seconds: float) -> bool:
    """Does what each panel says to do next, until the robot is following."""

    async def power_up(host: Host[Any]) -> None:
        if host.mode in ("fault", "estop") and "torque-off" in (await host.command(Control.CLEAR) or ""):
            await host.command(Control.TORQUE_OFF)
        if host.mode not in ("fault", "estop") and not all(all(r.driven) for r in host.edge.status.readings):
            await host.command(Control.TORQUE_ON)

    def following() -> bool:
        return world.ume.mode == "engaged" and world.robot.mode == "following"

    deadline = trio.current_time() + seconds
    while not following() and trio.current_time() < deadline:
        async with trio.open_nursery() as nursery:
            for host in _hosts(world):
                nursery.start_soon(power_up, host)
        if world.ume.mode == "floating" and world.ume.edge.loop.link.peek().session:
            await world.ume.command(Control.ENGAGE)
            with trio.move_on_at(deadline):
                await world.until(lambda: world.ume.mode != "aligning", seconds)
                if world.robot.mode == "holding" and FREE_IT_BY_HAND in world.robot.reason:
                    await world.robot.command(Control.TORQUE_OFF)
                    await trio.sleep(_HANGING_TIME)
        if not following():
            await trio.sleep(0.05)
    return following()


async def _note_modes(record: Record, world: World) -> None:
    """For the timeline only: the checker does not look."""
    seen: dict[str, str] = {}
    settings = world.robot.settings
    assert isinstance(settings, RobotSettings)
    while True:
        for host in _hosts(world):
            if host.edge.loop.status and seen.get(host.edge.name) != host.mode:
                seen[host.edge.name] = host.mode
                reason = host.reason.replace(str(settings.gate.estop_input), "its file")  # A random path.
                record.note(f"{host.edge.name} is {host.mode} (last stop: {reason or 'none'})")
        await sleeper()(trio.current_time() + 0.02)
