"""`--view` at both edges, in headless Chromium."""

import colorsys
import os

import numpy as np
import pytest

from cmvr_es.client import Obstacle, WorldState, connect
from cmvr_es.tools.view.scene import Role
from tests.processes import eventually, open_lab
from tests.tools.view.browser import CHROMIUM, DRIVER, open_browser, view_address

WIDTH, HEIGHT, SCENE_WIDTH = 720, 300, 380
MARKUP = "<img src=x>"


@pytest.fixture
def browser():
    if not (CHROMIUM and DRIVER):
        give_up = pytest.fail if os.environ.get("CMVR_REQUIRE_CHROMIUM") else pytest.skip
        give_up("no browser: install chromium and chromium-driver")
    with open_browser(WIDTH, HEIGHT) as browser:
        yield browser


def drawn(browser):
    """The roles whose hue is in the scene. The legend has them all, so it is left out."""
    scene = browser.screenshot().crop((0, 0, SCENE_WIDTH, HEIGHT))
    hue, saturation, _ = np.moveaxis(np.array(scene.convert("HSV")) / 255, -1, 0)

    def pixels(role):
        return np.count_nonzero(
            (abs(hue - colorsys.rgb_to_hsv(*role.colour)[0]) < 0.03) & (saturation > 0.25)
        )

    return {role for role in (Role.LEADER, Role.FOLLOWER, Role.TARGET, Role.OBSTACLE) if pixels(role) > 30}


@pytest.mark.slow
def test_each_edge_shows_what_it_knows_and_never_looks_live_when_it_is_not(browser):
    with open_lab() as lab:
        robot, ume = lab.edge("robot", "--view"), lab.edge("ume", "--view")
        addresses = [view_address(ume), view_address(robot)]

        def visit(address, words):
            browser.open(address)
            eventually(lambda: words in browser.legend(), browser.legend)
            browser.close_notices()

        visit(addresses[0], "Follower: passive")
        ume.wait_for(lambda: drawn(browser) == {Role.LEADER, Role.FOLLOWER, Role.TARGET})
        with ume.frozen():
            ume.wait_for(lambda: "Leader: STALE" in browser.legend() and not drawn(browser))
        ume.kill()

        visit(addresses[1], "Follower: passive")
        robot.do("torque-on")
        with connect(lab.address) as planner:
            planner.acquire()
            world = WorldState((Obstacle(MARKUP, (0.2,) * 3, (0.0, 0.3, 0.8)),), lifetime=10.0)

            def shows_obstacle():
                planner.send([(0.5, planner.state().q)], world=world)
                return f"Obstacles: {MARKUP}" in browser.legend() and Role.OBSTACLE in drawn(browser)

            robot.wait_for(shows_obstacle)

        assert {url.split("/")[2] for url in browser.requested()} == {url.split("/")[2] for url in addresses}
