"""For bin/picture-view: photographs the 3D view while the robot presses on a wall, as in `demo --view`.

The edges run on simulated time, and the page is held at one moment of that run, since drawing in software may
be too slow to keep up with a live one.
"""

import sys
import time

import trio
import trio.testing

from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.sim.operator import STEADY_FROM, WALL_X
from cmvr_es.testing import open_rig
from cmvr_es.tools.view.child import View
from cmvr_es.tools.view.stage import Stage
from tests.processes import eventually
from tests.tools.view.browser import open_browser

SIZE = (1150, 600)
ROBOT, UME = {"simulation.wall_x": WALL_X}, {"simulation.scenario": "wall"}


async def press_on_the_wall():
    async with open_rig(ROBOT, UME) as rig:
        await rig.engage()
        await trio.sleep(STEADY_FROM)
        documents = {edge: await rig.ask(edge, "status") for edge in ("robot", "ume")}
    for document in documents.values():
        document["arms"]["right"]["age_ms"] = 0.0  # The command line adds it.
    return documents


def photograph(address, path):
    with open_browser(*SIZE) as browser:
        browser.open(address)
        eventually(lambda: "Contact, right" in browser.legend(), browser.legend)
        browser.close_notices()
        time.sleep(2.0)  # For them to fade, and for the scene to load.

        def with_no_banner():
            return picture if (picture := browser.screenshot()).getpixel((2, 2)) == (255, 255, 255) else None

        eventually(with_no_banner).save(path, optimize=True)


async def serve_and_photograph(documents, path):
    def held():
        return {edge: document | {"time": time.monotonic()} for edge, document in documents.items()}

    stage = Stage.of(load_robot_settings(None, ROBOT), load_ume_settings(None, UME))
    stage.title = "robot-edge and ume-edge"  # Without this computer's name.
    announce, announced = trio.open_memory_channel(1)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(View(stage, None).run, held, announce.send_nowait)
        await trio.to_thread.run_sync(photograph, (await announced.receive()).split()[-1], path)
        nursery.cancel_scope.cancel()


def main(path):
    documents = trio.run(press_on_the_wall, clock=trio.testing.MockClock(autojump_threshold=0))
    trio.run(serve_and_photograph, documents, path)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(sys.argv[1])
