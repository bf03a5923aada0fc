"""USB CAN adapters, in a folder that is laid out as sysfs is."""

import shutil

import pytest

from cmvr_es.devices import adapter


@pytest.fixture
def adapters(tmp_path_factory, monkeypatch):
    """`adapters(can0=(port, serial, channel))` leaves only those plugged in."""
    root = tmp_path_factory.mktemp("sys")
    monkeypatch.setattr(adapter, "NETWORK_DEVICES", root / "net")

    def plug_in(**interfaces):
        shutil.rmtree(root)
        for name, (port, serial, channel) in interfaces.items():
            (device := root / "usb" / port / f"{port}:1.0").mkdir(parents=True, exist_ok=True)
            (device / "bInterfaceNumber").write_text("00\n")
            if serial:
                (device.parent / "serial").write_text(f"{serial}\n")
            (folder := root / "net" / name).mkdir(parents=True)
            (folder / "device").symlink_to(device)
            for key, value in {"type": 280, "dev_id": hex(channel), "dev_port": 0}.items():
                (folder / key).write_text(f"{value}\n")

    return plug_in
