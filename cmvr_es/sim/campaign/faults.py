"""The faults. Each strikes a running world, and returns once its cause has gone away again."""

import contextlib
import errno
import math
from collections.abc import Awaitable, Callable
from random import Random
from typing import Any

import trio

from cmvr_es.base import messages as m
from cmvr_es.base.errors import LinkError, ProtocolError
from cmvr_es.base.identity import identities
from cmvr_es.base.joints import zeros
from cmvr_es.sim.cable import CONTROLLER_TROUBLE, Cable
from cmvr_es.sim.motor import CTRL_MODE, EmulatedMotor
from cmvr_es.sim.world import Host, World
from cmvr_es.wire.session import ClientSession

Fault = Callable[[World, Random], Awaitable[None]]
FAULTS: dict[str, Fault] = {}


def fault(strike: Fault) -> Fault:
    FAULTS[strike.__name__] = strike
    return strike


def _host(world: World, rng: Random) -> Host[Any]:
    hosts: list[Host[Any]] = [world.robot, world.ume]
    return rng.choice(hosts)


def _cable(world: World, rng: Random) -> Cable:
    return rng.choice(list((_host(world, rng).cables or world.ume.cables).values()))


def _motor(world: World, rng: Random) -> EmulatedMotor:
    return rng.choice(_cable(world, rng).rig.motors)


async def while_set(target: object, name: str, value: object, seconds: float) -> None:
    before = getattr(target, name)
    setattr(target, name, value)
    await trio.sleep(seconds)
    setattr(target, name, before)


async def _spoil_commands(world: World, seconds: float, spoil: Callable[[m.Command], m.Command]) -> None:
    def tamper(frame: m.ClientFrame) -> list[m.ClientFrame]:
        return [frame._replace(body=spoil(frame.body)) if isinstance(frame.body, m.Command) else frame]

    await while_set(world.network.connections["ume"].up, "tamper", tamper, seconds)


async def _spoil_states(world: World, seconds: float, spoil: Callable[[m.State], m.State]) -> None:
    def tamper(frame: m.RobotFrame) -> list[m.RobotFrame]:
        return [frame._replace(body=spoil(frame.body)) if isinstance(frame.body, m.State) else frame]

    await while_set(world.network.connections["ume"].down, "tamper", tamper, seconds)


def _teleoperator(world: World) -> m.Open:
    return m.Open(m.PROTOCOL_VERSION, m.ClientKind.TELEOPERATOR, 100.0, identities(world.ume.settings))


@fault
async def link_cut(world: World, rng: Random) -> None:
    world.network.connections["ume"].cut()
    await while_set(world.network, "unreachable_until", math.inf, rng.uniform(0.0, 0.2))


@fault
async def link_half_open(world: World, rng: Random) -> None:
    world.network.connections["ume"].stall(math.inf)
    await trio.sleep(0.25)


@fault
async def stall_then_burst(world: World, rng: Random) -> None:
    world.network.connections["ume"].up.stalled_until = trio.current_time() + (
        stall := rng.uniform(0.02, 0.25)
    )
    await trio.sleep(stall)


@fault
async def client_never_reads(world: World, rng: Random) -> None:
    world.network.connections["ume"].down.stalled_until = math.inf
    await trio.sleep(0.4)


@fault
async def growing_delay(world: World, rng: Random) -> None:
    before, growth = world.network.delay, rng.uniform(0.0002, 0.003)
    for _ in range(40):
        world.network.delay += growth
        await trio.sleep(0.01)
    world.network.delay = before


@fault
async def peer_frozen(world: World, rng: Random) -> None:
    _host(world, rng).thread_stalled_until = trio.current_time() + (frozen := rng.uniform(0.02, 0.3))
    world.network.connections["ume"].stall(frozen)
    await trio.sleep(frozen)


@fault
async def device_thread_stalled(world: World, rng: Random) -> None:
    _host(world, rng).thread_stalled_until = trio.current_time() + (stall := rng.uniform(0.01, 0.2))
    await trio.sleep(stall)


@fault
async def edge_killed(world: World, rng: Random) -> None:
    world.network.connections["ume"].cut()  # It gets no chance to say goodbye.
    await (host := _host(world, rng)).kill()
    await trio.sleep(rng.uniform(0.01, 0.2))
    await host.start()


@fault
async def edge_restarted(world: World, rng: Random) -> None:
    host = _host(world, rng)
    host.edge.loop.exit()
    with trio.fail_after(host.settings.device.shutdown_budget_s):
        await host.stopped()
    await host.start()


@fault
async def second_client(world: World, rng: Random) -> None:
    """It asks for the lease, and commands a wild pose whether or not it gets it."""
    joints = world.robot.settings.joint_count * len(world.robot.rigs)
    wild = m.Command(0.03, tuple(rng.uniform(-9, 9) for _ in range(joints)), zeros(joints))
    with contextlib.suppress(LinkError):
        async with world.network.connect("second") as stream:
            session = await ClientSession.open(stream, _teleoperator(world))
            await session.send(m.Engage(1))
            for _ in range(15):
                await session.receive()
                await session.send(wild)


@fault
async def mismatched_client(world: World, rng: Random) -> None:
    request = _teleoperator(world)
    field = rng.choice(["model_hash", "units", "calibration_hash", "leader_calibration_hash", "joints"])
    wrong: dict[str, Any] = {field: getattr(request.arms[0], field)[::-1]}
    arms = (request.arms[0]._replace(**wrong), *request.arms[1:])
    with contextlib.suppress(LinkError):
        async with world.network.connect("stranger") as stream:
            await ClientSession.open(stream, request._replace(arms=arms))


@fault
async def message_flood(world: World, rng: Random) -> None:
    with contextlib.suppress(LinkError):
        async with world.network.connect("flood") as stream:
            session = await ClientSession.open(stream, _teleoperator(world))
            for _ in range(1000):
                await session.send(m.Heartbeat())


@fault
async def bad_sequence(world: World, rng: Random) -> None:
    tampers: list[Callable[[m.ClientFrame], list[m.ClientFrame]]] = [
        lambda frame: [frame, frame],
        lambda frame: [frame._replace(sequence=frame.sequence + 1), frame],
        lambda frame: [frame._replace(session="0ther")],
    ]
    await while_set(world.network.connections["ume"].up, "tamper", rng.choice(tampers), 0.15)


@fault
async def malformed_command(world: World, rng: Random) -> None:
    tail = rng.choice([(math.nan,), (math.inf,), (), (0.0, 0.0)])
    await _spoil_commands(world, 0.1, lambda command: command._replace(q=command.q[:-1] + tail))


@fault
async def zero_validity(world: World, rng: Random) -> None:
    await _spoil_commands(world, rng.uniform(0.02, 0.2), lambda command: command._replace(valid_for=0.0))


@fault
async def huge_validity_then_silence(world: World, rng: Random) -> None:
    await _spoil_commands(world, 0.03, lambda command: command._replace(valid_for=4000.0))
    await stall_then_burst(world, rng)


@fault
async def undecodable_message(world: World, rng: Random) -> None:
    connection, garbage = world.network.connections["ume"], ProtocolError("a message could not be decoded")
    await while_set(
        connection.up if rng.random() < 0.5 else connection.down, "tamper", lambda _: [garbage], 0.05
    )


@fault
async def peer_clock_step(world: World, rng: Random) -> None:
    step = rng.choice([-1e6, 3600.0, 1e9])
    await _spoil_states(world, 0.1, lambda state: state._replace(time=state.time + step))


@fault
async def invalid_effort(world: World, rng: Random) -> None:
    count = world.robot.settings.joint_count
    nonsense = tuple(15.0 * (joint == count // 2 - 1) for joint in range(count)) * len(world.robot.rigs)
    await _spoil_states(world, 0.3, lambda state: state._replace(effort_valid=False, effort=nonsense))


@fault
async def held_back_without_effort(world: World, rng: Random) -> None:
    def spoil(state: m.State) -> m.State:
        reference = tuple(q - 0.5 for q in state.reference)
        return state._replace(effort_valid=False, held_back=True, reference=reference)

    await _spoil_states(world, 0.3, spoil)


@fault
async def lost_reply(world: World, rng: Random) -> None:
    _cable(world, rng).to_lose[rng.randint(0x11, 0x18)] += 1


@fault
async def run_of_lost_replies(world: World, rng: Random) -> None:
    cable = _cable(world, rng)
    cable.to_lose[rng.randint(0x11, 0x18)] += 1000
    await trio.sleep(0.15)
    cable.to_lose.clear()


@fault
async def late_replies(world: World, rng: Random) -> None:
    await while_set(_cable(world, rng), "held_until", math.inf, rng.uniform(0.005, 0.08))


@fault
async def duplicate_reply(world: World, rng: Random) -> None:
    _cable(world, rng).to_double[rng.randint(0x11, 0x18)] += 3


@fault
async def foreign_and_error_frames(world: World, rng: Random) -> None:
    cable = _cable(world, rng)
    for _ in range(5):
        cable.inject(rng.randint(0x100, 0x700), rng.randbytes(rng.randint(0, 8)))
        cable.inject(CONTROLLER_TROUBLE, is_error=True)


@fault
async def partly_sent_batch(world: World, rng: Random) -> None:
    _cable(world, rng).refuse_after = rng.randint(1, 7)


@fault
async def bus_off(world: World, rng: Random) -> None:
    (cable := _cable(world, rng)).go_bus_off()
    await trio.sleep(0.15)
    cable.bus_off = False


@fault
async def link_down_or_unplugged(world: World, rng: Random) -> None:
    await while_set(_cable(world, rng), "error", rng.choice([errno.ENETDOWN, errno.ENODEV]), 0.15)


@fault
async def another_commander(world: World, rng: Random) -> None:
    _cable(world, rng).inject(rng.randint(1, 8), bytes.fromhex("7fff7ff0000007ff"))


@fault
async def power_cut(world: World, rng: Random) -> None:
    (cable := _cable(world, rng)).cut_power()
    await trio.sleep(rng.uniform(0.005, 0.2))
    cable.restore_power()


@fault
async def motor_fault_status(world: World, rng: Random) -> None:
    _motor(world, rng).trip(rng.randint(2, 15))


@fault
async def over_temperature(world: World, rng: Random) -> None:
    await while_set(_motor(world, rng), rng.choice(["mos_temperature", "coil_temperature"]), 105, 0.1)


@fault
async def position_jump(world: World, rng: Random) -> None:
    await while_set(_motor(world, rng), "zero", rng.choice([-2.0, 1.0, math.tau]), rng.uniform(0.005, 0.1))


@fault
async def follower_stops_tracking(world: World, rng: Random) -> None:
    registers = rng.choice(rng.choice(list(world.robot.cables.values())).rig.motors).registers
    registers[CTRL_MODE] = 2  # It goes on answering, and discards what it is told.
    await trio.sleep(0.4)
    registers[CTRL_MODE] = 1
