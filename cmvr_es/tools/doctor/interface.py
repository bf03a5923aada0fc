"""A SocketCAN interface as `ip` describes it, and the load that an arm puts on it."""

import json
import subprocess
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from cmvr_es.base.errors import CmvrError
from cmvr_es.devices.damiao.classic import classic_load, classic_rate_hz
from cmvr_es.tools.doctor.checks import Check, blocked, failed, passed, skipped, to_type, warning

LinkDocument = Mapping[str, Any]
ListLinks = Callable[[], list[LinkDocument]]


class BitRates(NamedTuple):
    arbitration: int
    data: int

    def __str__(self) -> str:
        return f"{self.arbitration / 1e6:g} and {self.data / 1e6:g} Mbit/s"


USUAL_RATES = BitRates(1_000_000, 5_000_000)
_DETAILS = ("up", "fd", "bit_rates", "queue", "restart", "errors")
_FD_MTU = 72
_SLOW_BITS, _FAST_BITS = 33, 114
"""Of one 8-byte CAN-FD frame and its gap, with the worst bit stuffing."""
_HIGH_LOAD, _MOST_LOAD = 0.8, 0.9
_USUAL_QUEUE, _LONGEST_QUEUE = 10, 32
_QUEUE_PURGE_MS = 1000
"""How long the kernel may take to drop its queue after bus-off."""


class Interface(NamedTuple):
    checks: list[Check]
    rates: BitRates | None
    """None if they could not be read."""
    obstacle: str | None
    """The check whose failure keeps frames from flowing."""


def list_links() -> list[LinkDocument]:
    command = ["ip", "-json", "-details", "-statistics", "link", "show"]
    try:
        links: list[LinkDocument] = json.loads(
            subprocess.run(command, capture_output=True, check=True, timeout=3.0).stdout
        )
    except FileNotFoundError:
        raise CmvrError("there is no `ip` command on PATH") from None
    except (OSError, ValueError, subprocess.SubprocessError):
        raise CmvrError(f"`{' '.join(command)}` gave no JSON") from None
    return links


def check_interface(side: str, name: str, joints: int, links: ListLinks) -> Interface:
    key = f"{side}.interface"
    unchecked = blocked((f"{side}.{detail}" for detail in _DETAILS), key)
    try:
        found = {link["ifname"]: link for link in links() if link.get("link_type") == "can"}
    except CmvrError as error:
        fix = to_type("Install iproute2:", "sudo apt install iproute2")
        # The bus itself may still work.
        return Interface([failed(key, f"cannot inspect {name}: {error}", fix), *unchecked], None, None)
    if name not in found:
        detail = f"there is no CAN interface {name}; this computer has {', '.join(found) or 'none'}"
        fix = _configure(name, f"Plug in the CAN-FD adapter, or correct {key}. Then:")
        return Interface([failed(key, detail, fix), *unchecked], None, key)
    link = _Link(side, name, found[name])
    up, fd = link.up(), link.fd()
    checks = [passed(key, f"{name} is present"), up, fd]
    checks += [link.bit_rates(), link.queue(joints), link.restart(), errors := link.errors()]
    needed = [up, fd, errors] if link.state == "BUS-OFF" else [up, fd]
    return Interface(checks, link.rates, next((check.name for check in needed if not check.ok), None))


def check_load(name: str, joints: int, rate_key: str, rate_hz: float, rates: BitRates) -> Check:
    """Each tick is one command and one reply for each motor."""
    cycle = 2 * joints * (_SLOW_BITS / rates.arbitration + _FAST_BITS / rates.data)
    load = cycle * rate_hz
    detail = f"up to {load:.0%} at {rate_hz:g} Hz, with {rates}"
    if load <= _HIGH_LOAD:
        return passed(name, detail)
    fix = f"Set {rate_key} to {int(_HIGH_LOAD / cycle)} or less"
    fix += "." if rates == USUAL_RATES else f", or run the bus and its motors at {USUAL_RATES}."
    return (warning if load <= _MOST_LOAD else failed)(name, detail, fix)


def check_classic_load(name: str, joints: int, rate_key: str, rate_hz: float) -> Check:
    most = classic_rate_hz(joints)
    detail = f"up to {classic_load(joints, rate_hz):.0%} at {rate_hz:g} Hz, in classic frames at 1 Mbit/s"
    if rate_hz <= most:
        return passed(name, detail)
    fix = f"Set {rate_key} to {most:g} or less, or run the bus and its motors at {USUAL_RATES}."
    return warning(name, f"{detail}, so the edge will run at {most:g} Hz", fix)


def _while_down(name: str, advice: str, *options: str) -> str:
    changes = [f"sudo ip link set {name} {option}" for option in ("down", *options, "up")]
    return to_type(advice, *changes)


def _configure(name: str, advice: str) -> str:
    rates = f"bitrate {USUAL_RATES.arbitration} dbitrate {USUAL_RATES.data}"
    return _while_down(name, advice, f"type can {rates} fd on")


class _Link:
    def __init__(self, side: str, name: str, document: LinkDocument) -> None:
        self._side, self._name, self._document = side, name, document
        info = document.get("linkinfo", {})
        self._is_virtual = info.get("info_kind") in ("vcan", "vxcan")
        self._can, self._totals = info.get("info_data", {}), info.get("info_xstats", {})
        self.state = self._can.get("state", "ERROR-ACTIVE")
        # An adapter with a fixed set of rates reports them under other keys.
        rates = [
            self._can.get(phase, {}).get("bitrate") or self._can.get(f"{phase}_bitrate")
            for phase in ("bittiming", "data_bittiming")
        ]
        self.rates = USUAL_RATES if self._is_virtual else BitRates(*rates) if all(rates) else None

    def up(self) -> Check:
        key, name = f"{self._side}.up", self._name
        if "UP" in self._document.get("flags", ()):
            return passed(key, f"{name} is up")
        if self.rates is None:
            return failed(key, f"{name} is down", _configure(name, "Configure it:"))
        return failed(key, f"{name} is down", to_type("Bring it up:", f"sudo ip link set {name} up"))

    def fd(self) -> Check:
        key, name = f"{self._side}.fd", self._name
        if self._document.get("mtu", 0) < _FD_MTU:
            advice = "Turn CAN-FD on:"
            fix = (
                _while_down(name, advice, f"mtu {_FD_MTU}") if self._is_virtual else _configure(name, advice)
            )
            return failed(key, f"{name} takes only classic CAN frames", fix)
        for mode in ("listen-only", "loopback"):
            if mode.upper() in self._can.get("ctrlmode", ()):
                fix = _while_down(name, "Turn that off:", f"type can {mode} off")
                return failed(key, f"{name} is in {mode} mode, so it cannot talk to motors", fix)
        return passed(key, "CAN-FD is on")

    def bit_rates(self) -> Check:
        key, fix = f"{self._side}.bit_rates", _configure(self._name, "Set them:")
        if self._is_virtual:
            return skipped(key, "a virtual interface has none")
        if self.rates is None:
            return failed(key, "the two bit rates are not both set", fix)
        if self.rates == USUAL_RATES:
            return passed(key, str(self.rates))
        if self.rates.arbitration != USUAL_RATES.arbitration:
            return failed(key, f"{self.rates}, but CAN-FD motors arbitrate at 1 Mbit/s", fix)
        fix = _configure(self._name, "Unless every motor's can_br (register 35) has this data rate:")
        return warning(key, f"{self.rates}, not the usual {USUAL_RATES}", fix)

    def queue(self, joints: int) -> Check:
        key, name = f"{self._side}.queue", self._name
        length, discipline = self._document.get("txqlen", 0), self._document.get("qdisc")
        if self._is_virtual:
            return skipped(key, "a virtual interface has none")
        if discipline in ("fq_codel", "codel", "cake"):
            fix = to_type("Use a plain queue:", f"sudo tc qdisc replace dev {name} root pfifo_fast")
            return failed(key, f"its queue is {discipline}, which drops frames without saying so", fix)
        fix = to_type("Set its length:", f"sudo ip link set {name} txqueuelen {max(_USUAL_QUEUE, joints)}")
        if length < joints:
            return failed(key, f"{length} frames cannot hold one tick's {joints}", fix)
        if length > _LONGEST_QUEUE:
            return warning(key, f"{length} frames: old commands can pile up while the cable is out", fix)
        return passed(key, f"{length} frames, {discipline}")

    def restart(self) -> Check:
        key, delay_ms = f"{self._side}.restart", self._can.get("restart_ms", 0)
        if self._is_virtual:
            return skipped(key, "a virtual interface never goes bus-off")
        if 0 < delay_ms < _QUEUE_PURGE_MS:
            fix = _while_down(self._name, "Leave restarting to a person:", "type can restart-ms 0")
            return warning(
                key, f"restart-ms {delay_ms}: so soon after bus-off, old frames may be replayed", fix
            )
        return passed(key, f"restart-ms {delay_ms}" + ("" if delay_ms else ": bus-off lasts until restarted"))

    def errors(self) -> Check:
        key = f"{self._side}.errors"
        if self.state in ("STOPPED", "SLEEPING"):
            return blocked([key], f"{self._side}.up")[0]
        traffic = self._document.get("stats64", {})
        counts = {f"{way} error counter": n for way, n in self._can.get("berr_counter", {}).items()}
        counts |= {f"{way} errors": traffic.get(way, {}).get("errors") for way in ("rx", "tx")}
        counts |= {total: self._totals.get(total) for total in ("bus_error", "error_passive", "bus_off")}
        seen = ", ".join(f"{label} {count}" for label, count in counts.items() if count)
        wiring = "motor power, the wiring, and the 120 ohm terminator at each end"
        if self.state != "ERROR-ACTIVE":
            fix = _while_down(self._name, f"Check {wiring}. Then restart the link:")
            return failed(key, f"the controller is {self.state}" + (f": {seen}" if seen else ""), fix)
        if seen:
            return warning(key, f"healthy now, but: {seen}", f"If these grow between runs, check {wiring}.")
        return passed(key, "none counted")
