"""The baseline, in a process of its own: the least loop that pysoem allows, with no check and no control."""

import os
import struct
import sys
import time
from contextlib import closing, suppress
from typing import Any

import pysoem

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.pacing import freeze_heap, set_priority
from cmvr_es.base.settings.common import DeviceSettings

_PERIOD_NS = 1_000_000
_PATIENCE_US, _WATCHDOG_MS = 2_000_000, 1000
_PDOS = {  # The backend's, so that the frames are as long.
    0x1600: (0x6040_0010, 0x607A_0020, 0x6071_0010, 0x60B2_0010, 0x6060_0008),
    0x1A00: (0x6041_0010, 0x6064_0020, 0x606C_0020, 0x6077_0010, 0x6061_0008, 0x603F_0010, 0x60FD_0020),
}


def operational_master(interface: str) -> Any:
    """With every drive in OP, and none enabled."""
    for name in ("ret", "safe", "eeprom", "tx_mailbox", "rx_mailbox"):
        setattr(pysoem.settings.timeouts, name, _PATIENCE_US)
    master = pysoem.Master()
    master.open(interface)
    master.config_init()
    master.state_check(pysoem.PREOP_STATE, _PATIENCE_US)
    for slave in master.slaves:
        slave.set_watchdog("processdata", _WATCHDOG_MS)
        for index, entries in _PDOS.items():
            slave.sdo_write(index, 0, bytes(1))
            for sub, entry in enumerate(entries, start=1):
                slave.sdo_write(index, sub, struct.pack("<I", entry))
            slave.sdo_write(index, 0, bytes([len(entries)]))
    master.config_map()
    master.config_dc()
    master.state_check(pysoem.SAFEOP_STATE, _PATIENCE_US)
    master.state = pysoem.OP_STATE
    master.write_state()
    master.send_processdata()
    master.receive_processdata(_PATIENCE_US)
    if master.state_check(pysoem.OP_STATE, _PATIENCE_US) != pysoem.OP_STATE:
        raise CmvrError("the emulated drives did not reach OP.")
    return master


def _cycle_forever(master: Any) -> None:
    """On absolute deadlines, skipping any that were missed."""
    while True:
        time.sleep(-time.monotonic_ns() % _PERIOD_NS / 1e9)
        master.send_processdata()
        master.receive_processdata(_PERIOD_NS // 1000)


if __name__ == "__main__":
    with closing(operational_master(sys.argv[1])) as opened:
        freeze_heap()
        with suppress(PermissionError):
            set_priority(DeviceSettings().priority)
        os.write(sys.stdout.fileno(), b"cycling")
        _cycle_forever(opened)
