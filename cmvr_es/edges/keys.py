"""Single keys from the terminal. The edge reads them itself, so they work whatever becomes of the panel."""

import contextlib
import os
import sys
import termios
import tty
from collections.abc import Callable

import trio

KEYS = {
    " ": "estop",
    "t": "torque-on",
    "o": "torque-off",
    "e": "engage",
    "d": "disengage",
    "c": "clear",
    "h": "home",
    "q": "quit",
}


def has_keyboard() -> bool:
    """A background job must leave the terminal alone, or the kernel would stop the whole process."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except (OSError, ValueError, AttributeError):
        return False


def commands_in(typed: bytes) -> list[str]:
    """Arrow keys end in a letter, and a paste is full of them, so only the stop is taken from a burst."""
    if len(typed) > 1:
        return ["estop"] if b" " in typed else []
    command = KEYS.get(typed.decode("latin-1").lower())
    return [command] if command else []


async def read_keys(on_command: Callable[[str], object]) -> None:
    """Returns when the terminal goes away."""
    terminal = sys.stdin.fileno()
    saved = termios.tcgetattr(terminal)
    try:
        tty.setcbreak(terminal, termios.TCSANOW)
        mode = termios.tcgetattr(terminal)
        mode[tty.IFLAG] &= ~termios.IXON  # Ctrl-S would freeze the screen, and Ctrl-Z the motors' host.
        mode[tty.CC][termios.VSUSP] = mode[tty.CC][termios.VQUIT] = b"\0"
        termios.tcsetattr(terminal, termios.TCSANOW, mode)
        with contextlib.suppress(OSError):
            while True:
                await trio.lowlevel.wait_readable(terminal)
                if not (typed := os.read(terminal, 256)):
                    return
                for command in commands_in(typed):
                    on_command(command)
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(terminal, termios.TCSANOW, saved)
