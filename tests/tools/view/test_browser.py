"""`--view` at both edges, in headless Chromium."""

import colorsys
import os
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from cmvr_es.base.settings.fields import Address
from cmvr_es.client import Obstacle, WorldState, connect
from cmvr_es.sim.relay import relay_to
from cmvr_es.tools.view.scene import Role
from tests.processes import eventually, open_lab
from tests.tools.view.browser import CHROMIUM, DRIVER, open_browser, view_address

WIDTH, HEIGHT = 390, 600
"""A phone's."""
MARKUP = "<img src=x>"


@pytest.fixture
def browser():
    if not (CHROMIUM and DRIVER):
        give_up = pytest.fail if os.environ.get("CMVR_REQUIRE_CHROMIUM") else pytest.skip
        give_up("no browser: install chromium and chromium-driver")
    with open_browser(WIDTH, HEIGHT) as browser:
        yield browser


def pixels(browser):
    """Where each role's hue is in the scene."""
    scene = browser.screenshot().crop(browser.area("root"))
    hue, saturation, _ = np.moveaxis(np.array(scene.convert("HSV")) / 255, -1, 0)
    found = {
        role: (abs(hue - colorsys.rgb_to_hsv(*role.colour)[0]) < 0.03) & (saturation > 0.25)
        for role in (Role.LEADER, Role.FOLLOWER, Role.TARGET, Role.OBSTACLE)
    }
    return {role: where for role, where in found.items() if np.count_nonzero(where) > 30}


def visit(browser, address, words):
    browser.open(address)
    eventually(lambda: words in browser.legend(), browser.legend)
    browser.close_notices()


def comes_to_life(browser):
    eventually(
        lambda: not browser.text("age") and Role.FOLLOWER in pixels(browser), lambda: browser.text("age")
    )


def turns_grey(browser, why):
    time.sleep(1.0)  # Until then, a frame that was already on its way may rightly bring the colour back.
    eventually(lambda: why in browser.text("age"), lambda: browser.text("age"))
    assert browser.text("age").startswith("NOT LIVE")
    assert browser.driver.title.startswith("NOT LIVE")
    assert np.ptp(np.array(browser.screenshot()), axis=2)[browser.area("root")[1] :, 2:-2].max() < 20


def view_pid(edge):
    children = " ".join(path.read_text() for path in Path(f"/proc/{edge.popen.pid}/task").glob("*/children"))
    return next(
        int(pid) for pid in children.split() if "tools.view" in Path(f"/proc/{pid}/cmdline").read_text()
    )


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.slow
def test_the_page_turns_grey_by_itself_however_the_feed_fails(browser):
    with open_lab() as lab:
        robot = lab.edge("robot", "--view")
        port = int(view_address(robot).rpartition(":")[2])
        with relay_to(Address("127.0.0.1", port), 0.0) as relay:
            visit(browser, f"http://127.0.0.1:{relay.address.port}", "Follower: passive")
            comes_to_life(browser)

            relay.delay = 1.0
            turns_grey(browser, "the feed is behind")
            robot.do("torque-on")
            robot.wait_for(lambda: "holding" in browser.legend())  # So frames do go on arriving.
            turns_grey(browser, "the feed is behind")
            relay.delay = 0.0
            comes_to_life(browser)

            with robot.frozen():
                turns_grey(browser, "The edge or the feed")
            comes_to_life(browser)

            with frozen(view_pid(robot)):
                robot.do("estop")
                turns_grey(browser, "The view has stopped")
            comes_to_life(browser)
            assert re.match(r"EMERGENCY STOP robot-edge, \w+ \d\d:\d\d:\d\d", browser.text("stops"))
        turns_grey(browser, "the connection is lost")


@pytest.mark.slow
def test_a_phone_shows_both_arms_and_the_key_and_a_peers_words_stay_text(browser):
    with open_lab() as lab:
        lab.overrides["ume"] |= {"simulation.scenario": "still"}
        lab.overrides["robot"] |= {"planner.heartbeat_ms": 500}  # The browser takes every processor.
        robot, ume = lab.edge("robot", "--view"), lab.edge("ume", "--view")
        addresses = [view_address(ume), view_address(robot)]

        def arms():
            found = pixels(browser)
            return (
                [found[Role.LEADER], found[Role.FOLLOWER]]
                if {Role.LEADER, Role.FOLLOWER} <= found.keys()
                else []
            )

        visit(browser, addresses[0], "Follower: passive")
        assert "ume-edge on " in browser.driver.title
        for arm in ume.wait_for(arms):
            assert np.count_nonzero(arm) == np.count_nonzero(arm[3:-3, 3:-3])
        ume.kill()

        visit(browser, addresses[1], "Follower: passive")
        robot.do("torque-on")
        with connect(lab.address) as planner:
            planner.acquire()
            world = WorldState((Obstacle(MARKUP, (0.2,) * 3, (0.0, 0.3, 0.8)),), lifetime=10.0)

            def shows_obstacle():
                planner.send([(0.5, planner.state().q)], world=world)
                return f"Obstacles: {MARKUP}" in browser.legend() and Role.OBSTACLE in pixels(browser)

            robot.wait_for(shows_obstacle)
            planner.estop(MARKUP)
        robot.wait_for(lambda: MARKUP in browser.text("stops"))
        robot.wait_for(lambda: browser.driver.title.startswith("STOPPED · robot-edge on "))
        banner, scene, key = map(browser.area, ("stops", "root", "key"))
        assert banner[3] <= scene[1] < scene[3] <= key[1] < key[3] <= HEIGHT
        assert all(0 <= left < right <= WIDTH for left, _, right, _ in (banner, scene, key))
        assert {url.split("/")[2] for url in browser.requested()} == {url.split("/")[2] for url in addresses}
