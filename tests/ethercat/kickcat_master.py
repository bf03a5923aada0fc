"""Takes the chain on an interface to OP with KickCAT, and prints what it read.

It shares no code with SOEM.
"""

import json
import struct
import sys

import kickcat

link = kickcat.create_link(sys.argv[1], "")
link.set_timeout(0.04)  # With no second cable, it waits this long after each of about 90 broadcasts.
bus = kickcat.Bus(link)
bus.init(2.0)  # The drives' watchdog, in seconds.
serials = [bus.read_sdo(slave, 0x1018, 4, kickcat.Access.PARTIAL, 4, 5.0) for slave in bus.slaves()]
bus.create_mapping()
bus.request_state(kickcat.State.SAFE_OP)
bus.wait_for_state(kickcat.State.SAFE_OP, 5.0)
bus.request_state(kickcat.State.OPERATIONAL)
bus.wait_for_state(kickcat.State.OPERATIONAL, 5.0, bus.process_data_no_check)
for slave in bus.slaves():
    slave.set_output_bytes(struct.pack("<Hib", 6, 0, 8))  # Shutdown, in the factory's mapping.
for _ in range(3):
    bus.process_data()  # It raises on a wrong working counter.
found = {
    "states": [bus.get_state(slave).name for slave in bus.slaves()],
    "serials": [int.from_bytes(serial, "little") for serial in serials],
    "inputs": [struct.unpack("<Hib", slave.input_data) for slave in bus.slaves()],
}
print(json.dumps(found))
