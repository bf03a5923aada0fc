"""For bin/picture-view: photographs the 3D view of two simulated edges, while the robot presses on a wall.

It is the scene of `demo --view`, with the tests' patient watchdogs, which drawing in software cannot trip.
"""

import sys

import trio

from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.edges.control import ask
from cmvr_es.sim.operator import WALL_X
from cmvr_es.tools.view.child import FRAME_PERIOD, View
from cmvr_es.tools.view.stage import Stage
from tests.processes import engage, open_lab
from tests.tools.view.browser import open_browser

SIZE = (1100, 540)


def photograph(address, ume, robot, path):
    with open_browser(*SIZE) as browser:
        browser.open(address)
        ume.wait_for(browser.legend)
        browser.close_notices()
        engage(ume, robot)
        robot.until(lambda status: status["arms"]["right"]["simulation"]["contact_force_n"] > 5)
        ume.wait_for(lambda: "Contact, right" in browser.legend())
        ume.wait_for(lambda: not browser.text("age"))
        browser.screenshot()  # The first may show a scene that is still loading.
        picture = browser.screenshot()
        is_live = "Leader: engaged" in browser.legend() and picture.getpixel((2, 2)) == (255, 255, 255)
        assert is_live, f"It stopped, or fell behind. Try a quieter computer.\n{ume.log}"
        picture.save(path, optimize=True)


async def serve_and_photograph(stage, edges, path):
    documents = {}

    async def poll():
        while True:
            documents.update({name: await ask(edge.control, "status") for name, edge in edges.items()})
            await trio.sleep(FRAME_PERIOD)

    announce, announced = trio.open_memory_channel(1)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(poll)
        nursery.start_soon(View(stage, None).run, lambda: documents, announce.send_nowait)
        address = (await announced.receive()).split()[-1]
        await trio.to_thread.run_sync(photograph, address, edges["ume"], edges["robot"], path)
        nursery.cancel_scope.cancel()


def main(path):
    with open_lab() as lab:
        lab.overrides["robot"] |= {"simulation.wall_x": WALL_X, "servo.rate_hz": 400}
        lab.overrides["ume"] |= {"simulation.scenario": "wall", "loop.rate_hz": 400}
        stage = Stage.of(load_robot_settings(lab.settings("robot")), load_ume_settings(lab.settings("ume")))
        edges = {name: lab.edge(name).ready() for name in ("robot", "ume")}
        trio.run(serve_and_photograph, stage, edges, path)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(sys.argv[1])
