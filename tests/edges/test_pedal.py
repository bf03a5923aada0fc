import math
import os
from contextlib import asynccontextmanager, closing

import pytest
import trio

from cmvr_es.base.channels import ToDevice
from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.common import PedalSettings
from cmvr_es.base.settings.keycodes import key_code
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.control.tick import Deadman
from cmvr_es.edges.pedal import EV_KEY, EV_SYN, INPUT_EVENT, SETTLING, SYN_DROPPED, SYN_REPORT, Pedal
from cmvr_es.edges.program import Program
from tests.worlds import following, world_with

STOP, HOLD, CLEAR, CLUTCH = 30, 48, 46, 32
PATIENCE = 0.1
DOWN, UP, REPEAT = (EV_KEY, HOLD, 1), (EV_KEY, HOLD, 0), (EV_KEY, HOLD, 2)
CLUTCH_DOWN, CLUTCH_UP = (EV_KEY, CLUTCH, 1), (EV_KEY, CLUTCH, 0)
DROPPED, REPORT = (EV_SYN, SYN_DROPPED, 0), (EV_SYN, SYN_REPORT, 0)


class Foot:
    """The kernel's end of the device."""

    def __init__(self, path):
        self.path = path
        os.mkfifo(path)
        self.plug()

    def plug(self):
        self.end = os.open(self.path, os.O_RDWR)

    def close(self):
        os.close(self.end)

    def send(self, *events):
        os.write(self.end, b"".join(INPUT_EVENT.pack(0, 0, *event) for event in events))


class Bench:
    def __init__(self, foot, **keys):
        keys = keys or {"hold_to_run": "key_b", "press": {"KEY_A": "estop", "46": "Clear"}}
        settings = PedalSettings(device=foot.path, **keys)
        self.foot, self.slot, self.now = foot, ToDevice(Deadman(), lambda _: None), 1.0
        self.pedal = Pedal(settings, ["estop", "clear", "clutch"], PATIENCE, self.slot)

    def poll(self, *events, after=0.01):
        if events:
            self.foot.send(*events)
        self.now += after
        return self.pedal.poll(self.now)

    def settle(self):
        assert [command for _ in range(60) for command in self.poll()] == []

    @property
    def held(self):
        return self.now < self.slot.peek().until


@pytest.fixture
def foot(tmp_path):
    with closing(Foot(tmp_path / "pedal")) as foot:
        yield foot


@pytest.fixture
def bench(foot):
    with closing((bench := Bench(foot)).pedal):
        yield bench


def test_a_press_gives_its_command_once_and_an_unbound_key_is_named(bench, caplog):
    caplog.set_level("INFO", "cmvr_es")
    bench.settle()
    assert bench.poll((4, 4, 458756), (EV_KEY, CLEAR, 1), REPORT) == ["clear"]
    assert bench.poll((EV_KEY, CLEAR, 2), (EV_KEY, CLEAR, 0), (EV_KEY, 183, 1)) == []
    assert "KEY_F13 (code 183) is not bound" in caplog.text


def test_a_stop_voids_what_came_with_it(bench):
    bench.settle()
    assert bench.poll((EV_KEY, STOP, 1), (EV_KEY, CLEAR, 1), DOWN) == ["estop"]


def test_a_pedal_that_is_down_at_the_start_starts_nothing_but_can_stop(bench):
    assert not bench.held
    assert bench.poll(DOWN, (EV_KEY, CLEAR, 1)) == []
    assert bench.poll((EV_KEY, STOP, 1)) == ["estop"]
    bench.settle()
    assert (bench.poll(REPEAT), bench.held) == ([], False)
    assert (bench.poll(UP, DOWN), bench.held) == (["engage"], True)
    assert (bench.poll(REPEAT), bench.held) == ([], True)
    assert (bench.poll(UP), bench.held) == ([], False)


def test_unplugging_releases_and_warns_and_replugging_needs_a_new_press(bench):
    bench.settle()
    bench.poll(DOWN)
    bench.foot.close()
    assert (bench.poll(), bench.held) == ([], False)
    bench.pedal.annotate(document := {"warnings": []})
    assert document["pedal"] == {"connected": False, "held": False}
    assert "unplugged" in document["warnings"][0]
    bench.settle()
    bench.foot.plug()
    bench.poll()
    assert (bench.poll(DOWN), bench.held) == ([], False)
    bench.settle()
    assert (bench.poll(UP, DOWN), bench.held) == (["engage"], True)


def test_dropped_events_count_as_a_release_and_a_stop(bench):
    bench.settle()
    bench.poll(DOWN)
    assert (bench.poll(DROPPED), bench.held) == (["estop"], False)
    assert (bench.poll(DOWN, REPORT, REPEAT), bench.held) == ([], False)
    assert bench.poll(UP, DOWN) == ["engage"]


def test_a_press_that_waited_out_a_stall_starts_nothing(bench):
    bench.settle()
    assert (bench.poll(DOWN, after=2 * PATIENCE), bench.held) == ([], False)


def test_doubt_about_the_clutch_pedal_keeps_the_robot_still(foot):
    with closing((bench := Bench(foot, hold_to_clutch="KEY_D", press={"KEY_A": "estop"})).pedal):
        assert bench.poll(CLUTCH_DOWN) == ["clutch"]
        assert bench.poll(CLUTCH_UP) == []
        bench.settle()
        assert bench.poll(CLUTCH_UP, CLUTCH_DOWN) == ["clutch"]
        assert bench.poll(CLUTCH_UP, after=2 * PATIENCE) == []
        assert bench.poll(CLUTCH_UP, (EV_KEY, STOP, 1)) == ["estop"]
        assert bench.poll(CLUTCH_DOWN, CLUTCH_UP) == ["unclutch"]
    with closing((bench := Bench(foot, hold_to_clutch="KEY_D")).pedal):
        bench.settle()
        assert bench.poll(DROPPED, CLUTCH_UP, REPORT) == ["clutch"]


def test_an_event_may_arrive_in_pieces(bench):
    bench.settle()
    event = INPUT_EVENT.pack(0, 0, *DOWN)
    for piece, commands in ((event[:7], []), (event[7:], ["engage"])):
        os.write(bench.foot.end, piece)
        assert bench.poll() == commands


@pytest.mark.parametrize(
    ("name", "command", "message"),
    [
        ("absent", "estop", "Plug it in"),
        ("file", "estop", "not an event device"),
        ("pedal", "go", "one of estop"),
    ],
)
def test_a_bad_device_or_command_is_refused_with_the_fix(foot, name, command, message):
    foot.path.with_name("file").touch()
    settings = PedalSettings(device=foot.path.with_name(name), press={"KEY_A": command})
    with pytest.raises(InputError, match=message):
        Pedal(settings, ["estop"], PATIENCE, ToDevice(Deadman(), lambda _: None))


@pytest.mark.parametrize(
    ("load", "pedal", "message"),
    [
        (load_ume_settings, {"hold_to_run": "left foot"}, "is not a key"),
        (load_ume_settings, {"press": {"9999": "estop"}}, "is not a key"),
        (load_ume_settings, {"hold_to_run": 48, "press": {"KEY_B": "estop"}}, "KEY_B is bound twice"),
        (load_ume_settings, {"hold_to_run": 48, "hold_to_clutch": 48}, "KEY_B is bound twice"),
        (load_robot_settings, {"hold_to_clutch": 48}, "hold_to_clutch"),
        (load_robot_settings, {"hold_to_run": 48}, "only the exoskeleton engages"),
    ],
)
def test_bad_bindings_are_refused(load, pedal, message):
    with pytest.raises(InputError, match=message):
        load(None, {"pedal": {"device": "pedal", **pedal}})


def test_names_have_the_kernels_codes():
    names = ("KEY_RIGHTBRACE", "KEY_BACKSLASH", "KEY_SPACE", "KEY_F10", "KEY_DELETE", "KEY_F24", "BTN_LEFT")
    assert [key_code(name) for name in names] == [27, 43, 57, 68, 111, 194, 0x110]


@asynccontextmanager
async def world_with_pedal(foot):
    """Yields the world, engaged by the pedal, and the pedal."""
    async with world_with() as world, trio.open_nursery() as nursery:
        program = Program(world.ume.edge, 4.0)
        settings = PedalSettings(device=foot.path, hold_to_run=HOLD)
        with closing(Pedal(settings, program.commands, PATIENCE, program.edge.loop.deadman)) as pedal:
            nursery.start_soon(pedal.run, program.handle)
            assert "pedal is not held" in await world.engage()
            await trio.sleep(SETTLING + 0.1)
            foot.send(DOWN)
            assert await world.until(lambda: world.ume.mode == "engaged", 5.0)
            yield world, pedal
            nursery.cancel_scope.cancel()


@pytest.mark.parametrize(
    ("event", "reason"), [("release", "not held"), ("unplug", "unplugged"), ("stall", "not read in time")]
)
async def test_hold_to_run_ends_the_engagement(autojump_clock, foot, event, reason):
    async with world_with_pedal(foot) as (world, pedal):
        if event == "release":
            foot.send(UP)
        elif event == "unplug":
            foot.close()
        else:
            pedal.poll = lambda now: []
        await trio.sleep(0.02 + PATIENCE * (event == "stall"))
        assert (world.ume.mode, reason in world.ume.reason) == ("floating", True)
        assert await world.until(lambda: world.robot.mode == "holding", 1.0)
        assert reason in await world.ume.command("engage")
        if event == "unplug":
            foot.plug()


async def test_a_pedal_held_through_a_stop_does_not_engage_again(autojump_clock, foot):
    async with world_with_pedal(foot) as (world, _):
        await world.robot.command("disengage")
        foot.send(REPEAT)
        await trio.sleep(0.5)
        assert (world.ume.mode, world.robot.mode) == ("floating", "holding")


@pytest.mark.slow
async def test_the_robot_stands_still_while_the_clutch_pedal_is_down(autojump_clock, foot):
    async with world_with(*following("xarm6")) as world, trio.open_nursery() as nursery:

        async def travel():
            """Radians that the physics moves in half a second, while the wearer swings."""
            angles = world.robot.rigs["right"].plant.angles
            before = angles[:6]
            await trio.sleep(0.5)
            return math.dist(before, angles[:6])

        program = Program(world.ume.edge, 4.0)
        settings = PedalSettings(device=foot.path, hold_to_clutch=CLUTCH)
        with closing(Pedal(settings, program.commands, PATIENCE, program.edge.loop.deadman)) as pedal:
            nursery.start_soon(pedal.run, program.handle)
            assert "engaged" in await world.ume.command("clutch")
            assert await world.engage() is None
            await trio.sleep(1.0)
            foot.send(CLUTCH_DOWN)
            await trio.sleep(0.7)
            assert (program.document()["clutched"], await travel() < 0.005) == (True, True)
            foot.send(CLUTCH_UP)
            assert await travel() > 0.05
            assert (program.document()["clutched"], world.ume.mode) == (False, "engaged")
            nursery.cancel_scope.cancel()


async def test_the_robots_own_commands_can_be_bound_before_it_runs(autojump_clock):
    async with world_with() as world:
        arms = world.robot.edge.loop.arms
        unstarted = type(world.robot.edge)(world.robot.settings, arms, world.network.serve)
        assert "home" in Program(unstarted, 4.0).commands
