"""A live, simulated robot-edge on loopback, with one camera that plays a file."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import av
import numpy as np
import pytest

from cmvr_es.client import observe

os.environ["HF_HUB_OFFLINE"] = "1"  # Before LeRobot is imported, so that nothing is downloaded or uploaded.

SETTINGS = """
format_version = 1
edge = "robot"
arms = "right"
right.interface = "sim"
simulation.scene = "pick"
link.listen = "{address}"
camera = [{{ name = "front", source = "front.mp4", width = 96, height = 64 }}]
"""


class Edge:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.folder, self.settings = folder, folder / "robot.toml"
        self.settings.write_text(SETTINGS.format(address=self.address))

    def ask(self, command, **arguments):
        with socket.socket(socket.AF_UNIX) as control:
            control.settimeout(10)
            control.connect(str(self.folder / "control"))
            control.sendall(json.dumps({"command": command, **arguments}).encode() + b"\n")
            answer = json.loads(control.makefile().readline())
        assert answer["ok"], answer
        return answer


def film_orange(path):
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", 30, width=96, height=64)
        for number in range(300):
            rgb = np.full((64, 96, 3), (230, 120, 20), np.uint8)
            rgb[:8, number % 96] = 0
            file.mux(stream.encode(av.VideoFrame.from_ndarray(rgb)))
        file.mux(stream.encode(None))


@contextmanager
def running_edge(folder):
    edge = Edge(folder)
    film_orange(folder / "front.mp4")
    command = [sys.executable, "-c", "from cmvr_es.cli.main import robot_edge; robot_edge()", "--no-panel"]
    command += ["--settings", edge.settings, "--control", folder / "control", "--record", folder]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 300  # The first start compiles.
            while True:
                with suppress(OSError, AssertionError):
                    edge.ask("torque-on")
                    break
                assert process.poll() is None, "robot-edge has ended"
                assert time.monotonic() < deadline, "robot-edge did not start"
                time.sleep(0.2)
            with observe(edge.address) as robot:
                robot.picture("front")
            time.sleep(1.0)
            yield edge
        finally:
            process.send_signal(signal.SIGINT)
            try:
                process.wait(20)
            finally:
                process.kill()


@pytest.fixture(scope="module")
def start_edge(tmp_path_factory):
    return lambda: running_edge(tmp_path_factory.mktemp("edge"))


@pytest.fixture(scope="module")
def edge(start_edge):
    with start_edge() as running:
        yield running
