"""Single keys from the terminal. The edge reads them itself, so they work whatever becomes of the panel."""

import contextlib
import copy
import os
import signal
import sys
import termios
import tty
from collections.abc import Callable
from typing import Any

import trio

TerminalMode = list[Any]
"""As `termios.tcgetattr` gives it."""

EPISODE_KEYS = {
    "s": "episode-start",
    "f": "episode-stop",
    "x": "episode-discard",
    "y": "episode-success",
    "n": "episode-failure",
}
KEYS = {
    " ": "estop",
    "t": "torque-on",
    "o": "torque-off",
    "e": "engage",
    "d": "disengage",
    "c": "clear",
    "h": "home",
    "k": "clutch",
    "u": "unclutch",
    "q": "quit",
    **EPISODE_KEYS,
}


def has_keyboard() -> bool:
    """A background job must leave the terminal alone, or the kernel would stop the whole process."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except (OSError, ValueError, AttributeError):
        return False


def terminal_mode() -> TerminalMode | None:
    return termios.tcgetattr(sys.stdin.fileno()) if has_keyboard() else None


def _for_single_keys(ordinary: TerminalMode) -> TerminalMode:
    mode = copy.deepcopy(ordinary)
    mode[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON)
    mode[tty.CC][termios.VMIN], mode[tty.CC][termios.VTIME] = 1, 0
    mode[tty.IFLAG] &= ~termios.IXON  # Ctrl-S would freeze the screen, and Ctrl-Z the motors' host.
    mode[tty.CC][termios.VSUSP] = mode[tty.CC][termios.VQUIT] = b"\0"
    return mode


def give_back_terminal(terminal: int, ordinary: TerminalMode) -> None:
    """Undoes a killed process's `read_keys`, unless a shell has since set a mode of its own."""
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # The caller is in the background by now.
    with contextlib.suppress(termios.error):
        if termios.tcgetattr(terminal) == _for_single_keys(ordinary):
            termios.tcsetattr(terminal, termios.TCSANOW, ordinary)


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
        termios.tcsetattr(terminal, termios.TCSANOW, _for_single_keys(saved))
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
