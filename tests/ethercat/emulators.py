"""The EtherCAT emulator as a process."""

import json
import os
import socket
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from cmvr_es.base.errors import CmvrError
from cmvr_es.sim.ethercat.veth import private_cable
from tests.processes import PATIENCE, Process

EXAMPLE = Path(__file__).parents[2] / "examples" / "ethercat" / "robot.toml"
NEAR, FAR = "ecat0", "ecat1"


def refuse(reason):
    (pytest.fail if os.environ.get("CMVR_REQUIRE_ETHERCAT") else pytest.skip)(reason)


@contextmanager
def open_cable():
    """The test's thread, and all that it starts, has only loopback and the pair NEAR and FAR."""
    if not find_spec("pysoem"):
        refuse("needs pysoem: run .ci/ethercat")
    with ExitStack() as stack:
        try:
            stack.enter_context(private_cable(NEAR, FAR))
        except CmvrError as error:
            refuse(str(error))
        yield


class Drives(Process):
    def __init__(self, stem, settings, **options):
        self.control = stem.with_suffix(".sock")
        arguments = ["emulate", f"--settings={settings}", f"--interface={FAR}", f"--control={self.control}"]
        super().__init__(stem.with_suffix(".log"), arguments, **options)

    def ready(self):
        self.logs("emulating")
        return self

    def order(self, command, **keys):
        """One of cmvr_es/sim/ethercat/orders.py. Returns the truth. It works inside Trio too."""
        with socket.socket(socket.AF_UNIX) as client, client.makefile() as answers:
            client.settimeout(PATIENCE)
            client.connect(str(self.control))
            client.sendall(json.dumps({"command": command, **keys}).encode() + b"\n")
            answer = json.loads(answers.readline())
        assert answer["ok"], answer
        return answer

    def truth(self):
        return self.order("truth")

    def until(self, condition):
        """Returns the first truth that meets the condition."""
        return self.wait_for(lambda: condition(truth := self.truth()) and truth)
