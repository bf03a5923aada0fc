"""LeRobot's own commands: record through the plug-in, train on the export, and run what was trained."""

import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from lerobot.datasets import LeRobotDataset
from lerobot.scripts import lerobot_record, lerobot_rollout, lerobot_train
from lerobot.teleoperators import Teleoperator, TeleoperatorConfig

from cmvr_es.client import observe

TASK = "turn the wrist"


@TeleoperatorConfig.register_subclass("sway")
@dataclass(kw_only=True)
class SwayConfig(TeleoperatorConfig):
    address: str


class Sway(Teleoperator):
    """A leader that turns the wrist from where the robot is."""

    config_class, name = SwayConfig, "sway"
    action_features = feedback_features = property(lambda self: {})
    is_connected = is_calibrated = True
    connect = calibrate = configure = disconnect = send_feedback = lambda *_: None

    def __init__(self, config):
        super().__init__(config)
        with observe(config.address) as robot:
            self._rest = dict(
                zip((f"{joint}.pos" for joint in robot.joints), robot.state().reference, strict=True)
            )
        self._frames = 0

    def get_action(self):
        self._frames += 1
        turn = min(0.3, 0.02 * self._frames)
        return self._rest | {"right_j5.pos": self._rest["right_j5.pos"] + turn}


def run(script, options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [script.__name__, *(f"--{key}={value}" for key, value in options.items())])
        script.main()


def one_episode(edge, name):
    return {
        "robot.type": "cmvr_es",
        "robot.settings": edge.settings,
        "play_sounds": "false",
        "dataset.repo_id": f"local/{name}",
        "dataset.root": edge.folder / name,
        "dataset.single_task": TASK,
        "dataset.num_episodes": 1,
        "dataset.episode_time_s": 3,
        "dataset.push_to_hub": "false",
    }


def load(edge, name):
    return LeRobotDataset(f"local/{name}", root=edge.folder / name, video_backend="pyav")


def column(dataset, key):
    return np.array([row[key] for row in dataset.select_columns(key)])


@pytest.fixture(scope="module")
def edge(start_edge):
    """One that has recorded an episode and ended, so that training takes no CPU from a control loop."""
    with start_edge() as edge:
        record(edge)
    return edge


def record(edge):
    edge.ask("episode-start", task=TASK)
    run(
        lerobot_record,
        one_episode(edge, "recorded") | {"teleop.type": "sway", "teleop.address": edge.address},
    )
    edge.ask("episode-stop", success=True)


@pytest.fixture(scope="module")
def recorded(edge):
    return load(edge, "recorded")


@pytest.fixture(scope="module")
def exported(edge):
    """The robot's own recording of the same run."""
    command = [sys.executable, "-m", "cmvr_es", "export", *edge.folder.glob("robot-*.mcap"), "--json"]
    answer = subprocess.check_output([*command, "--lerobot", edge.folder / "exported"], timeout=120)
    return load(edge, "exported"), json.loads(answer)


def test_lerobot_records_an_episode_through_the_plug_in(recorded):
    assert recorded.num_episodes == 1
    assert np.ptp(column(recorded, "observation.state")[:, 4]) == pytest.approx(0.3, abs=0.06)


def test_lerobot_loads_the_export_and_it_is_like_its_own(exported, recorded):
    dataset, written = exported
    assert (dataset.num_episodes, len(dataset)) == (written["episodes"], written["frames"])
    for key, feature in recorded.features.items():
        for field in "dtype", "shape", "names":
            assert dataset.features[key][field] == feature[field], (key, field)
        for name, values in recorded.meta.stats[key].items():
            assert dataset.meta.stats[key][name].shape == values.shape, (key, name)
    for frame in dataset[0], dataset[len(dataset) - 1]:
        assert (frame["task"], frame["success"]) == (TASK, 1)
        np.testing.assert_allclose(
            frame["observation.images.front"][:, 32, 48] * 255, (230, 120, 20), atol=12
        )
    assert np.ptp(column(dataset, "action")[:, 4]) == pytest.approx(0.3, abs=0.03)
    assert "observation.environment_state" in dataset.features


def test_act_trains_on_the_export_and_drives_the_robot(edge, exported, start_edge):
    inputs = {
        "observation.state": {"type": "STATE", "shape": [8]},
        "observation.images.front": {"type": "VISUAL", "shape": [3, 64, 96]},
    }
    policy = {"type": "act", "device": "cpu", "push_to_hub": "false", "pretrained_backbone_weights": "null"}
    policy |= {"dim_model": 32, "dim_feedforward": 32, "n_encoder_layers": 1, "n_vae_encoder_layers": 1}
    policy |= {"chunk_size": 10, "n_action_steps": 10, "input_features": json.dumps(inputs)}
    options = {"dataset.repo_id": "local/exported", "dataset.root": edge.folder / "exported"}
    options |= {"dataset.video_backend": "pyav", "output_dir": edge.folder / "act"}
    options |= {"steps": 5, "batch_size": 4, "num_workers": 0}
    run(lerobot_train, options | {f"policy.{key}": value for key, value in policy.items()})

    trained = {
        "policy.path": edge.folder / "act/checkpoints/last/pretrained_model",
        "strategy.type": "episodic",
    }
    with start_edge() as fresh:
        run(lerobot_rollout, one_episode(fresh, "rollout_act") | trained)
    rollout = load(fresh, "rollout_act")
    assert rollout.num_episodes == 1
    asked, measured = (column(rollout, key)[-10:].mean(axis=0) for key in ("action", "observation.state"))
    np.testing.assert_allclose(measured, asked, atol=0.1)
