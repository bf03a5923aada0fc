"""One eventful run: its labels and camera gaps, and its page in headless Chromium."""

import os
import shutil

import pytest
import trio
import trio.testing

from cmvr_es.recording.labels import relabel
from cmvr_es.recording.reader import Recording
from cmvr_es.tools.report import wording
from cmvr_es.tools.report.page import page
from cmvr_es.tools.view.scene import Role
from tests.tools.report.runs import eventful, reported, run_of
from tests.tools.view.browser import CHROMIUM, DRIVER, open_browser

pytestmark = pytest.mark.slow
TASK = "<img src=x>" + "stack_the_cups_" * 9
PHONE, DESKTOP = 390, 1200
OFF_SCREEN = """
return [...document.querySelectorAll('main *')].filter(element => {
    const box = element.getBoundingClientRect();
    const is_cut = element instanceof HTMLElement && getComputedStyle(element).overflowX != 'visible';
    return box.width && (box.left < 0 || box.right > innerWidth || is_cut);
}).map(element => element.outerHTML.slice(0, 80));
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    trio.run(eventful, folder, TASK, clock=trio.testing.MockClock(autojump_threshold=0))
    return folder


@pytest.fixture(scope="module", params=[PHONE, DESKTOP])
def driver(folder, request):
    if not (CHROMIUM and DRIVER):
        give_up = pytest.fail if os.environ.get("CMVR_REQUIRE_CHROMIUM") else pytest.skip
        give_up("no browser: install chromium and chromium-driver")
    (path := folder / "page.html").write_text(page(run_of(folder)), encoding="utf-8")
    with open_browser(request.param, 800) as browser:
        browser.driver.get(path.as_uri())
        yield browser.driver


def chart(driver, title):
    return driver.find_element("xpath", f"//figure[figcaption/b = '{title}']")


def colour(element):
    return element.value_of_css_property("fill")


@pytest.mark.parametrize("labelled", ["robot", "ume"])
def test_labels_on_either_file_take_the_place_of_the_marks(folder, tmp_path, labelled):
    def episodes():
        return [(e["task"], e["success"], e["quality"]) for e in reported(tmp_path)["episodes"]]

    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    assert episodes() == [(TASK, True, "good"), (TASK, None, "flawed"), (TASK, False, "flawed")]
    recording = Recording(tmp_path / f"{labelled}.mcap")
    relabel(recording, [1], {"success": None, "discarded": True})
    relabel(recording, [2], {"success": True, "task": "pour"})
    assert episodes() == [(TASK, None, "discarded"), ("pour", True, "flawed"), (TASK, False, "flawed")]
    table = wording.episodes(run_of(tmp_path))
    assert [row[table.columns.index("Result")] for row in table.rows] == ["-", "success", "failure"]


def test_each_camera_gap_is_listed_once_and_flaws_its_episode(folder):
    report = reported(folder, "robot")
    ended, lasting = report["camera_gaps"]
    assert (ended["camera"], ended["reason"], ended["duration_s"]) == ("wrist", TASK, pytest.approx(0.15))
    assert lasting["at_s"] + lasting["duration_s"] == pytest.approx(report["duration_s"])
    assert (report["gaps"], report["episodes"][1]["flaws"]) == (0, ["1 camera gap"])


def test_nothing_is_off_screen(driver):
    assert driver.execute_script(OFF_SCREEN) == []
    assert driver.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    shown = driver.find_element("tag name", "main").text
    for words in ("flawed: 1 camera gap", "local watchdog", "unplugged", TASK):
        assert words in shown
    assert chart(driver, "Loop period, ms").find_element("class name", "end").size["height"] >= 11, "legible"


def test_a_freeze_is_as_wide_as_it_was_long_and_flattens_nothing(driver, folder):
    periods = chart(driver, "Loop period, ms")
    (pause,) = periods.find_elements("class name", "pause")
    share = pause.size["width"] / periods.size["width"]
    assert share == pytest.approx(1.0 / run_of(folder).duration, rel=0.1)
    assert "the robot paused for 1.0" in periods.text
    for title, most in (("Loop period, ms", 20), ("Round trip, ms", 50)):
        assert (
            max(float(level.text) for level in chart(driver, title).find_elements("class name", "end"))
            <= most
        )


def test_every_bar_has_a_key_and_words(driver):
    key = driver.find_elements("xpath", "//h2[. = 'Timeline']/following-sibling::p[1]//*[name() = 'rect']")
    bars = driver.find_element("class name", "one").find_elements("css selector", "rect")
    assert set(map(colour, bars)) == set(map(colour, key))
    assert all(f"{mode} at" in chart(driver, "Robot").text for mode in ("passive", "aligning", "fault"))


def test_leader_and_follower_have_the_colours_of_the_3d_view(driver):
    traces = chart(driver, "right_j1, degrees").find_elements("class name", "trace")
    assert [colour(traces[-1]), colour(traces[0])] == [
        f"rgb{Role.LEADER.colour}",
        f"rgb{Role.FOLLOWER.colour}",
    ]
