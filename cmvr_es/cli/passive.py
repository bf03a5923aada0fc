"""What `calibrate` and `flash` share: passive arms, and a person at the keyboard."""

import shutil
import sys
import termios
import textwrap
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from cmvr_es.backend.discovery import BUILT_IN
from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.identity import local_model
from cmvr_es.base.joints import Side
from cmvr_es.base.settings.robot import RobotSettings
from cmvr_es.base.settings.ume import UmeSettings
from cmvr_es.cli.backends import Backends, explained_opening
from cmvr_es.devices.damiao.passive import PassiveMotors
from cmvr_es.devices.port import CanPort


def check_damiao(settings: RobotSettings | UmeSettings) -> None:
    for side in settings.sides:
        if isinstance(settings, RobotSettings) and (name := settings.arm(side).backend) != BUILT_IN:
            raise InputError(f"{side}.backend: this command is for Damiao motors. Use {name}'s own tools.")
        if not local_model(settings, side).names_motors:
            raise InputError(
                f"{side}.model: this command is for Damiao motors, and the model names none. Use its maker's "
                f"own tools, or name the motors of a URDF or an MJCF in {side}.description.motors."
            )


@contextmanager
def passive_arms(settings: RobotSettings | UmeSettings) -> Iterator[dict[Side, PassiveMotors]]:
    """Needs neither `hardware.enabled` nor a calibration, because nothing here can move a motor."""
    check_damiao(settings)
    with ExitStack() as stack:
        backends, arms = Backends(settings, time.monotonic, stack), {}
        for side in settings.sides:
            interface, names = settings.arm(side).interface, local_model(settings, side).joint_names
            with explained_opening(side, interface):
                port = CanPort(interface, backends.bus_opener(side), time.monotonic)
            stack.callback(port.close)
            arms[side] = PassiveMotors(port, names, time.monotonic, time.sleep)
        yield arms


class Keyboard:
    """Talks on standard error, which leaves standard output to the result."""

    def tell(self, text: str) -> None:
        width = shutil.get_terminal_size().columns - 1 if sys.stderr.isatty() else sys.maxsize
        for line in text.split("\n"):
            print(textwrap.fill(line, width, subsequent_indent="  "), file=sys.stderr)

    def ask(self, instruction: str) -> None:
        if sys.stdin.isatty():  # An Enter that was pressed twice must not answer a step that nobody read.
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        self.tell(f"\n{instruction}")
        self.answer("  Hold it there, and press Enter. ")

    def agrees(self, question: str) -> bool:
        """Asks only a person at a terminal. A script's input is left unread, and counts as no."""
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return False
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
        try:
            return self.answer(f"{question} [y/N] ").lower() in ("y", "yes")
        except (CmvrError, KeyboardInterrupt):
            return False

    def answer(self, prompt: str) -> str:
        line = b""
        try:
            print(prompt, end="", file=sys.stderr, flush=True)
            line = sys.stdin.buffer.readline(1024)
        finally:
            if not (line and sys.stdin.isatty()):  # Otherwise the terminal has echoed the new line.
                print(file=sys.stderr)
        if not line:
            raise CmvrError("the input ended.")
        return line.decode("utf-8-sig", errors="replace").strip()


@contextmanager
def on_failure_add(note: str) -> Iterator[None]:
    """Says where a refusal or Ctrl-C has left things."""
    try:
        yield
    except KeyboardInterrupt:
        raise CmvrError(f"interrupted. {note}") from None
    except CmvrError as error:
        raise type(error)(f"{error} {note}") from None
