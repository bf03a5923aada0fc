import mujoco
import numpy as np

from cmvr_es.algorithms.geometry import FAR, Geometry


class Gaps(Geometry):
    """Every pair's distance, straight from MuJoCo: none of the sweep's bounds or short cuts."""

    def distances(self, q):
        model, data = self.model, self.data
        data.qpos[:] = np.asarray(q)[self.linked]
        mujoco.mj_kinematics(model, data)
        return [mujoco.mj_geomDistance(model, data, a.geom, b.geom, FAR, None) for a, b, _ in self.pairs]

    def least(self, q):
        return min(self.distances(q))
