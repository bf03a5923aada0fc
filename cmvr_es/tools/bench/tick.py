"""Each edge's whole period in a hot loop, system calls included, beside a bare exchange of CAN frames."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import trio
import trio.testing

from cmvr_es.base.call_graph import Function
from cmvr_es.base.compiled import entry
from cmvr_es.base.errors import CmvrError
from cmvr_es.base.identity import local_arm
from cmvr_es.base.joints import Side
from cmvr_es.base.messages import ClientKind
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.ring import Ring
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.control.modes import Control
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.robot.records import Permit, Setpoint
from cmvr_es.control.tick import Order
from cmvr_es.control.ume.controller import UmeController
from cmvr_es.devices.arm import RobotArm
from cmvr_es.devices.cycle import Cycle, robot_period, ume_period
from cmvr_es.devices.damiao.arm import OpenArm, UmeRobotArm
from cmvr_es.devices.remote import RemoteArm, socket_pair
from cmvr_es.devices.setup import arm_setup
from cmvr_es.edges.device import DeviceLoop
from cmvr_es.edges.robot.loop import ServoLoop
from cmvr_es.edges.robot.shared import Robot
from cmvr_es.edges.robot.slot import CommandSlot
from cmvr_es.edges.ume.loop import UmeHapticLoop
from cmvr_es.edges.ume.status import RobotView
from cmvr_es.sim.maker_arm import capabilities_of
from cmvr_es.sim.rig import RIG_ENTRIES, Rig
from cmvr_es.sim.rigs import rig_for
from cmvr_es.tools.bench.crowd import Crowd
from cmvr_es.tools.bench.sockets import PairedBus

_ROUNDS, _TICKS_A_ROUND = 30, 200
_AHEAD = 1e5
"""Seconds by which the simulated time leads the real one, so that no batch is ever past its deadline."""
_RING_TICKS = 4096


@entry
def _time_robot(cycle: Cycle, robot: RobotController, now: float) -> float:
    began = cycle.clock.now()
    robot_period(cycle, robot, now)
    return cycle.clock.now() - began


@entry
def _time_ume(cycle: Cycle, ume: UmeController, now: float) -> float:
    began = cycle.clock.now()
    ume_period(cycle, ume, now)
    return cycle.clock.now() - began


TICK_ENTRIES: tuple[Function, ...] = (_time_robot, _time_ume, *RIG_ENTRIES)


class TickTimes(NamedTuple):
    """Seconds."""

    ume: list[float]
    robot: list[float]
    crowded: list[float]
    io: list[float]


def _serve(rig: Rig, descriptor: int, now: float) -> None:
    rig.advance(now)
    rig.core.serve(now, descriptor)


class _Host:
    """One edge's device domain on simulated time. Its motors answer between ticks, and are not timed."""

    def __init__(self, settings: RobotSettings | UmeSettings, stack: ExitStack) -> None:
        self.rigs = {side: rig_for(settings, side) for side in settings.sides}
        self.arms: dict[Side, RobotArm] = {}
        self._answers: list[Callable[[float], None]] = []
        for side, rig in self.rigs.items():
            setup = arm_setup(settings, side, trio.current_time)
            if rig.motors:
                bus, backend = PairedBus(), UmeRobotArm if isinstance(settings, UmeSettings) else OpenArm
                self.arms[side] = backend(setup, lambda: bus)  # noqa: B023
                self._answers.append(partial(bus.answer, rig))
            else:
                near, far = socket_pair()
                self.arms[side] = RemoteArm(setup, capabilities_of(rig), near)
                self._answers.append(partial(_serve, rig, stack.enter_context(far).fileno()))
            stack.callback(self.arms[side].close)

    def attach(self, loop: DeviceLoop[Any, Any], period: Callable[[float], float]) -> None:
        loop.cycle.ring, self._period = Ring(loop.record_type, _RING_TICKS), period

    def tick(self, now: float) -> float:
        took = self._period(now)
        for answer in self._answers:
            answer(now)
        return took


class _HotLoops:
    """Every tick gets a new command or state, which is twice as often as by default."""

    def __init__(self, settings: RobotSettings, clock: trio.testing.MockClock, stack: ExitStack) -> None:
        self._clock, self._rate_hz, self._host = clock, settings.servo.rate_hz, _Host(settings, stack)
        models = [local_arm(settings, side).model for side in settings.sides]
        self.loop = ServoLoop(settings, models, self._host.arms, effort_verified=True)
        self._host.attach(self.loop, partial(_time_robot, self.loop.cycle, self.loop.controller))
        source = self._host.arms[settings.sides[0]].capabilities.effort_source
        self.robot = Robot(self.loop, settings, models, source)
        self.before_tick: Callable[[float], None] = lambda now: None

    def run(self, seconds: float) -> list[float]:
        times = []
        for _ in range(round(seconds * self._rate_hz)):
            self._clock.jump(1.0 / self._rate_hz)
            self.before_tick(trio.current_time())
            times.append(self._host.tick(trio.current_time()))
        return times

    def start(self, *others: DeviceLoop[Any, Any]) -> None:
        self.run(0.3)
        for loop in (self.loop, *others):
            loop.submit(Order(Control.TORQUE_ON))
        self.run(0.3)

    def check(self) -> None:
        if (status := self.robot.status).mode != "following":
            why = status.reason or status.halted.finding.detail
            raise CmvrError(f"the robot that was timed was not following: {why}")


def _teleoperate(
    rate_hz: float, rounds: int, clock: trio.testing.MockClock, times: TickTimes, follower: str | None
) -> None:
    side = load_model(follower).side if follower else "right"
    rates = {"loop.rate_hz": rate_hz, "link.command_rate_hz": rate_hz}
    settings = load_ume_settings(None, rates | {"arms": side, f"{side}.follower_model": follower})
    robot = load_robot_settings(None, {"servo.rate_hz": rate_hz, "arms": side, f"{side}.model": follower})
    with ExitStack() as stack, PairedBus() as bare:
        hot, leader = _HotLoops(robot, clock, stack), _Host(settings, stack)
        ume, permit = UmeHapticLoop(settings, leader.arms), Permit(1, "bench", ClientKind.TELEOPERATOR, 1)
        leader.attach(ume, partial(_time_ume, ume.cycle, ume.controller))
        if wearer := leader.rigs[side].wearer:
            wearer.is_followed = lambda: ume.status is not None and ume.status.mode == "engaged"

        def lead(now: float) -> None:
            if status := hot.loop.status:
                ume.link.send(RobotView("bench", hot.robot.state(status, permit), now, round_trip=0.001))
            times.ume.append(leader.tick(now))
            if (intent := ume.outbox.peek()).engagement:
                hot.loop.link.send(
                    CommandSlot(permit, Setpoint(intent.number, now, now + 0.03, intent.target))
                )

        hot.before_tick = lead
        hot.start(ume)
        ume.submit(Order(Control.ENGAGE))
        hot.run(3.0)
        times.ume.clear()
        for _ in range(rounds):
            times.robot.extend(hot.run(_TICKS_A_ROUND / rate_hz))
            times.io.extend(bare.bare_exchange() for _ in range(_TICKS_A_ROUND))
        hot.check()
        if not ume.status or ume.status.feedback_level < 1.0:
            raise CmvrError("the exoskeleton that was timed was not giving feedback.")


def _follow_a_plan(rate_hz: float, rounds: int, clock: trio.testing.MockClock, times: TickTimes) -> None:
    crowd, seconds = Crowd(rate_hz), rounds * _TICKS_A_ROUND / rate_hz
    with ExitStack() as stack:
        hot, permit = _HotLoops(crowd.settings, clock, stack), Permit(1, "bench", ClientKind.PLANNER, 1)
        hot.start()
        plan = crowd.plan(trio.current_time(), hot.robot.status.reference, seconds + 1.0)
        hot.before_tick = lambda now: hot.loop.link.send(CommandSlot(permit, crowd.input(now, plan)))
        times.crowded.extend(hot.run(seconds))
        hot.check()


def measure_tick(rate_hz: float, rounds: int = _ROUNDS, follower: str | None = None) -> TickTimes:
    """The crowded scene is OpenArm's, so it is left out for another `follower`."""
    clock, times = trio.testing.MockClock(), TickTimes([], [], [], [])

    async def measure() -> None:
        clock.jump(time.monotonic() + _AHEAD)
        _teleoperate(rate_hz, rounds, clock, times, follower)
        if follower is None:
            _follow_a_plan(rate_hz, rounds, clock, times)

    trio.run(measure, clock=clock)
    return times
