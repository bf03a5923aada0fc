"""Run as `cmvr-es`, this emulates the least that the master should make do with.

These drives have no clock and none of the optional objects. Their mapping is fixed, in an order of its own,
and their EEPROM leaves the watchdog off.
"""

from cmvr_es.cli.main import cmvr_es
from cmvr_es.sim.ethercat import objects, slave

FIXED = {
    0x1600: (0x6060_00_08, 0x6071_00_10, 0x607A_00_20, 0x6040_00_10, 0x0000_00_08),
    0x1A00: (0x6064_00_20, 0x60F4_00_20, 0x606C_00_20, 0x6077_00_10, 0x6041_00_10, 0x6061_00_08),
}
ABSENT = (0x1C32, 0x1C33, 0x603F, 0x605A, 0x6072, 0x60B2, 0x60C2, 0x60FD)


class PlainDictionary(objects.ObjectDictionary):
    def __init__(self, identity):
        super().__init__(identity)
        for pdo, entries in FIXED.items():
            self.values |= dict(enumerate((len(entries), *entries), start=pdo << 8))

    def upload(self, key):
        if key >> 8 in ABSENT:
            raise objects.SdoError(objects.Abort.NO_OBJECT)
        return super().upload(key)

    def download(self, key, data):
        raise objects.SdoError(objects.Abort.READ_ONLY)


class PlainEsc(slave.Esc):
    def __init__(self, image, *arguments):
        outputs = b"\x00\x11\x0a\x00"  # That sync manager's address and length.
        assert outputs + b"\x64" in image
        super().__init__(image.replace(outputs + b"\x64", outputs + b"\x24"), *arguments)
        self.memory[0x0008] = 0


if __name__ == "__main__":
    slave.ObjectDictionary, slave.Esc = PlainDictionary, PlainEsc
    cmvr_es()
