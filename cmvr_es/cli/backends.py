"""Opens the arms that the settings name. This is the only place that asks whether an arm is simulated."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property, partial

from cmvr_es.backend.discovery import BUILT_IN, find_backend
from cmvr_es.base.call_graph import Function
from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.joints import Side
from cmvr_es.base.pacing import Clock
from cmvr_es.base.settings.common import EMULATOR_PREFIX, SIMULATED
from cmvr_es.base.settings.hardware_gate import makers
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.devices.adapter import adapter_mismatch
from cmvr_es.devices.arm import ArmSetup, RobotArm
from cmvr_es.devices.damiao.arm import OpenArm, UmeRobotArm
from cmvr_es.devices.damiao.motor import NO_MOTORS
from cmvr_es.devices.driver_process import DriverProcess
from cmvr_es.devices.drivers import driver_for
from cmvr_es.devices.port import OpenBus
from cmvr_es.devices.setup import arm_setup
from cmvr_es.devices.socketcan import exclusive_use, open_socketcan
from cmvr_es.edges.robot.loop import robot_entries
from cmvr_es.edges.ume.loop import ume_entries
from cmvr_es.sim.remote import UnixBus
from cmvr_es.sim.rig import Rig
from cmvr_es.sim.rigs import rig_for, rigs_for
from cmvr_es.sim.simulator import SIMULATOR_ENTRIES, Simulator


def entries_for(settings: RobotSettings | UmeSettings) -> list[Function]:
    """All that an edge with these settings needs compiled."""
    if isinstance(settings, UmeSettings):
        entries = ume_entries(on_sockets=True)
    else:
        entries = robot_entries(
            all(settings.arm(side).backend in (BUILT_IN, *makers()) for side in settings.sides)
        )
    is_simulated = any(settings.arm(side).interface == SIMULATED for side in settings.sides)
    return [*entries, *(SIMULATOR_ENTRIES if is_simulated else ())]


class Backends:
    """Everything that it opens is closed by `stack`."""

    def __init__(self, settings: RobotSettings | UmeSettings, clock: Clock, stack: ExitStack) -> None:
        self.rigs: dict[Side, Rig] = {}
        """The arms that are simulated in this process."""
        self._settings, self._clock, self._stack = settings, clock, stack

    def open_arms(self) -> dict[Side, RobotArm]:
        return {side: self.open_arm(side) for side in self._settings.sides}

    def open_arm(self, side: Side) -> RobotArm:
        settings, setup = self._settings, arm_setup(self._settings, side, self._clock)
        name = settings.arm(side).backend if isinstance(settings, RobotSettings) else BUILT_IN
        if setup.interface == SIMULATED and not setup.model.names_motors and name in (BUILT_IN, *makers()):
            arm: RobotArm = self._simulator.open_maker_arm(self._simulate(side), setup)
        elif name == BUILT_IN:
            arm = self._open_damiao(side, setup)
        elif name in makers():
            arm = self._open_makers(side, setup, name)
        else:
            arm = self._open_installed(side, setup, name)
        self._stack.callback(arm.close)
        return arm

    def _open_makers(self, side: Side, setup: ArmSetup, name: str) -> RobotArm:
        assert isinstance(self._settings, RobotSettings)
        if not (arm := self._settings.arm(side)).is_physical:
            place = "a network interface" if arm.ethercat else "the arm's IP address"
            raise InputError(f'{side}.interface: {name} needs {place}, or "sim" and its model.')
        self._stack.enter_context(exclusive_use(setup.interface))
        return DriverProcess(driver_for(self._settings, side), setup)

    def _open_installed(self, side: Side, setup: ArmSetup, name: str) -> RobotArm:
        backend = find_backend(name, f"{side}.backend")
        # We cannot tell what another package talks to, so it never gets past the hardware gate as simulated.
        if not self._settings.arm(side).is_physical:
            raise InputError(
                f"{side}.interface: {setup.interface!r} is for the built-in simulator, and the backend "
                f"{name!r} counts as hardware. Name its own interface, or remove {side}.backend."
            )
        self._stack.enter_context(exclusive_use(setup.interface))
        try:
            arm = backend(setup)
        except OSError as error:
            raise CmvrError(
                f"{side}.interface: {name} cannot open {setup.interface}: {error.strerror or error}. "
                "Check the name, the cable and the arm's power."
            ) from None
        if not isinstance(arm, RobotArm):
            raise CmvrError(
                f"{side}.backend: {name!r} made no RobotArm. Point its entry point at a subclass."
            )
        return arm

    def _open_damiao(self, side: Side, setup: ArmSetup) -> RobotArm:
        if not setup.model.names_motors:
            raise InputError(f"{side}.interface: {NO_MOTORS}")
        backend = UmeRobotArm if isinstance(self._settings, UmeSettings) else OpenArm
        adapter = setup.calibration.adapter if self._settings.arm(side).is_physical else None
        with explained_opening(side, setup.interface):
            arm = backend(setup, self.bus_opener(side), partial(adapter_mismatch, setup.interface, adapter))
        arm.fit_to_bus()
        return arm

    @cached_property
    def _simulator(self) -> Simulator:
        """It joins the stack before any simulated arm does, so it outlives them."""
        return self._stack.enter_context(closing(Simulator(self._settings.device.priority)))

    @cached_property
    def _in_scene(self) -> dict[Side, Rig]:
        return rigs_for(self._settings)

    def _simulate(self, side: Side) -> Rig:
        has_scene = isinstance(self._settings, RobotSettings) and self._settings.simulation.scene
        self.rigs[side] = self._in_scene[side] if has_scene else rig_for(self._settings, side)
        self._simulator.add(self.rigs[side])
        return self.rigs[side]

    def bus_opener(self, side: Side) -> OpenBus:
        interface = self._settings.arm(side).interface
        if interface == SIMULATED:
            return partial(self._simulator.open_bus, self._simulate(side))
        if interface.startswith(EMULATOR_PREFIX):
            path = interface.removeprefix(EMULATOR_PREFIX)
            # However the path is spelled, it is one bus.
            self._stack.enter_context(exclusive_use(os.path.realpath(path)))
            return partial(UnixBus, path)
        self._stack.enter_context(exclusive_use(interface))
        return partial(open_socketcan, interface)


@contextmanager
def explained_opening(side: Side, interface: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        emulated = interface.startswith(EMULATOR_PREFIX)
        fix = "Start `cmvr-es emulate` first." if emulated else "Check that `ip link` lists it, and as up."
        raise CmvrError(f"{side}.interface: cannot open {interface}: {error.strerror}. {fix}") from None
