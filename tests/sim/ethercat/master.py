"""Just enough of a master to test the emulator with no network, on a clock that the test keeps."""

import struct
from pathlib import Path

from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.sim.ethercat.arm import EmulatedArm
from cmvr_es.sim.ethercat.orders import obey
from tests.ethercat.emulators import EXAMPLE

APRD, APWR, FPRD, FPWR, BRD, BWR, LRD, LWR, LRW, FRMW = 1, 2, 4, 5, 7, 8, 10, 11, 12, 14
INIT, PRE_OP, SAFE_OP, OP, ERROR = 1, 2, 4, 8, 0x10
DRIVES = range(1, 8)
OUTPUTS = {"control": (0x6040, "H"), "target": (0x607A, "i"), "torque": (0x6071, "h"), "mode": (0x6060, "b")}
INPUTS = {
    "status": (0x6041, "H"),
    "position": (0x6064, "i"),
    "torque": (0x6077, "h"),
    "error": (0x603F, "H"),
    "inputs": (0x60FD, "I"),
}
OUT, IN = (struct.Struct("<" + "".join(code for _, code in pdo.values())) for pdo in (OUTPUTS, INPUTS))


def frame_of(command, slave, address, data):
    datagram = struct.pack("<BBHHHH", command, 0, slave, address, len(data), 0) + data + bytes(2)
    return bytearray(
        b"\xff" * 6 + b"\1" * 6 + b"\x88\xa4" + struct.pack("<H", 0x1000 | len(datagram)) + datagram
    )


class Master:
    """Each drive's station address is its place, from 1. Each frame takes a millisecond."""

    def __init__(self, **overrides):
        self.now = 10**12
        overrides["right.calibration"] = str(Path(__file__).with_name("calibration.toml"))
        self.arm = EmulatedArm(load_robot_settings(EXAMPLE, overrides), "right", self.now)
        self.outputs = {drive: dict.fromkeys(OUTPUTS, 0) for drive in DRIVES}
        self.inputs = {}
        for drive in DRIVES:
            self.send(APWR, 1 - drive & 0xFFFF, 0x0010, struct.pack("<H", drive))

    def wait(self, milliseconds):
        for _ in range(milliseconds):
            self.now += 1_000_000
            self.arm.advance(self.now)

    def send(self, command, slave, address, data):
        """Returns the data and the working counter, or None for a lost frame."""
        frame = frame_of(command, slave, address, data)
        came_back = self.arm.chain.carry(self.now, frame)
        self.wait(1)
        return (bytes(frame[26:-2]), int.from_bytes(frame[-2:], "little")) if came_back else None

    def read(self, drive, address, layout):
        return struct.unpack(
            "<" + layout, self.send(FPRD, drive, address, bytes(struct.calcsize("<" + layout)))[0]
        )

    def write(self, drive, address, layout, *values):
        return self.send(FPWR, drive, address, struct.pack("<" + layout, *values))[1]

    def order(self, command, **keys):
        return obey(self.arm, command, keys)

    def truth(self, key):
        return self.order("truth")[key]

    def request(self, state):
        self.send(BWR, 0, 0x0120, struct.pack("<H", state))

    def state(self, drive):
        """With its AL status code."""
        return self.read(drive, 0x0130, "H2xH")

    def post(self, drive, body, kind=3):
        return self.write(drive, 0x1000, "H3xB122s", len(body), kind, body)

    def collect(self, drive):
        data, count = self.send(FPRD, drive, 0x1080, bytes(128))
        return data[6 : 6 + data[0]] if count else None

    def download(self, drive, index, sub, layout, value):
        """Returns the abort code, or None."""
        data = struct.pack("<" + layout, value)
        self.post(drive, struct.pack("<HBHB4s", 0x2000, 0x23 | 4 - len(data) << 2, index, sub, data))
        _, command, _, _, code = struct.unpack("<HBHBI", self.collect(drive))
        return None if command == 0x60 else code

    def upload(self, drive, index, sub):
        self.post(drive, struct.pack("<HBHB4x", 0x2000, 0x40, index, sub))
        return struct.unpack("<6xI", self.collect(drive))[0]

    def to_pre_op(self):
        self.send(BWR, 0, 0x0800, struct.pack("<" + "HHBxBx" * 2, 0x1000, 128, 0x26, 1, 0x1080, 128, 0x22, 1))
        self.request(PRE_OP)
        return self

    def configure(self):
        for drive in DRIVES:
            for index, pdo in ((0x1600, OUTPUTS), (0x1A00, INPUTS)):
                assert not self.download(drive, index, 0, "B", 0)
                for sub, (mapped, code) in enumerate(pdo.values(), start=1):
                    assert not self.download(drive, index, sub, "I", mapped << 16 | 8 * struct.calcsize(code))
                assert not self.download(drive, index, 0, "B", len(pdo))
            start = (drive - 1) * (OUT.size + IN.size)
            self.write(drive, 0x0810, "HHBxBx" * 2, 0x1100, OUT.size, 0x64, 1, 0x1400, IN.size, 0x20, 1)
            self.write(drive, 0x0600, "IHxBHxBB", start, OUT.size, 7, 0x1100, 2, 1)
            self.write(drive, 0x0610, "IHxBHxBB", start + OUT.size, IN.size, 7, 0x1400, 1, 1)
        return self

    def to_op(self):
        self.to_pre_op().configure().request(SAFE_OP)
        self.request(OP)
        self.cycle(2)
        return self

    def cycle(self, times=1, **outputs):
        """Keywords go to every drive. Returns the last working counter."""
        for each in self.outputs.values():
            each.update(outputs)
        image = b"".join(OUT.pack(*each.values()) + bytes(IN.size) for each in self.outputs.values())
        for _ in range(times):
            data, count = self.send(LRW, 0, 0, image) or (image, None)
        for drive, found in enumerate(struct.iter_unpack(f"<{OUT.size}x{IN.format[1:]}", data), start=1):
            self.inputs[drive] = dict(zip(INPUTS, found, strict=True))
        return count

    def enable(self, mode=8):
        self.cycle(100, control=6, mode=mode)
        for drive in DRIVES:
            self.outputs[drive]["target"] = self.inputs[drive]["position"]
        self.cycle(control=7)
        self.cycle(2, control=15)
        return self

    def move(self, drive, counts_a_cycle, cycles):
        for _ in range(cycles):
            target = self.outputs[drive]["target"] + counts_a_cycle
            self.outputs[drive]["target"] = (target + 2**31) % 2**32 - 2**31
            self.cycle()

    def drive_state(self, drive):
        return self.inputs[drive]["status"] & 0x6F
