"""Which physical adapter is behind a CAN interface. Linux hands out can0 and can1 in the order found."""

from contextlib import suppress
from pathlib import Path

from cmvr_es.base.settings.calibration import Adapter

NETWORK_DEVICES = Path("/sys/class/net")
_CAN_TYPE = "280"
"""ARPHRD_CAN."""


def find_adapter(interface: str) -> Adapter | None:
    """None if no hardware is behind that name."""
    folder = NETWORK_DEVICES / interface
    if _read(folder / "type") != _CAN_TYPE or not (folder / "device").exists():
        return None
    device = (folder / "device").resolve()
    # A USB adapter's driver binds to one of its interfaces, whose parent has the serial number.
    serial = _read(device.parent / "serial") if (device / "bInterfaceNumber").exists() else ""
    return Adapter(port=device.name, serial=serial or None, channel=_channel(folder)[1])


def adapter_mismatch(interface: str, calibrated: Adapter | None) -> str:
    """Says how the adapter differs from the one that the arm was calibrated on, if it does."""
    if calibrated is None or _is_on(interface, calibrated):
        return ""
    now = next((name for name in _interfaces() if _is_on(name, calibrated)), None)
    where = f", which is now {now}" if now else ""
    found = find_adapter(interface) or "no known adapter"
    return f"{interface} is {found}, but this arm was calibrated on {calibrated}{where}"


def udev_rule(interface: str, name: str) -> str | None:
    """Gives `name` for good to the adapter that is `interface` now."""
    if (adapter := find_adapter(interface)) is None:
        return None
    which = (
        f'ATTRS{{serial}}=="{adapter.serial}"' if _has_own_serial(adapter) else f'KERNELS=="{adapter.port}"'
    )
    key = _channel(folder := NETWORK_DEVICES / interface)[0]
    channel = f', ATTR{{{key}}}=="{text}"' if (text := _read(folder / key)) else ""
    return rule_for(which + channel, name)


def rule_for(match: str, name: str) -> str:
    return f'SUBSYSTEM=="net", ACTION=="add", ATTR{{type}}=="{_CAN_TYPE}", {match}, NAME="{name}"'


def _is_on(interface: str, calibrated: Adapter) -> bool:
    """An adapter with a serial number of its own may move to another port."""
    found = find_adapter(interface)
    if found is None or (found.serial, found.channel) != (calibrated.serial, calibrated.channel):
        return False
    return found.port == calibrated.port or _has_own_serial(found)


def _has_own_serial(adapter: Adapter) -> bool:
    """Some makes give every unit the same one."""
    others = filter(None, map(find_adapter, _interfaces()))
    alike = [other for other in others if (other.serial, other.channel) == (adapter.serial, adapter.channel)]
    return adapter.serial is not None and len(alike) == 1


def _interfaces() -> list[str]:
    return sorted(folder.name for folder in NETWORK_DEVICES.glob("*"))


def _channel(folder: Path) -> tuple[str, int]:
    """The attribute that numbers an adapter's channels, which differs by driver, and its value."""
    numbers = {key: int(_read(folder / key) or "0", 0) for key in ("dev_id", "dev_port")}
    return max(numbers.items(), key=lambda item: item[1])


def _read(path: Path) -> str:
    """Without characters that a udev rule or a message could not quote."""
    with suppress(OSError):
        text = path.read_text(encoding="ascii", errors="ignore").strip()
        return "".join(c if c.isprintable() and c not in '"\\' else "?" for c in text)
    return ""
