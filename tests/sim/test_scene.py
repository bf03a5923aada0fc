import numpy as np
import pytest
import trio

from cmvr_es.base.errors import InputError
from cmvr_es.sim.picker import Picker
from cmvr_es.testing import open_rig

UME = {"loop.rate_hz": 200.0, "link.command_rate_hz": 100.0, "link.state_rate_hz": 100.0}
BALL = """<mujoco><worldbody><geom type="plane" size="2 2 1" pos="0 0 -0.1"/>
<body name="ball" pos="{x} 0 -0.06"><freejoint/><geom type="box" size="0.03 0.03 0.03"/></body>
<site name="goal" size="0.1" pos="1 0 -0.07"/></worldbody></mujoco>"""


def in_scene(scene="pick", **settings):
    return open_rig({"simulation.scene": scene, "servo.rate_hz": 200.0} | settings, UME)


async def scene_of(rig):
    return (await rig.ask("robot", "status"))["scene"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{}, {"arms": "both", "right.model": "openarm_v1"}, {"arms": "left", "left.model": "openarm_v2"}],
)
async def test_the_wearer_lifts_the_cube_feels_it_and_leaves_it_in_the_bin(autojump_clock, settings):
    side, lifted = "left" if settings.get("arms") == "left" else "right", []

    async def watch():
        table = (await scene_of(rig))["objects"]["cube"][2]
        while True:
            await trio.sleep(0.2)
            if (seen := await scene_of(rig))["objects"]["cube"][2] > table + 0.06:
                lifted.append((seen["success"], abs(rig.truth("ume", side).torque[7])))

    async with in_scene(**settings) as rig, trio.open_nursery() as nursery:
        nursery.start_soon(watch)
        assert await rig.demonstrate(3)
        scene = await scene_of(rig)
        nursery.cancel_scope.cancel()
    assert scene["objects"]["cube"][:2] == pytest.approx(scene["goal"][:2], abs=0.05)
    assert len(lifted) > 2
    assert all(not success and squeeze > 0.3 for success, squeeze in lifted)


@pytest.mark.slow
async def test_a_grasp_that_misses_is_no_success(autojump_clock, monkeypatch):
    reach = Picker._reach
    monkeypatch.setattr(
        Picker, "_reach", lambda self, at, *rest: reach(self, np.add(at, (0, 0, 0.06)), *rest)
    )
    async with in_scene() as rig:
        assert not await rig.demonstrate(3)


async def test_a_reset_is_seeded_and_leaves_the_arm(autojump_clock):
    async with in_scene() as rig:
        places, before = [], rig.truth("robot", "right").q
        for seed in (5, 6, 5):
            assert (await rig.ask("robot", "reset", seed=seed))["ok"]
            places.append((scene := await scene_of(rig))["objects"]["cube"][:2])
            assert (scene["seed"], scene["success"]) == (seed, False)
        assert places[0] == pytest.approx(places[2], abs=1e-5)
        assert places[0] != pytest.approx(places[1], abs=1e-3)
        assert rig.truth("robot", "right").q == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize(("x", "success"), [(1.0, True), (1.3, False)])
async def test_a_scene_of_ones_own_is_judged_by_its_goal(autojump_clock, tmp_path, x, success):
    (path := tmp_path / "mine.xml").write_text(BALL.format(x=x))
    async with in_scene(path, **{"right.model": "fr3"}) as rig:
        await trio.sleep(0.4)
        scene = await scene_of(rig)
    assert scene["success"] is success
    assert scene["objects"]["ball"][2] == pytest.approx(-0.07, abs=0.002)


@pytest.mark.parametrize(
    ("text", "words"), [(None, "MuJoCo cannot load it"), ("<mujoco><worldbdy/></mujoco>", "worldbdy")]
)
async def test_a_bad_scene_file_is_explained(autojump_clock, tmp_path, text, words):
    if text:
        (tmp_path / "mine.xml").write_text(text)
    with pytest.raises(InputError, match=words):
        async with in_scene(tmp_path / "mine.xml"):
            pass


@pytest.mark.parametrize(
    ("edge", "command", "keys", "words"),
    [
        ("robot", "reset", {"seed": "one"}, "whole number"),
        ("ume", "wear", {"q": [0.0] * 7}, "8 angles"),
        ("ume", "wear", {"q": [float("nan")] * 8}, "8 angles"),
        ("ume", "wear", {"q": [0.0] * 8, "arm": "left"}, "must be right"),
        ("ume", "wear", {"q": [0.0] * 8, "seconds": 0}, "seconds must be"),
    ],
)
async def test_a_bad_request_is_refused(autojump_clock, edge, command, keys, words):
    async with in_scene() as rig:
        assert words in (await rig.ask(edge, command, **keys))["error"]
