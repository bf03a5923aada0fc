"""The EtherCAT master: finds the drives, takes them to OP, exchanges each cycle's frame, and says what broke.

pysoem holds the GIL while it waits. That holds nothing up, because the driver's process has one thread.
"""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.settings.ethercat import EthercatSettings
from cmvr_es.devices.arm import ArmSetup
from cmvr_es.devices.ethercat.beat import Beat
from cmvr_es.devices.ethercat.cia402 import error_in_words
from cmvr_es.devices.ethercat.commissioning import (
    PATIENCE_US,
    PERIOD_NS,
    Commissioning,
    Identity,
    drive_name,
    mismatch,
)
from cmvr_es.devices.ethercat.process_data import Figures, Inputs, Layout, Outputs
from cmvr_es.devices.makers.arm import import_sdk

_ABSENT, _INIT, _PRE_OP, _SAFE_OP, _OP, _STATE_BITS, _ERROR_BIT = 0, 1, 2, 4, 8, 0x0F, 0x10
_STATE_NAMES = {_INIT: "INIT", _PRE_OP: "PRE-OP", _SAFE_OP: "SAFE-OP", _OP: "OP"}
_AL_STATUS, _MAILBOX_STATUS, _MAILBOX_IS_FULL = 0x0130, 0x080D, 0x08
_NO_FRAME = -1
_CHANGING_STATE = 3.0
"""Seconds."""
_SETTLING_CYCLES = 200
"""In SAFE-OP. SOEM starts SYNC0 after 100 ms, and every frame brings the clocks closer."""
_FIRST_WAIT_US, _WAITS = 2000, 8
"""For a frame; and after a loss, into how many waits `device.reply_timeout_ms` is cut. SOEM tells frames
apart by one of 16 numbers, so with more than that outstanding it would take a late answer for a fresh one."""
_POLL_EVERY = 5
"""Cycles between two extra frames, which look for a drive's emergency message or at its state."""
_PUNCTUALITY = "use a real-time kernel, and allow device.priority"
_FIXES = {
    0x001A: _PUNCTUALITY,
    0x001B: "check the cables, and what held this computer up for longer than hardware.motor_timeout_ms",
    **dict.fromkeys((0x002C, 0x002D, 0x0032, 0x0033, 0x0034), _PUNCTUALITY),
}
"""By AL status code."""
_NO_PERMISSION = (
    "no permission for raw sockets: give the program CAP_NET_RAW and CAP_NET_ADMIN, "
    "as docs/how-to/ethercat.md shows"
)


class Chain:
    """Call `scan`, `configure` and `start` in turn, and then `exchange` without a pause."""

    def __init__(self, setup: ArmSetup, settings: EthercatSettings) -> None:
        self._setup, self._settings, self._joints = setup, settings, setup.model.joint_names
        self._soem = import_sdk("pysoem", "ethercat")
        self._patience = setup.device.reply_timeout_ms / 1e3
        self.found: list[Identity] = []
        self.figures: list[Figures] = []
        self.clocks: list[bool] = []
        self.lost_frames = 0
        self.trouble: str | None = None
        """The first, with its fix. Only a new `Chain` is without it again."""
        self._layouts: list[tuple[Layout, Layout]] = []
        self._emergencies: dict[int, int] = {}
        self._is_heard = [True] * len(self._joints)
        self._beat, self._is_running, self._was_lost = Beat(time.monotonic_ns()), False, False
        self._cycles, self._counter, self._answered_at = 0, 0, 0.0
        self._wait_for_frames(PATIENCE_US)
        self._master = self._open(setup.interface)

    def _open(self, interface: str) -> Any:
        try:
            socket.if_nametoindex(interface)
        except OSError:
            raise CmvrError("there is no such network interface: give one that `ip link` lists") from None
        master = self._soem.Master()
        master.manual_state_change = True
        try:
            master.open(
                interface
            )  # It also makes the interface promiscuous, and gives no reason for failing.
        except ConnectionError:
            master.close()
            raise CmvrError(_NO_PERMISSION) from None
        return master

    def close(self) -> None:
        """In INIT the drives expect no more frames, so their watchdogs raise no error."""
        if self.found:
            self._request(_INIT)
        self._master.close()

    def scan(self) -> None:
        """Takes every device to PRE-OP, and fills `found`."""
        if self._master.config_init() <= 0:
            raise CmvrError(
                "no drive answers: check that the interface is up, its cable, and the drives' power"
            )
        for index, slave in enumerate(self._master.slaves):
            slave.add_emergency_callback(partial(self._note_emergency, index))
        self._reach(_PRE_OP, partial(time.sleep, 0.005))
        for index, slave in enumerate(self._master.slaves):
            with self._commissioning(index, slave) as drive:
                identity = drive.identity()
                if self._settings.serials and not identity.serial:
                    identity = identity._replace(serial=drive.serial())
                self.found.append(identity)

    def configure(self) -> None:
        """Sets up a chain that matches the settings, and no other. Fills `figures` and `clocks`."""
        if wrong := mismatch(self.found, self._settings, self._joints):
            raise CmvrError(wrong)
        master, setup = self._master, self._setup
        for index, slave in enumerate(master.slaves):
            with self._commissioning(index, slave) as drive:
                self.figures.append(figures := drive.figures(self._settings, index))
                self.clocks.append(drive.has_clock())
                self._layouts.append(drive.map_process_data())
                drive.set_limits((setup.model.joints[index].max_torque or float("inf")) / figures.torque_step)
                drive.set_period(self.clocks[index])
        with suppress(self._soem.ConfigMapError):  # An old emergency message is one. The sizes are checked.
            master.config_map()
        master.config_dc()
        for index, (slave, layouts) in enumerate(zip(master.slaves, self._layouts, strict=True)):
            with self._commissioning(index, slave) as drive:
                if [len(slave.output), len(slave.input)] != [layout.size for layout in layouts]:
                    raise CmvrError("has process data of another size than it maps: map only whole bytes")
                drive.set_watchdog(setup.hardware.motor_timeout_ms or 0.0)
                if self.clocks[index]:
                    slave.dc_sync(True, PERIOD_NS)

    def start(self, cycle: Callable[[], object]) -> None:
        """To OP. `cycle` calls `exchange`, since a drive wants valid outputs before it goes there."""
        self._reach(_SAFE_OP, partial(time.sleep, 0.005))
        self._answered_at = time.monotonic()
        for _ in range(_SETTLING_CYCLES):
            if not self.trouble:
                cycle()
        self._reach(_OP, cycle)
        self._wait_for_frames(round(1e6 * self._patience / _WAITS))
        self._is_running, self._counter = True, self._master.expected_wkc
        self.forget_emergencies()

    def exchange(self, outputs: Sequence[Outputs]) -> list[Inputs | None] | None:
        """Waits for the beat.

        None is a lost frame, and a None in the list is a drive that cannot be heard.
        """
        master = self._master
        for slave, (layout, _), values in zip(master.slaves, self._layouts, outputs, strict=True):
            slave.output = layout.pack(values)
        self._poll()
        due = self._beat.advance(time.monotonic_ns())
        time.sleep(max(0, due - time.monotonic_ns()) / 1e9)
        master.send_processdata()
        # The kernel rounds a wait that is in vain up to its own tick, which may be 4 ms.
        wait = round(1e6 * self._patience / _WAITS) if self._was_lost else _FIRST_WAIT_US
        counter = master.receive_processdata(wait)
        was_lost, self._was_lost = self._was_lost, counter == _NO_FRAME
        if self._was_lost:
            return self._after_a_loss(was_lost)
        self._answered_at = time.monotonic()
        self._beat.steer(master.dc_time)
        if self._is_running and counter != self._counter:
            self._counter = counter
            self.check_states()
            self._note(
                f"a frame's working counter was {counter} and not {master.expected_wkc}, so a drive missed "
                "its data, though none has left OP: check the cables and their shielding"
            )
        return [
            Inputs(*layout.unpack(slave.input)) if is_heard else None
            for slave, (_, layout), is_heard in zip(master.slaves, self._layouts, self._is_heard, strict=True)
        ]

    def _after_a_loss(self, is_in_a_row: bool) -> list[Inputs | None] | None:
        self.lost_frames += 1
        if not is_in_a_row or time.monotonic() - self._answered_at < self._patience:
            return None
        cause = f"every frame was lost for {1e3 * self._patience:g} ms"
        self._note(f"{cause}: check the interface, the cable to {self._name(0)}, and the drives' power")
        return [None] * len(self._joints)

    def _poll(self) -> None:
        """Looks at one register of one drive. Some drives keep up the working counter in SAFE-OP."""
        self._cycles += 1
        turn, rest = divmod(self._cycles, _POLL_EVERY)
        if not self._is_running or rest or self._was_lost or self.trouble:
            return
        index, is_of_state = divmod(turn % (2 * len(self._joints)), 2)
        try:
            register = _AL_STATUS if is_of_state else _MAILBOX_STATUS
            (value,) = self._master.slaves[index]._fprd(register, 1, _FIRST_WAIT_US)
        except self._soem.WkcError:
            self.lost_frames += 1
            return
        if is_of_state and value & (_STATE_BITS | _ERROR_BIT) != _OP:
            self.check_states()
        elif not is_of_state and value & _MAILBOX_IS_FULL:
            self._read_mailbox(index)

    def check_states(self) -> None:
        """Notes a drive that is gone, or has left OP."""
        master = self._master
        master.read_state()
        states = [slave.state & _STATE_BITS for slave in master.slaves]
        if not any(states):  # The question itself was lost. The cycle judges that.
            self.lost_frames += 1
            return
        self._is_heard = [state in (_SAFE_OP, _OP) for state in states]
        if _ABSENT in states:
            index = states.index(_ABSENT)
            cable = f"the cable after {self._name(index - 1)}" if index else "its cable"
            self._note(f"{self._name(index)} no longer answers: check {cable}, and the power")
        for index, slave in enumerate(master.slaves):
            if slave.state != _OP:
                self._note(f"{self._name(index)} has left OP for {self._state_in_words(slave)}")

    def emergency(self, ask: int | None = None) -> str | None:
        """One that has come, in words. Drive `ask`'s mailbox is read first."""
        if ask is not None:
            self._read_mailbox(ask)
        for index, code in self._emergencies.items():
            return f"{self._name(index)} sent the emergency message {error_in_words(code)}"
        return None

    def forget_emergencies(self) -> None:
        self._emergencies.clear()

    def _read_mailbox(self, index: int) -> None:
        with suppress(self._soem.MailboxError):  # About a request, and the cycle makes none.
            self.lost_frames += self._master.slaves[index].mbx_receive() == _NO_FRAME

    def _note_emergency(self, index: int, message: Any) -> None:
        if message.error_code:  # Zero says that an error has ended.
            self._emergencies.setdefault(index, message.error_code)

    def _note(self, trouble: str) -> None:
        self.trouble = self.trouble or trouble

    def _request(self, state: int) -> None:
        self._master.state = state
        self._master.write_state()

    def _reach(self, state: int, meanwhile: Callable[[], object]) -> None:
        master, deadline = self._master, time.monotonic() + _CHANGING_STATE
        self._request(state)
        while not self.trouble:
            meanwhile()
            master.read_state()
            behind = [(index, slave) for index, slave in enumerate(master.slaves) if slave.state != state]
            if not behind:
                return
            for index, slave in behind:
                if slave.state & _ERROR_BIT or time.monotonic() > deadline:
                    cause = f"{self._name(index)} does not reach {_STATE_NAMES[state]}"
                    self._note(f"{cause}, and is in {self._state_in_words(slave)}")
        raise CmvrError(self.trouble)

    def _state_in_words(self, slave: Any) -> str:
        code, state = slave.al_status, _STATE_NAMES.get(slave.state & _STATE_BITS, "no known state")
        fix = _FIXES.get(code, "check its power and cables, and look the code up in its manual")
        return f"{state}, with AL status 0x{code:04X} ({self._soem.al_status_code_to_string(code)}): {fix}"

    def _name(self, index: int) -> str:
        return drive_name(self._joints, index) if index < len(self._joints) else f"device {index + 1}"

    @contextmanager
    def _commissioning(self, index: int, slave: Any) -> Iterator[Commissioning]:
        soem, name = self._soem, self._name(index)
        try:
            yield Commissioning(soem, slave)
        except CmvrError as error:
            raise CmvrError(f"{name} {error}") from None
        except (soem.WkcError, soem.MailboxError, soem.PacketError):
            fix = "check its cable, and that it is a drive that speaks CoE"
            raise CmvrError(f"{name} does not answer while it is set up: {fix}") from None

    def _wait_for_frames(self, microseconds: int) -> None:
        timeouts = self._soem.settings.timeouts  # The whole process's.
        timeouts.ret = timeouts.safe = timeouts.eeprom = timeouts.tx_mailbox = microseconds
