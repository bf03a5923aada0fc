"""The `ethercat` backend, as it runs in the driver's process. Any fault stops the whole arm."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import ArmReading, ServoCommand, zeros
from cmvr_es.base.messages import EffortSource
from cmvr_es.base.models.rigid_body import RigidBody
from cmvr_es.base.settings.ethercat import EthercatSettings
from cmvr_es.base.settings.robot import ServoSettings
from cmvr_es.devices.arm import ArmSetup, Capabilities, ServoStyle
from cmvr_es.devices.driver_process import BlockingArm
from cmvr_es.devices.ethercat.chain import Chain
from cmvr_es.devices.ethercat.cia402 import Mode
from cmvr_es.devices.ethercat.commissioning import PERIOD_NS, drive_name
from cmvr_es.devices.ethercat.drives import Drives, Phase, Trouble

_FLUSHING_CYCLES = 3
"""For each drive, after a reset. A drive queues its emergency messages, and gives one at a time."""


class EthercatArm(BlockingArm):
    """Every call that waits keeps the cycle going meanwhile, unless it sets the chain up again."""

    confirms_disable = True

    def __init__(self, settings: EthercatSettings, servo: ServoSettings, setup: ArmSetup) -> None:
        self._settings, self._servo, self._setup = settings, servo, setup
        self._mode, self._joints = Mode[settings.mode.upper()], setup.model.joint_names
        self.capabilities = Capabilities(
            self._joints,
            ServoStyle.TIMED_GROUP,
            1e9 / PERIOD_NS,
            EffortSource.MOTOR_CURRENT,
            position_controlled=self._mode is Mode.POSITION,
            has_brakes=True,
        )
        self._body, self._none = RigidBody(setup.loaded_model or setup.model), zeros(len(self._joints))
        self._body.torque(self._none, self._none)  # The first call is the slow one.
        self._chain: Chain | None = None
        self._fault: str | None = None
        self._measured_at, self._lost_before = 0.0, 0
        with self._naming_the_interface():
            self._connect()

    def start(self) -> None:
        with self._naming_the_interface():
            self._start()

    def read(self, now: float) -> ArmReading:
        self._cycle()
        each, phase, chain = self._drives.each, self._drives.phase, self._chain
        return ArmReading(
            self._measured_at,
            tuple(drive.q for drive in each),
            tuple(drive.dq for drive in each),
            tuple(drive.torque for drive in each),
            self._none,
            (phase is Phase.ON,) * len(each),
            busy=chain is not None and phase not in (Phase.OFF, Phase.ON),
            fault=self._fault,
            lost_replies=self._lost_before + (chain.lost_frames if chain else 0),
        )

    def servo(self, now: float, command: ServoCommand) -> None:
        if math.isfinite(sum(map(sum, command))):
            self._drives.follow(command)
        else:
            self._latch("a command was not finite: please report this")

    def note_stall(self) -> None:
        if self._drives.phase in (Phase.ENABLING, Phase.ON):
            cause = f"robot-edge sent no command for {self._setup.device.watchdog_ms:g} ms"
            self._latch(f"{cause}, so the drives were stopped: find what held it up")

    def torque_on(self, now: float) -> None:
        if not self._fault:
            q, servo = tuple(drive.q for drive in self._drives.each), self._servo
            hold = ServoCommand(q, self._none, servo.kp, servo.kd, self._body.torque(q, self._none))
            self._drives.enable(time.monotonic(), hold)

    def torque_off(self, now: float) -> bool:
        """Returns once the arm has stopped, with whether every drive's status word says that it is
        disabled."""
        self._drives.stop(time.monotonic())
        while self._chain and self._drives.are_stopping:
            self._cycle()
        return self._chain is not None and self._drives.are_disabled

    def clear_fault(self, now: float) -> None:
        if not self._fault:
            return
        self.torque_off(now)
        try:
            if not self._chain or self._chain.trouble:
                self._disconnect()
                self._connect()
                self._start()
            self._reset()
            self._fault = None  # If the cause is still there, the next cycle finds it.
        except CmvrError as error:
            self._fault = None
            self._latch(str(error))

    def close(self) -> None:
        self.torque_off(self._setup.clock())
        self._disconnect()

    def _connect(self) -> None:
        self._chain = chain = Chain(self._setup, self._settings)
        with self._disconnecting_on_error():
            chain.scan()
            chain.configure()
        self._drives = Drives(self._setup.model, self._setup.calibration, chain.figures, self._mode)

    def _start(self) -> None:
        assert self._chain
        with self._disconnecting_on_error():
            self._chain.start(self._exchange)
        self.is_pacing = True

    def _disconnect(self) -> None:
        if self._chain:
            self._lost_before += self._chain.lost_frames
            self._chain.close()
        self._chain, self.is_pacing = None, False

    def _reset(self) -> None:
        assert self._chain
        self._drives.reset(time.monotonic())
        while self._drives.phase is Phase.RESETTING and not self._chain.trouble:
            self._exchange()
        for index in [*range(len(self._joints))] * _FLUSHING_CYCLES:
            self._exchange()
            self._chain.emergency(ask=index)
        self._chain.forget_emergencies()

    def _exchange(self) -> Trouble | None:
        assert self._chain
        inputs = self._chain.exchange(self._drives.outputs(time.monotonic()))
        if inputs is None:
            return None
        if None not in inputs:
            self._measured_at = self._setup.clock()
        return self._drives.take(time.monotonic(), inputs)

    def _cycle(self) -> None:
        if not (chain := self._chain):
            return
        trouble = self._exchange()
        if self._fault:
            return
        if trouble and not chain.trouble:
            chain.check_states()  # A drive that leaves OP faults too, and its AL status says why.
        if words := chain.trouble or (self._in_words(chain, trouble) if trouble else chain.emergency()):
            self._latch(words)

    def _in_words(self, chain: Chain, trouble: Trouble) -> str:
        emergency = chain.emergency(ask=trouble.drive) if trouble.is_vague else None
        return emergency or f"{drive_name(self._joints, trouble.drive)} {trouble.words}"

    def _latch(self, words: str) -> None:
        self._fault = self._fault or f"{self._setup.interface}: {words}, then send clear"
        self._drives.stop(time.monotonic())

    @contextmanager
    def _disconnecting_on_error(self) -> Iterator[None]:
        try:
            yield
        except CmvrError:
            self._disconnect()
            raise

    @contextmanager
    def _naming_the_interface(self) -> Iterator[None]:
        try:
            yield
        except CmvrError as error:
            raise CmvrError(f"{self._setup.interface}: {error}") from None
