"""A slave's firmware: the EtherCAT state machine, between its controller and its drive. Times are in ns."""

import struct
from enum import IntEnum

from cmvr_es.sim.ethercat import eeprom
from cmvr_es.sim.ethercat.drive import Drive, Mechanics
from cmvr_es.sim.ethercat.esc import AL_CONTROL, AL_STATUS, INPUTS, MAILBOX_IN, MAILBOX_OUT, OUTPUTS, Esc
from cmvr_es.sim.ethercat.mailbox import Mailbox
from cmvr_es.sim.ethercat.objects import INPUT_ASSIGNMENT, OUTPUT_ASSIGNMENT, ObjectDictionary

INIT, PRE_OP, BOOT, SAFE_OP, OP = 1, 2, 3, 4, 8
STATE_NAMES = {INIT: "INIT", PRE_OP: "PRE-OP", SAFE_OP: "SAFE-OP", OP: "OP"}
_ERROR = 0x10
"""In the status. In a request, it acknowledges the error."""
_KINDS = {MAILBOX_OUT: 0x06, MAILBOX_IN: 0x02, OUTPUTS: 0x04, INPUTS: 0x00}
"""The mode and direction that each sync manager's control byte must have."""
_SHORTEST_CYCLE, _LONGEST_CYCLE = 250_000, 10_000_000
_WAIT_FOR_OUTPUTS = 2_000_000_000


class AlStatus(IntEnum):
    NO_ERROR = 0x0000
    INVALID_STATE_CHANGE = 0x0011
    UNKNOWN_STATE = 0x0012
    NO_BOOTSTRAP = 0x0013
    INVALID_MAILBOX = 0x0016
    SYNCHRONISATION_ERROR = 0x001A
    WATCHDOG = 0x001B
    INVALID_OUTPUTS = 0x001D
    INVALID_INPUTS = 0x001E
    INVALID_SYNC_CYCLE = 0x0035


class Slave:
    def __init__(
        self, identity: eeprom.Identity, mechanics: Mechanics, powered_at: int, drift: float
    ) -> None:
        self.objects = ObjectDictionary(identity)
        self._map()
        image = eeprom.eeprom_image(identity, self._outputs.layout.size, self._inputs.layout.size)
        self.esc = Esc(image, powered_at, drift)
        self.mailbox = Mailbox(self.esc, self.objects)
        self.drive = Drive(mechanics, self.objects.values, self.mailbox.send_emergency)
        self.state, self.code = INIT, 0
        self._op_asked_at: int | None = None
        self.enter(INIT)

    def serve(self, now: int) -> None:
        """Deals with what the master has written, and with its silence."""
        esc = self.esc
        if esc.has_state_request:
            esc.has_state_request = False
            self._take_request(now, esc.word(AL_CONTROL))
        if esc.was_configured:
            esc.was_configured = False
            if code := self._misconfiguration(self.state):
                self.enter(INIT if code == AlStatus.INVALID_MAILBOX else PRE_OP, code)
        if self._op_asked_at is not None:
            if esc.has_outputs:
                self.enter(OP)
            elif now - self._op_asked_at > _WAIT_FOR_OUTPUTS:
                self.enter(SAFE_OP, AlStatus.WATCHDOG)
        if self.state == OP:
            if esc.has_outputs:
                keys, layout = self._outputs
                outputs = layout.unpack_from(esc.memory, esc.sync_managers[OUTPUTS].start)
                self.objects.values.update(zip(keys, outputs, strict=True))
                self.drive.obey()
            elif esc.is_starved(now):
                self.enter(SAFE_OP, AlStatus.WATCHDOG)
        esc.has_outputs = False
        if self.state != INIT:
            self.mailbox.serve()

    def publish(self) -> None:
        """Leaves the inputs for the next frame to pick up."""
        if self.state >= SAFE_OP:
            (keys, layout), esc = self._inputs, self.esc
            inputs = map(self.objects.values.__getitem__, keys)
            layout.pack_into(esc.memory, esc.sync_managers[INPUTS].start, *inputs)

    def enter(self, state: int, code: int = AlStatus.NO_ERROR) -> None:
        if self.state == OP != state:
            self.drive.lose_connection()
        if INIT in (state, self.state):
            self.mailbox.reset()
        self.state, self.code, self._op_asked_at = state, code, None
        self.objects.is_mapping_fixed = state >= SAFE_OP
        # After an error the outputs stay closed until it is acknowledged, so the working counter shows it.
        takes_outputs = state == OP or (state == SAFE_OP and not code)
        self.esc.is_open = [state >= PRE_OP, state >= PRE_OP, takes_outputs, state >= SAFE_OP]
        struct.pack_into("<H2xH", self.esc.memory, AL_STATUS, state | (_ERROR if code else 0), code)
        self.publish()

    def _take_request(self, now: int, request: int) -> None:
        state, wanted = self.state, request & 0x0F
        if self.code and not request & _ERROR and wanted != INIT:
            return
        if wanted == BOOT and state == INIT:
            code = AlStatus.NO_BOOTSTRAP
        elif wanted not in (*STATE_NAMES, BOOT):
            code = AlStatus.UNKNOWN_STATE
        elif wanted == BOOT or wanted > 2 * state:  # Upward, no state may be left out.
            code = AlStatus.INVALID_STATE_CHANGE
        else:
            self._map()
            code = self._misconfiguration(wanted)
        if code:
            self.enter(min(state, SAFE_OP), code)
        elif wanted == OP != state:  # It waits for outputs, so that it never acts on stale ones.
            self.enter(SAFE_OP)
            self._op_asked_at = now
        else:
            self.enter(wanted)

    def _map(self) -> None:
        self._outputs = self.objects.process_data(OUTPUT_ASSIGNMENT)
        self._inputs = self.objects.process_data(INPUT_ASSIGNMENT)

    def _misconfiguration(self, state: int) -> AlStatus:
        """What the master has set up wrongly for that state."""
        if state >= PRE_OP:
            for number, start in ((MAILBOX_OUT, eeprom.MAILBOX_OUT), (MAILBOX_IN, eeprom.MAILBOX_IN)):
                if (
                    not self._fits(number, eeprom.MAILBOX_SIZE)
                    or self.esc.sync_managers[number].start != start
                ):
                    return AlStatus.INVALID_MAILBOX
        if state >= SAFE_OP:
            if not self._fits(OUTPUTS, self._outputs.layout.size):
                return AlStatus.INVALID_OUTPUTS
            if not self._fits(INPUTS, self._inputs.layout.size):
                return AlStatus.INVALID_INPUTS
            cycle = self.esc.clock.sync0_cycle
            if cycle is not None and not _SHORTEST_CYCLE <= cycle <= _LONGEST_CYCLE:
                return AlStatus.INVALID_SYNC_CYCLE
        return AlStatus.NO_ERROR

    def _fits(self, number: int, size: int) -> bool:
        start, end, control, is_active = self.esc.sync_managers[number]
        return is_active and end - start == size and control & 0x0F == _KINDS[number]
