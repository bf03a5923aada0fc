"""The plug-in, against a live robot-edge."""

import math
import time
from contextlib import contextmanager

import numpy as np
import pytest
from lerobot_robot_cmvr_es import CmvrEs, CmvrEsConfig

from cmvr_es.client import CmvrError, InputError, LeaseLostError, RejectedError

WRIST = "right_j5.pos"


@contextmanager
def connected(edge, **options):
    with CmvrEs(CmvrEsConfig(settings=edge.settings, **options)) as robot:
        seen = robot.get_observation()
        yield robot, {name: seen[name] for name in robot.action_features}


def wrist_of(edge):
    return edge.ask("status")["arms"]["right"]["q"][4]


def test_it_sees_what_its_features_say(edge):
    robot = CmvrEs(CmvrEsConfig(address=edge.address))
    features = robot.observation_features  # LeRobot asks before it connects.
    with robot:
        seen = robot.get_observation()
    assert seen.keys() == features.keys()
    assert seen["front"].shape == features["front"] == (64, 96, 3)
    np.testing.assert_allclose(seen["front"][32, 48], (230, 120, 20), atol=12)


def test_single_targets_at_30_hz_run_as_meant(edge):
    with connected(edge) as (robot, rest):
        began, rows = time.monotonic(), []
        for _ in range(90):
            now = time.monotonic() - began
            target = rest[WRIST] + 0.2 * (1 - math.cos(2 * now))
            rows.append((now, target, robot.get_observation()[WRIST]))
            robot.send_action(rest | {WRIST: target})
            time.sleep(1 / 30 - (time.monotonic() - began) % (1 / 30))
    times, targets, measured = np.array(rows).T
    lags = np.arange(0, 0.3, 0.005)
    errors = [np.abs(np.interp(times - lag, times, targets) - measured).max() for lag in lags]
    print(f"lag {lags[np.argmin(errors)]:.3f} s, and then at most {min(errors):.4f} rad off")
    assert np.ptp(measured) == pytest.approx(0.4, abs=0.05)
    assert np.abs(targets - measured).max() < 0.1


def test_a_distant_first_target_is_approached_slowly(edge):
    with connected(edge) as (robot, rest):
        robot.send_action(rest | {WRIST: rest[WRIST] - 0.5})
        assert wrist_of(edge) == pytest.approx(rest[WRIST] - 0.5, abs=0.05)


@pytest.mark.parametrize(
    ("cause", "error"),
    [("estop", LeaseLostError), (9.0, RejectedError), (math.nan, CmvrError), (None, InputError)],
)
def test_a_stop_is_an_error_and_only_connecting_again_ends_it(edge, cause, error):
    with connected(edge) as (robot, rest):
        robot.send_action(rest)
        if cause == "estop":
            edge.ask("estop")
            time.sleep(0.3)
        with pytest.raises(error):
            robot.send_action(rest if cause == "estop" else {} if cause is None else rest | {WRIST: cause})
        if cause == "estop":
            edge.ask("clear")
        for _ in range(10):
            with pytest.raises(LeaseLostError, match="stays so until connect"):
                robot.send_action(rest | {WRIST: rest[WRIST] + 0.15})
            time.sleep(0.05)
        assert wrist_of(edge) == pytest.approx(rest[WRIST], abs=0.03)
        robot.disconnect()
        robot.connect()
        robot.send_action(rest | {WRIST: rest[WRIST] + 0.15})
        time.sleep(0.7)
        assert wrist_of(edge) == pytest.approx(rest[WRIST] + 0.15, abs=0.05)


def test_an_old_picture_is_an_error(edge):
    with pytest.raises(CmvrError, match="camera front"), connected(edge, max_picture_age=0.0):
        pass
