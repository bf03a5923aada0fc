import re
from pathlib import Path

import pytest
import trio

from cmvr_es.client import CmvrError, InputError
from cmvr_es.testing import open_rig

MANUAL = (Path(__file__).parents[2] / "docs/how-to/testing.md").read_text()


@pytest.mark.parametrize("name", re.findall(r"async def (test_\w+)", MANUAL))
@pytest.mark.slow
async def test_the_manuals_examples_pass(autojump_clock, name):
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], examples := {})
    await examples[name](autojump_clock)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.slow
async def test_the_robot_goes_where_the_wearers_pose_sends_it(autojump_clock, side):
    sign = 1.0 if side == "right" else -1.0
    goal = (sign * 0.6, sign * 0.4, 0.2, 0.9, -0.3, 0.2, 0.3, -0.4)
    async with open_rig(ume={"arms": side}) as rig:
        pose = rig.wearer_pose(side, goal)
        rig.wear(side, lambda _: pose, grip=10.0)
        await rig.engage()
        await trio.sleep(0.3)
        assert rig.truth("robot", side).q == pytest.approx(goal, abs=0.03)
        assert rig.truth("ume", side).q == pytest.approx(pose, abs=0.03)


@pytest.mark.parametrize(
    ("what", "edge", "why"), [("link", "ume", "link"), ("robot", "robot", "local watchdog")]
)
async def test_a_stall_trips_its_watchdog(autojump_clock, what, edge, why):
    async with open_rig(robot={"servo.align_speed": 4.0}) as rig:
        await rig.engage()
        rig.stall(what, 0.15)
        await trio.sleep(0.2)
        assert why in (await rig.ask(edge, "status"))["reason"]


async def test_answers_are_the_control_sockets_and_failures_say_why(autojump_clock):
    async with open_rig() as rig:
        assert await rig.ask("ume", "engage") == {
            "ok": False,
            "error": "motors are disabled: send torque-on first",
        }
        assert isinstance((await rig.ask("robot", "status"))["arms"]["right"]["q"], list)
        await rig.ask("robot", "estop")
        with pytest.raises(CmvrError, match="estop is latched"):
            await rig.engage()
        with pytest.raises(InputError, match="no 'left' arm"):
            rig.truth("robot", "left")
        with pytest.raises(InputError, match="8 angles"):
            rig.wear("right", lambda _: (0.0,) * 7)


async def test_an_error_in_the_block_comes_out_bare(autojump_clock):
    with pytest.raises(KeyError):
        async with open_rig():
            raise KeyError


async def test_the_real_clock_is_refused():
    with pytest.raises(InputError, match="autojump_clock"):
        async with open_rig():
            pass


async def test_an_unknown_key_is_refused_by_name_but_never_holds_up_an_estop(autojump_clock):
    async with open_rig() as rig:
        for command in ("status", "torque-on", "home"):
            assert "unknown key 'arm'" in (await rig.ask("robot", command, arm="left"))["error"]
        assert (await rig.ask("robot", "status"))["mode"] == "passive"
        answer = await rig.ask("robot", "estop", reason="smoke")
        assert (answer["mode"], "'reason'" in answer["warning"]) == ("estop", True)
