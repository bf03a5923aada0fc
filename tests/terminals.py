"""A pseudo-terminal for a process to run in."""

import os
import select
import termios
from contextlib import suppress

from tests.processes import take_terminal


class Terminal:
    def __init__(self):
        self.keyboard, self.device = (open(end, "r+b", 0) for end in os.openpty())  # noqa: PTH123, SIM115
        termios.tcsetwinsize(self.device, (24, 80))
        self.screen = b""
        self.options = {
            "stdin": self.device,
            "stdout": self.device,
            "preexec_fn": take_terminal,
            "env": os.environ | {"TERM": "xterm"},
        }

    def shows(self, text):
        with suppress(OSError):
            while select.select([self.keyboard], [], [], 0)[0]:
                self.screen += self.keyboard.read(1 << 16)
        return text in self.screen

    def takes_single_keys(self):
        return not termios.tcgetattr(self.device)[3] & termios.ICANON
