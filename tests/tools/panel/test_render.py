import copy
import io

import pytest
import trio
import trio.testing
from rich.console import Console

from cmvr_es.tools.panel.guidance import Keyboard, way_on
from cmvr_es.tools.panel.history import BIN, History
from cmvr_es.tools.panel.screen import STALE_AFTER, Screen
from cmvr_es.tools.panel.text import gauge, sparkline
from tests.worlds import following, world_with

EDGES = ("robot", "ume")


@pytest.fixture(scope="module")
def documents():
    """Real ones, by stage and edge."""
    found = {}

    async def collect():
        async with world_with({"arms": "both"}, {"arms": "both"}) as world:

            async def note(stage, wait):
                await trio.sleep(wait)
                found[stage] = {name: getattr(world, name).edge.document() for name in EDGES}

            await note("passive", 0.2)
            await world.ume.command("torque-on")
            await note("floating", 0.0)
            await world.robot.command("torque-on")
            assert await world.ume.command("engage") is None
            await note("aligning", 0.05)
            await world.until(lambda: world.ume.mode == "engaged", 5.0)
            await note("engaged", 0.05)
            await world.ume.command("estop")
            await note("estop", 0.1)

    trio.run(collect, clock=trio.testing.MockClock(autojump_threshold=0))
    return found


def rows_of(frame, width=80):
    console = Console(file=io.StringIO(), width=width, color_system=None)
    console.print(frame)
    return console.file.getvalue().splitlines()


def drawn(status, width=80, height=24, keyboard=Keyboard.EDGE):
    screen = Screen(keyboard)
    for step in range(50):
        screen.hear(step * BIN, status)
    return rows_of(screen.frame(49 * BIN, width, height), width)


DUMP = "/home/operator/.local/state/cmvr-es/flight-robot-20270114-093012.mcap"
RECORDING = {
    "path": "/data/robot-20270114-093000.mcap",
    "problem": None,
    "dropped_ticks": 12,
    "episode": 3,
    "task": "pour " * 100,
    "flight_dump": DUMP,
}


def crowded(status):
    return status | {
        "recording": RECORDING,
        "warnings": ["INSECURE " * 20],
        "reason": "it went wrong " * 60,
        "events": ["an event"] * 12,
    }


@pytest.mark.parametrize("edge", EDGES)
def test_everything_fits_80x24_even_when_crowded(documents, edge):
    rows = drawn(crowded(documents["estop"][edge]))
    labels = [row.split()[0] for row in rows]
    assert len(rows) == 24
    assert {"WARNING:", "Next:", "Last", "j1", "grip", "gate", "loop", "link", "record", "dump"} <= set(
        labels
    )
    assert "physical emergency stop" in rows[-1]
    assert drawn(crowded(documents["estop"][edge]) | {"reason": "estop"})[-2:] == ["an event"] * 2
    joints = rows[labels.index("right") :][:9]
    assert [(row.count("●"), "…" in row) for row in joints[1:]] == [(2, False)] * 8


@pytest.mark.parametrize("width", [1, 14, 40, 71, 72, 200])
@pytest.mark.parametrize("height", [1, 5, 23, 60])
def test_any_size_keeps_the_stop_key_first(documents, width, height):
    rows = drawn(crowded(documents["engaged"]["ume"]), width, height)
    assert len(rows) <= height
    assert max(map(len, rows)) <= width
    assert "SPACE = STOP" in rows[0] or width < 14


@pytest.mark.parametrize(
    ("stage", "edge", "words"),
    [
        ("passive", "robot", "press t (torque-on)"),
        ("floating", "ume", "torque-on at the robot, then press e"),
        ("engaged", "robot", "press d (disengage)"),
        ("estop", "ume", "press c (clear)"),
    ],
)
def test_it_names_the_key_that_goes_on(documents, stage, edge, words):
    assert words in way_on(documents[stage][edge], Keyboard.EDGE)
    assert "press" not in way_on(documents[stage][edge], Keyboard.VIEWER)


def test_both_edges_name_the_joint_that_is_furthest_from_aligned(documents):
    robot, ume = (documents["aligning"][edge] for edge in EDGES)
    gaps = [
        abs(ume["arms"][side]["target"][j] - arm["q"][j])
        for side, arm in robot["arms"].items()
        for j in range(7)
    ]
    for status in (robot, ume):
        assert abs(status["alignment"]["error"]) == pytest.approx(max(gaps), abs=0.03)
        assert f"Aligning: {status['alignment']['joint']} has" in drawn(status)[2]
        assert documents["engaged"][status["edge"]]["alignment"] is None


def test_the_key_line_offers_only_keys_that_work(documents):
    status = documents["passive"]["robot"]
    assert "e engage" not in drawn(status)[0]
    assert drawn(status, keyboard=Keyboard.VIEWER)[0].endswith("STOP   q close this view (the edge runs on)")
    assert "SPACE" not in drawn(status, keyboard=Keyboard.NONE)[0]


@pytest.mark.slow
async def test_the_clutch_is_shown_only_where_the_follower_has_one(autojump_clock, documents):
    async with world_with(*following("xarm6", "both")) as world:
        assert await world.engage() is None
        free, robot = (drawn(host.edge.document()) for host in (world.ume, world.robot))
        assert await world.ume.command("clutch") is None
        clutched = "\n".join(drawn(world.ume.edge.document()))
    assert "k clutch u unclutch" in " ".join(" ".join(free).split())
    assert ["CLUTCHED" in text for text in (" ".join(free), clutched)] == [False, True]
    assert "To go on: press u (unclutch)" in clutched
    assert [sum(row.count("●") for row in rows) for rows in (free, robot)] == [16, 12]
    assert "clutch" not in " ".join(robot + drawn(documents["engaged"]["ume"]))


def test_a_long_warning_keeps_its_fix_if_there_is_room(documents):
    warning = "the robot cannot follow you: that is out of its reach. Come back, or use the clutch"
    assert warning in " ".join(map(str.strip, drawn(documents["engaged"]["ume"] | {"warnings": [warning]})))


def test_the_recording_row_and_its_keys(documents):
    def shown(keyboard=Keyboard.EDGE, **changes):
        status = documents["engaged"]["robot"] | {"recording": RECORDING | changes}
        return "\n".join(drawn(status, keyboard=keyboard))

    assert "robot-20270114-093000.mcap, 12 ticks dropped, EPISODE 3: pour" in shown()
    assert "no episode" in shown(episode=None)
    assert "ENDED: disk full" in shown(problem="disk full")
    assert "s episode-start  f stop  x discard  y success  n failure" in shown()
    for text in (shown(Keyboard.VIEWER), shown(path=None), shown(problem="disk full")):
        assert "episode-start" not in text


@pytest.mark.parametrize("folders", [0, 10, 100])
def test_the_dump_is_shown_before_the_joints_and_keeps_its_name(documents, folders):
    path = "/folder" * folders + DUMP
    status = documents["estop"]["ume"] | {"recording": RECORDING | {"path": None, "flight_dump": path}}
    rows = drawn(status, height=6)
    shown = "".join(row[9:] for row in rows if row.startswith(("dump", " " * 9)))
    assert shown == (path if folders < 100 else "…" + path[-141:])


def test_a_peers_text_stays_text(documents):
    status = copy.deepcopy(documents["estop"]["robot"])
    status["reason"] = status["gate"]["detail"] = text = "[red]x\x1b[2J\ny"
    status["gate"]["verdict"], status["events"] = "rejected", [text]
    assert sum("[red]x [2J y" in row for row in drawn(status)) == 3


def test_a_silent_edge_shows_no_figures_until_it_is_heard_again(documents):
    screen, status = Screen(Keyboard.VIEWER), documents["engaged"]["ume"]
    screen.hear(0.0, status)
    text = "\n".join(rows_of(screen.frame(STALE_AFTER, 80, 24)))
    assert ("NOT LIVE" in text, "●" in text, "ENGAGED" in text) == (True, False, False)
    screen.hear(5.0, status)
    assert "ENGAGED" in rows_of(screen.frame(5.0, 80, 24))[1]


def test_history_keeps_each_bins_worst_and_shows_gaps():
    history = History()
    for bins, wake in ((0.1, 7.0), (0.5, 1.0), (2.5, 0.0)):
        history.add(bins * BIN, {"loop": {"worst_wake_ms": wake}, "link": {"round_trip_ms": None}})
    assert (sparkline(history.wake, 7.0), sparkline(history.round_trip, 1.0)) == ("█·▁", "···")


def test_a_gauge_marks_the_end_that_is_passed():
    assert [gauge(x, -1, 1, 3) for x in (-2, 0, 2)] == ["!●──┤", "├─●─┤", "├──●!"]
