"""Crashes and shutdowns, on the mock clock, judged by the frames that the cable took."""

import errno
import logging
import signal
from contextlib import asynccontextmanager

import pytest
import trio

from cmvr_es.base.pacing import edge_clock, pace_in_task
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.cli.console import leaves
from cmvr_es.control.robot.controller import RobotController
from cmvr_es.control.ume.controller import UmeController
from cmvr_es.devices.damiao.arm import OpenArm, UmeRobotArm
from cmvr_es.devices.damiao.codec import DISABLE
from cmvr_es.devices.port import CanPort
from cmvr_es.devices.setup import arm_setup
from cmvr_es.edges.control import bound_socket
from cmvr_es.edges.program import Program
from cmvr_es.edges.robot.service import RobotEdge
from cmvr_es.edges.ume.service import UmeEdge
from cmvr_es.sim.cable import Cable
from cmvr_es.sim.network import Network
from cmvr_es.sim.rigs import rig_for
from tests.processes import short_folder
from tests.worlds import ROBOT, UME

BUDGET = 4.0
each_edge = pytest.mark.parametrize("name", ["robot", "ume"])


class BugError(Exception):
    pass


def crash(*arguments):
    raise BugError


@pytest.fixture(autouse=True)
def _surroundings(caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr("cmvr_es.edges.program.has_keyboard", lambda: False)
    interrupt = signal.getsignal(signal.SIGINT)
    yield
    signal.signal(signal.SIGINT, interrupt)  # A program that goes over its budget gives this one up.


class Run:
    """One program with its motors enabled, and what became of it."""

    def __init__(self, name, overrides=None):
        load, rates = (load_robot_settings, ROBOT) if name == "robot" else (load_ume_settings, UME)
        settings = load(None, rates | (overrides or {}))
        self.cable = Cable(rig_for(settings, "right"), edge_clock())
        setup, network = arm_setup(settings, "right", edge_clock()), Network()
        self._arm = (OpenArm if name == "robot" else UmeRobotArm)(setup, self.cable.open)
        if name == "robot":
            edge = RobotEdge(settings, {"right": self._arm}, network.serve)
        else:
            edge = UmeEdge(settings, {"right": self._arm}, network.connect)
        self.program = Program(edge, BUDGET)
        self.errors, self.frames, self.stalled_until = [], [], 0.0

    @asynccontextmanager
    async def powered(self):
        """The body must bring about the program's end. Leaving waits for it."""
        with short_folder() as folder, bound_socket(folder / "control") as control, trio.fail_after(20):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._run, control)
                await trio.sleep(0.2)
                assert (await self.program.handle("torque-on", {}))["ok"]
                await trio.sleep(0.6)
                self.cable.sent_taps.append(lambda *frame: self.frames.append(frame))
                self.stop_began = trio.current_time()
                yield self

    async def _run(self, control):
        async def pace(tick, schedule, compiled_loop=None):
            await pace_in_task(lambda now: now < self.stalled_until or tick(now), schedule)

        try:
            await self.program.run(pace, control)
        except Exception as error:
            self.errors = list(leaves(error))
        self.ended = trio.current_time()
        self._arm.close()

    @property
    def disabled_at(self):
        """By motor."""
        return {motor: time for time, motor, data in self.frames if data == DISABLE}

    def assert_lowered_then_disabled(self):
        assert [motor.status for motor in self.cable.rig.motors] == [0] * 8
        assert self.stop_began + 0.4 < min(self.disabled_at.values()), "it went limp at once"
        assert self.ended < self.stop_began + BUDGET

    def untruths(self, log):
        """Invariant 12: what the program said about its shutdown, against what happened."""
        times = list(self.disabled_at.values())
        all_taken = len(times) == 8 and min(times) == max(times)  # As one batch: a retry does not count.
        late = self.ended - self.stop_began > BUDGET
        checks = {
            "the report of Disable": ("Disable sent" in log) == all_taken != ("NOT be sent" in log),
            "the report of the budget": ("over its budget" in log) == late,
            "the exit status": bool(self.errors) == (late or not all_taken),
            "a claim of confirmation": "confirmed" not in log,
        }
        return [name for name, holds in checks.items() if not holds]


@each_edge
async def test_a_crash_in_the_tick_lowers_the_arm_without_it(name, monkeypatch, caplog, autojump_clock):
    async with Run(name).powered() as run:
        monkeypatch.setattr(RobotController if name == "robot" else UmeController, "step", crash)
    run.assert_lowered_then_disabled()
    assert [type(error) for error in run.errors] == [BugError]
    assert "right arm: Disable sent" in caplog.text


@each_edge
async def test_lowering_without_the_tick_still_passes_the_last_check(name, monkeypatch, autojump_clock):
    sent = []
    async with Run(name).powered() as run:
        servo = run._arm.servo
        run._arm.servo = lambda now, command: (sent.append(command), servo(now, command))
        lowering = run.program.edge.loop._last_resort.lowering
        damping, lowering.damping[0] = tuple(lowering.damping[:8]), 99.0
        monkeypatch.setattr(RobotController if name == "robot" else UmeController, "step", crash)
    assert {command.kd for command in sent} == {damping}
    run.assert_lowered_then_disabled()


async def test_a_crash_in_the_tick_leaves_a_robot_holding_if_its_settings_say_so(
    monkeypatch, caplog, autojump_clock
):
    async with Run("robot", {"hardware.on_exit": "hold"}).powered() as run:
        monkeypatch.setattr(RobotController, "step", crash)
    assert [type(error) for error in run.errors] == [BugError]
    for motor in run.cable.rig.motors:
        _, speed, stiffness, *_ = motor.target(run.ended)
        assert (motor.status, stiffness > 0, abs(speed) < 0.02) == (1, True, True)
    assert "Disable" not in caplog.text


@each_edge
async def test_a_crash_in_the_link_ends_in_a_stop(name, monkeypatch, autojump_clock):
    run, now = Run(name), trio.Event()

    async def link(task_status):
        task_status.started()
        await now.wait()
        crash()

    monkeypatch.setattr(run.program.edge, "_run_link", link)
    async with run.powered():
        now.set()
    run.assert_lowered_then_disabled()
    assert [type(error) for error in run.errors] == [BugError]


async def test_a_crash_in_an_observer_is_reported_and_stops_nothing(caplog, autojump_clock):
    run, now, survivors = Run("ume"), trio.Event(), []

    async def broken():
        await now.wait()
        crash()

    async def sound():
        await now.wait()
        await trio.sleep(0.1)
        survivors.append(run.program.document()["mode"])

    run.program.observers += [broken, sound]
    async with run.powered():
        now.set()
        await trio.sleep(0.2)
        assert not run.program.edge.loop.exiting
        signal.raise_signal(signal.SIGTERM)
    assert (survivors, run.errors) == (["floating"], [])
    assert "an observer crashed" in caplog.text


def nothing(run):
    pass


def link_down(run):
    run.cable.error = errno.ENETDOWN


def half_of_the_disables_refused(run):
    def refuse_the_rest(time, motor, data):
        if (motor, data) == (4, DISABLE):
            run.cable.refuse_after = 0

    run.cable.sent_taps.append(refuse_the_rest)


def thread_stalled_past_the_budget(run):
    run.stalled_until = trio.current_time() + BUDGET + 0.1


async def shut_down(name, trouble):
    async with Run(name).powered() as run:
        trouble(run)
        signal.raise_signal(signal.SIGTERM)
    return run


@each_edge
@pytest.mark.parametrize(
    ("trouble", "error"),
    [
        (nothing, ""),
        (link_down, "Cut their power"),
        (half_of_the_disables_refused, "Cut their power"),
        (thread_stalled_past_the_budget, "over device.shutdown_budget_s"),
    ],
)
async def test_a_shutdown_reports_only_what_happened(name, trouble, error, caplog, autojump_clock):
    run = await shut_down(name, trouble)
    assert run.untruths(caplog.text) == []
    assert [error in str(raised) for raised in run.errors] == ([True] if error else [])


async def test_the_check_notices_a_port_that_calls_a_partial_batch_sent(monkeypatch, caplog, autojump_clock):
    send = CanPort.send

    def optimistic(port, frames, deadline):
        send(port, frames, deadline)
        return len(frames)

    monkeypatch.setattr(CanPort, "send", optimistic)
    run = await shut_down("ume", half_of_the_disables_refused)
    assert run.untruths(caplog.text) == ["the report of Disable", "the exit status"]


async def test_the_check_notices_a_shutdown_that_is_not_timed(caplog, autojump_clock):
    def untimed(run):
        run.program._budget = float("inf")
        thread_stalled_past_the_budget(run)

    run = await shut_down("ume", untimed)
    assert run.untruths(caplog.text) == ["the report of the budget", "the exit status"]
