"""The exoskeleton's view of a production robot edge, on the mock clock."""

import pytest

from cmvr_es.base.identity import identities
from cmvr_es.base.settings.loading import load_robot_settings, load_ume_settings
from cmvr_es.sim.world import open_world
from cmvr_es.tools.doctor.checks import Result
from cmvr_es.tools.doctor.peer import check_robot
from tests.tools.doctor.clinic import having, said
from tests.worlds import following

OTHER_HASH = "0123456789abcdef"
USUAL_HASH = identities(load_robot_settings())[0].calibration_hash


async def examine(robot=None, ume=None, prepare=lambda world: None):
    async with open_world(load_robot_settings(None, robot), load_ume_settings(), prepare) as world:
        await world.ume.kill()
        checks = await check_robot(load_ume_settings(None, ume), world.network.connect)
        assert world.robot.mode == "passive"
    return {check.name: check for check in checks}


async def test_a_matching_robot(autojump_clock):
    assert len(having(await examine(), Result.PASSED)) == 4


@pytest.mark.parametrize(
    ("robot", "ume", "words"),
    [
        ({"arms": "both"}, {}, "the same --arms"),
        (
            {},
            {"right.peer_calibration_hash": OTHER_HASH},
            f"[right]:\n  peer_calibration_hash = '{USUAL_HASH}'",
        ),
        ({"right.peer_calibration_hash": OTHER_HASH}, {}, f"edge:\n  peer_calibration_hash = '{USUAL_HASH}'"),
        ({}, {"right.follower_model": "ume_right"}, "Set right.follower_model"),
    ],
)
async def test_a_robot_that_differs(autojump_clock, robot, ume, words):
    checks = await examine(robot, ume)
    assert having(checks, Result.FAILED) == ["peer.hashes"]
    assert words in said(checks["peer.hashes"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "words"),
    [
        ({}, None),
        ({"right.follower_model": "fr3"}, "Set right.follower_model"),
        ({"right.description.mount_position": [0.0, 0.3, 0.0]}, "[right.description]"),
        ({"retargeting.mode": "joints"}, 'Set retargeting.mode = "pose"'),
    ],
)
async def test_a_robot_of_six_joints(autojump_clock, ours, words):
    robot, ume = following("xarm6")
    checks = await examine(robot, ume | ours)
    assert len(having(checks, Result.PASSED)) == (3 if words else 4)
    assert not words or words in checks["peer.hashes"].fix


async def test_another_protocol_version(autojump_clock, monkeypatch):
    monkeypatch.setattr("cmvr_es.wire.handshake.PROTOCOL_VERSION", 2)
    checks = await examine()
    assert having(checks, Result.FAILED) == ["peer.version"]
    assert having(checks, Result.BLOCKED) == ["peer.hashes", "peer.round_trip"]


@pytest.mark.parametrize(("one_way", "result"), [(0.07, Result.PASSED), (0.08, Result.FAILED)])
async def test_a_slow_network(autojump_clock, monkeypatch, one_way, result):
    monkeypatch.setattr("cmvr_es.tools.doctor.peer._ECHOES", 2)
    checks = await examine(prepare=lambda world: setattr(world.network, "delay", one_way))
    assert checks["peer.round_trip"].result is result
