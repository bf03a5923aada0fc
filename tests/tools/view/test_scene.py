"""What is drawn for real status documents, without a browser."""

import copy
import math
import socket

import numpy as np
import pytest
import trio
import trio.testing

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.cli.viewing import view_from
from cmvr_es.sim.operator import WALL_X
from cmvr_es.tools.view.framing import Framing
from cmvr_es.tools.view.legend import legend
from cmvr_es.tools.view.scene import Role, Scene
from cmvr_es.tools.view.snapshot import STALE_AFTER, Snapshot
from cmvr_es.tools.view.stage import Stage
from tests.worlds import following, world_with

SETTINGS = {"robot": load_robot_settings(None, {}), "ume": load_ume_settings(None, {})}
ELBOW = 3


@pytest.fixture(scope="module")
def documents():
    found = {}

    async def collect():
        robot, ume = {"simulation.wall_x": WALL_X, "servo.rate_hz": 400}, {"simulation.scenario": "wall"}
        async with world_with(robot, ume) as world:

            async def note(stage, wait):
                await trio.sleep(wait)
                found[stage] = {name: getattr(world, name).edge.document() for name in SETTINGS}
                for document in found[stage].values():
                    document["arms"]["right"]["age_ms"] = 0.0  # The command line adds it.

            await note("passive", 0.2)
            assert await world.engage() is None
            await note("pressing", 5.0)

    trio.run(collect, clock=trio.testing.MockClock(autojump_threshold=0))
    return found


def look(documents, *edges, after=0.0):
    stage, seen = Stage.of(*(SETTINGS[edge] for edge in edges)), Snapshot()
    seen.take({edge: documents[edge] for edge in edges})
    picture = Scene(stage).picture(seen, now := documents["robot"]["time"] + after)
    return picture, "".join(legend(stage, seen, picture, now).values())


@pytest.mark.parametrize("edges", [("robot",), ("ume",), ("robot", "ume")])
def test_contact_is_drawn_toward_the_wall_and_only_when_there_is_some(documents, edges):
    picture, words = look(documents["pressing"], *edges)
    assert {Role.FOLLOWER, Role.TARGET} <= picture.solids.keys()
    assert (Role.LEADER in picture.solids) == ("ume" in edges)
    tool, force = picture.solids[Role.CONTACT]
    direction = np.subtract(force.position, tool.position)
    assert direction[0] > 0.8 * np.linalg.norm(direction)
    assert "Contact, right" in words
    assert all(role.label and f"</i>{role.label}<" in words for role in picture.solids)
    assert Role.CONTACT not in look(documents["passive"], *edges)[0].solids


@pytest.mark.slow
def test_a_wrong_zero_moves_the_ghost_before_anything_has_torque(documents):
    wrong = copy.deepcopy(documents["passive"])
    arm = wrong["ume"]["arms"]["right"]
    arm["q"] = [q + 0.5 * (joint == ELBOW) for joint, q in enumerate(arm["q"])]
    (right, words), (shifted, _) = look(documents["passive"], "ume"), look(wrong, "ume")
    assert shifted.target["right"][ELBOW] - right.target["right"][ELBOW] == pytest.approx(0.5, abs=0.01)
    assert shifted.solids[Role.TARGET] != right.solids[Role.TARGET]
    assert "where engage would send" in words


@pytest.mark.slow
@pytest.mark.parametrize(("model", "arms", "count"), [("xarm6", "both", 6), ("fr3", "right", 8)])
async def test_a_robot_that_follows_the_hand_has_no_preview(autojump_clock, model, arms, count):
    async with world_with(*following(model, arms)) as world:
        stage, seen = Stage.of(world.robot.settings, world.ume.settings), Snapshot()
        scene = Scene(Stage.model_validate_json(stage.model_dump_json()))

        def draw():
            document = world.ume.edge.document()
            for arm in document["arms"].values():
                arm["age_ms"] = 0.0
            seen.take({"ume": document})
            picture = scene.picture(seen, document["time"])
            return picture, "".join(legend(stage, seen, picture, document["time"]).values())

        await trio.sleep(0.2)
        assert draw()[0].solids.keys() == {Role.BODY, Role.LEADER, Role.FOLLOWER}
        assert await world.engage() is None
        assert await world.ume.command("clutch") is None
        picture, words = draw()
    assert {side: len(q) for side, q in picture.target.items()} == dict.fromkeys(stage.followers, count)
    assert (words.count("<table"), words.count("right_j")) == (2, min(count, 7) + 7)
    assert "engaged, clutched" in words


@pytest.mark.parametrize("model", ["openarm_right", "openarm_v2"])
def test_the_floor_and_the_leader_follow_the_robots_frame(model):
    stage, seen = Stage.of(load_ume_settings(None, {"right.follower_model": model})), Snapshot()
    seen.leader.q["right"] = seen.follower.q["right"] = (0.0,) * 8
    solids = Scene(stage).picture(seen, 0.0).solids
    assert stage.floor < min(solid.position[2] for solid in solids[Role.STALE] + solids[Role.BODY])
    leader, follower = (arms["right"].shoulder.position[2] for arms in (stage.leaders, stage.followers))
    assert stage.leader_origin[2] + leader == pytest.approx(follower, abs=0.03)


def test_an_old_pose_is_grey_and_has_no_target_or_contact(documents):
    picture, words = look(documents["pressing"], "robot", "ume", after=STALE_AFTER + 0.1)
    assert picture.solids.keys() == {Role.BODY, Role.STALE}
    assert words.count("STALE") == 2


def test_a_repeated_document_does_not_count_as_news(documents):
    seen, robot = Snapshot(), documents["pressing"]["robot"]
    seen.take({"robot": robot})
    seen.take({"robot": robot})
    assert seen.seen_at(robot["time"] + 5.0) == robot["time"]


def test_the_exoskeletons_page_shows_that_the_robot_is_stopped(documents):
    stopped = copy.deepcopy(documents["passive"])
    stopped["ume"]["robot_mode"] = "estop"
    assert "<b>EMERGENCY STOP</b> robot-edge, before " in look(stopped, "ume")[1]


@pytest.mark.parametrize("aspect", [0.5, 1.2, 2.5])
@pytest.mark.parametrize("model", ["openarm_right", "fr3"])
def test_the_frame_holds_both_arms_wherever_they_reach(model, aspect):
    stage, seen = Stage.of(load_ume_settings(None, {"right.follower_model": model})), Snapshot()
    scene, framing, random = Scene(stage), Framing(stage), np.random.default_rng(0)
    forward = (framing.look_at - framing.position) / math.dist(framing.look_at, framing.position)
    right = np.cross(forward, (0, 0, 1)) / math.hypot(*forward[:2])
    for _ in range(10):
        for party, arms in ((seen.leader, stage.leaders), (seen.follower, stage.followers)):
            party.q["right"] = tuple(random.uniform(arms["right"].lower, arms["right"].upper))
        framing.include(solids := scene.picture(seen, 0.0).arms)
        rays = np.array([solid.position for solid in solids]) - framing.position
        half_height = rays @ forward * math.tan(framing.field_of_view(aspect) / 2)
        assert np.all(abs(rays @ np.cross(right, forward)) < half_height)
        assert np.all(abs(rays @ right) < aspect * half_height)


def test_a_pose_that_is_not_finite_is_not_drawn(documents):
    broken = copy.deepcopy(documents["passive"])
    broken["robot"]["arms"]["right"]["q"] = [math.nan] * 8
    assert look(broken, "robot")[0].solids.keys() == {Role.BODY}


@pytest.mark.slow
def test_zones_and_the_workspace_are_where_the_gate_has_them(documents):
    fenced, corners = copy.deepcopy(documents["passive"]), {"low": [0, 0, 0], "high": [1, 2, 3]}
    fenced["robot"]["gate"] |= {"keep_out": [corners], "workspace": corners}
    solids = look(fenced, "robot")[0].solids
    (zone,) = solids[Role.KEEP_OUT]
    assert (zone.size, zone.position, len(solids[Role.WORKSPACE])) == ((1, 2, 3), (0.5, 1, 1.5), 12)


def test_options_that_cannot_work_are_refused_with_the_fix(monkeypatch):
    with pytest.raises(InputError, match="Add --view"):
        view_from(False, 8080, SETTINGS["robot"])
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(CmvrError, match="Choose another"):
        view_from(True, taken.getsockname()[1], SETTINGS["robot"])
    monkeypatch.setattr("cmvr_es.tools.view.child.find_spec", lambda name: None)
    with pytest.raises(CmvrError, match="pip install"):
        view_from(True, None, SETTINGS["robot"])
