"""A foot pedal, read from its evdev device: commands on a press, and hold-to-run.

Only a press that was seen as it happened starts anything. Whatever is in doubt counts as released.
"""

import errno
import fcntl
import logging
import math
import os
import stat
import struct
from collections.abc import Collection
from pathlib import Path

import trio

from cmvr_es.base.channels import ToDevice
from cmvr_es.base.errors import InputError
from cmvr_es.base.settings.common import PedalSettings
from cmvr_es.base.settings.keycodes import key_name
from cmvr_es.control.modes import STOPS, Control
from cmvr_es.control.tick import Deadman
from cmvr_es.edges.base import Document
from cmvr_es.edges.control import Handler

log = logging.getLogger(__name__)

INPUT_EVENT = struct.Struct("llHHi")
"""Seconds, microseconds, type, code and value."""
EV_SYN, EV_KEY = 0, 1
SYN_REPORT, SYN_DROPPED = 0, 3
UP, DOWN = 0, 1
SETTLING = 0.5
"""Seconds. A pedal that is plugged in while it is down reports that as a press."""
_EVIOCGRAB = 0x40044590
_POLL = 0.01
_CLUTCH = (Control.CLUTCH, Control.UNCLUTCH)
_NOT_HELD = "the hold-to-run pedal is not held: press it, and keep it down"
_NAME_IT = "Name the pedal's entry in /dev/input/by-id that has 'event' in its name."
_FIXES = {
    errno.EACCES: "Run `sudo usermod -aG input $USER`, and log in again.",
    errno.EBUSY: "Stop the other program that has grabbed it.",
    errno.ENOENT: f"Plug it in. {_NAME_IT}",
}


def _open_device(path: Path) -> int:
    """Grabs it, so that it does not also type. A FIFO that carries the same events needs no grab."""
    device = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        if not stat.S_ISFIFO(os.fstat(device).st_mode):
            fcntl.ioctl(device, _EVIOCGRAB, 1)
    except OSError:
        os.close(device)
        raise
    return device


class Pedal:
    """Being held is good for `patience` seconds, so the tick ends an engagement even if Trio has stalled."""

    def __init__(
        self, settings: PedalSettings, known: Collection[str], patience: float, slot: ToDevice[Deadman]
    ) -> None:
        self._path, self._hold_key, self._bindings = settings.device, settings.hold_to_run, settings.bindings
        self._patience, self._slot, self._clutch_key = patience, slot, settings.hold_to_clutch
        if self._clutch_key:
            self._bindings[self._clutch_key] = Control.CLUTCH
        for code, command in self._bindings.items():
            if command not in known:
                fix = f"Use one of {', '.join(known)}."
                raise InputError(f"pedal.press: {key_name(code)}: unknown command {command!r}. {fix}")
        try:
            self._device: int | None = _open_device(self._path)
        except OSError as error:
            cause = "not an event device" if error.errno in (errno.ENOTTY, errno.EINVAL) else error.strerror
            fix = _FIXES.get(error.errno or 0, _NAME_IT)
            raise InputError(f"pedal.device: cannot use {self._path}: {cause}. {fix}") from None
        self._connected_at: float | None = None
        self._polled_at = -math.inf
        self._unread = b""
        self._dropping = self._unplugged = False
        self._released: str | None = _NOT_HELD
        """Why the hold-to-run pedal does not count as held."""
        self._publish(0.0)

    def close(self) -> None:
        if self._device is not None:
            os.close(self._device)
            self._device = None

    def annotate(self, document: Document) -> None:
        held = None if self._hold_key is None else not self._released
        document["pedal"] = {"connected": not self._unplugged, "held": held}
        if self._unplugged:
            document["warnings"].append("the pedal is unplugged, and gives no commands")

    async def run(self, handle: Handler) -> None:
        try:
            async with trio.open_nursery() as nursery:
                while True:
                    for command in self.poll(trio.current_time()):
                        nursery.start_soon(handle, command, {})  # A slow command must not hold up a stop.
                    await trio.sleep(_POLL)
        except Exception:
            self._lose_device()  # Or the panel would go on showing a pedal that stops nothing.
            raise

    def poll(self, now: float) -> list[str]:
        """Returns the commands to give. Commands that come together with a stop are void."""
        events = self._read(now)
        settled = self._connected_at is not None and now - self._connected_at >= SETTLING
        fresh, self._polled_at = settled and now - self._polled_at < self._patience, now
        commands = [
            command for *_, kind, code, value in events if (command := self._take(kind, code, value, fresh))
        ]
        self._publish(now)
        # Commands that are given together may be obeyed in any order, so only the foot's last word counts.
        clutch = [command for command in commands if command in _CLUTCH]
        commands = [command for command in commands if command not in _CLUTCH] + clutch[-1:]
        stops = [command for command in commands if command in STOPS]
        return commands if set(stops) <= {Control.CLUTCH} else stops

    def _publish(self, now: float) -> None:
        if self._hold_key is not None:
            until = 0.0 if self._released else now + self._patience
            self._slot.send(Deadman(until, self._released or "the hold-to-run pedal was not read in time"))

    def _read(self, now: float) -> list[tuple[int, ...]]:
        try:
            if self._device is None:
                self._device = _open_device(self._path)
            if not (data := os.read(self._device, 1024 * INPUT_EVENT.size)):
                raise EOFError
        except BlockingIOError:
            data = b""
        except (OSError, EOFError):
            self._lose_device()
            return []
        if self._connected_at is None:
            log.info("pedal: connected")
            self._connected_at, self._unplugged, self._released = now, False, _NOT_HELD
        data = self._unread + data
        whole = len(data) - len(data) % INPUT_EVENT.size
        self._unread = data[whole:]
        return list(INPUT_EVENT.iter_unpack(data[:whole]))

    def _lose_device(self) -> None:
        if not self._unplugged:
            log.warning("pedal: unplugged")
        self.close()
        self._connected_at, self._unread, self._dropping, self._unplugged = None, b"", False, True
        self._released = "the hold-to-run pedal is unplugged: plug it in, then press it"

    def _take(self, kind: int, code: int, value: int, fresh: bool) -> str | None:
        if (kind, code) == (EV_SYN, SYN_DROPPED):
            log.warning("pedal: the kernel dropped some of its events")
            self._dropping, self._released = True, "the hold-to-run pedal's events were lost: press it again"
            # A stop may have been among them.
            return next(
                (stop for stop in (Control.ESTOP, Control.CLUTCH) if stop in self._bindings.values()), None
            )
        if (kind, code) == (EV_SYN, SYN_REPORT):
            self._dropping = False
        elif (kind, code, value) == (EV_KEY, self._hold_key, UP):
            self._released = _NOT_HELD
        elif (kind, code, value) == (EV_KEY, self._clutch_key, UP) and fresh and not self._dropping:
            return Control.UNCLUTCH
        elif (kind, value) == (EV_KEY, DOWN):  # Not key repeat, whose value is 2.
            return self._press(code, fresh and not self._dropping)
        return None

    def _press(self, code: int, fresh: bool) -> str | None:
        command = Control.ENGAGE if code == self._hold_key else self._bindings.get(code)
        if command is None:
            log.info("pedal: %s (code %d) is not bound", key_name(code), code)
            return None
        if not fresh and command not in STOPS:
            log.warning("pedal: %s may have gone down earlier: lift it, and press again", key_name(code))
            return None
        if code == self._hold_key:
            self._released = None
        log.info("pedal: %s", command)
        return command
