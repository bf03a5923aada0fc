"""A small policy with no neural network: kernel ridge regression from what is seen to the next chunk of
actions.

    python examples/pick/policy.py DATASET POLICY.npz

It learns from a LeRobot dataset alone. It sees the robot's joints and the cube's pose, and no pictures.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow.dataset

CHUNK = np.arange(1, 8) * 0.1
"""Seconds ahead, of each action that it predicts."""
REPLANNING = 0.3
"""Seconds between two chunks."""
WIDTH, RIDGE, MOST_SAMPLES = 0.8, 0.1, 2500
"""The kernel's, in standard deviations; how much it smooths; and how many samples it keeps."""

NOISE = 0.15
"""Radians, or tenths of a metre, of a difference that means little, however steady the demonstrations
were."""


def features(q, cube):
    """`cube` is x, y, z, and a quaternion w, x, y, z. Of that, the last says how far it is turned."""
    return np.concatenate([q, np.asarray(cube)[..., [0, 1, 2, 6]]], axis=-1)


def kernel(a, b):
    """A linear part too, which carries on where the Gaussian has seen nothing."""
    products = a @ b.T
    squared = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2.0 * products
    return np.exp(-squared / (2.0 * WIDTH**2)) + 0.1 * (1.0 + products)


class Policy:
    def __init__(self, path):
        with np.load(path) as saved:
            self.mean, self.scale, self.seen, self.weights = (
                saved[k] for k in ("mean", "scale", "seen", "weights")
            )
            self.start, self.ends = saved["start"], saved["ends"]
            """Where the demonstrations began, and the least and the most that they asked of each joint."""

    def chunk(self, q, cube):
        """Rows of (seconds from now, joint angles), as `Robot.send` takes them."""
        now = (features(q, cube)[None] - self.mean) / self.scale
        actions = (kernel(now, self.seen) @ self.weights).reshape(len(CHUNK), -1)
        return list(zip(CHUNK, np.clip(actions, *self.ends), strict=True))


def train(dataset, path):
    fps = json.loads(Path(dataset, "meta/info.json").read_text())["fps"]
    table = pyarrow.dataset.dataset(Path(dataset, "data")).to_table()
    names = "observation.state", "observation.environment_state", "action", "episode_index"
    q, cube, action, episode = (np.array(table[name].to_pylist()) for name in names)
    rows = np.arange(0, len(q), 1 + len(q) // MOST_SAMPLES)
    last = np.searchsorted(episode, episode[rows], side="right") - 1  # An episode ends at rest.
    ahead = np.minimum(rows[:, None] + np.round(CHUNK * fps).astype(int), last[:, None])
    seen = features(q, cube)[rows]
    mean, scale = seen.mean(axis=0), seen.std(axis=0) + NOISE * np.repeat([1.0, 0.1, 1.0], [len(q[0]), 3, 1])
    seen = (seen - mean) / scale
    weights = np.linalg.solve(
        kernel(seen, seen) + RIDGE * np.eye(len(rows)), action[ahead].reshape(len(rows), -1)
    )
    ends = action.min(axis=0), action.max(axis=0)
    np.savez(path, mean=mean, scale=scale, seen=seen, weights=weights, start=action[0], ends=ends)
    print(f"Learned from {len(rows)} of {len(q)} frames in {len(set(episode))} episodes, and wrote {path}.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    train(*sys.argv[1:])
