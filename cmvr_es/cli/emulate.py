"""`cmvr-es emulate`: an edge's motors, as a process of their own."""

import signal
import socket
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Annotated

import trio
import typer

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.settings.common import EMULATOR_PREFIX, SIMULATED
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.cli.hand import check_emulable, hand_socket
from cmvr_es.cli.options import ArmsOption
from cmvr_es.cli.settings import load_either
from cmvr_es.edges.control import bound_socket, serve_control
from cmvr_es.sim.motor import CAN_BR, CLASSIC_BR
from cmvr_es.sim.remote import accept_wires, move_hand, open_virtual_can
from cmvr_es.sim.rigs import fresh_rig, rig_for
from cmvr_es.sim.simulator import Simulator


def emulate(
    settings: Annotated[Path, typer.Option(metavar="FILE", help="The edge's own settings file.")],
    arms: ArmsOption = None,
    fresh: Annotated[
        int | None,
        typer.Option(
            metavar="SEED", help="Be a newly assembled arm: unknown zeros and directions, no TIMEOUT."
        ),
    ] = None,
    classic: Annotated[
        bool, typer.Option("--classic", help="Be set to 1 Mbit/s, and answer in classic CAN frames.")
    ] = False,
) -> None:
    """Emulate the motors on the interfaces that the settings name: unix:PATH, or a vcan device."""
    loaded = load_either(settings, {"arms": arms})
    check_emulable(loaded)
    trio.run(_emulate, loaded, fresh, classic)


async def _emulate(settings: RobotSettings | UmeSettings, seed: int | None, classic: bool) -> None:
    with (
        trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals,
        ExitStack() as stack,
    ):
        simulator = stack.enter_context(closing(Simulator(settings.device.priority)))
        async with trio.open_nursery() as nursery:
            for side in settings.sides:
                rig = rig_for(settings, side) if seed is None else fresh_rig(settings, side, seed)
                for motor in rig.motors if classic else ():
                    motor.store(CAN_BR, CLASSIC_BR)
                simulator.add(rig)
                interface = settings.arm(side).interface
                if interface.startswith(EMULATOR_PREFIX):
                    path = Path(interface.removeprefix(EMULATOR_PREFIX))
                    listener = stack.enter_context(bound_socket(path, socket.SOCK_SEQPACKET))
                    nursery.start_soon(accept_wires, listener, partial(simulator.plug_in, rig))
                else:
                    simulator.plug_in(rig, _virtual_can(side, interface))
                hand = stack.enter_context(bound_socket(hand_socket(interface)))
                nursery.start_soon(serve_control, hand, partial(move_hand, rig))
                print(f"emulating the {settings.edge}'s {side} arm on {interface}", file=sys.stderr)
            await anext(signals)
            nursery.cancel_scope.cancel()


def _virtual_can(side: str, interface: str) -> socket.socket:
    # Made-up replies must never reach a bus that has real motors on it.
    if interface == SIMULATED or not interface.startswith("vcan"):
        raise InputError(
            f'{side}.interface: cannot emulate on {interface!r}. Use "unix:PATH" or a vcan device.'
        )
    try:
        return open_virtual_can(interface)
    except OSError as error:
        raise CmvrError(
            f"cannot open {interface}: {error.strerror}. "
            f"Make it with `ip link add {interface} mtu 72 up type vcan`."
        ) from None
