import mujoco
import numpy as np

from cmvr_es.algorithms.geometry import FAR, Geometry


class Gaps(Geometry):
    """Every pair's distance, straight from MuJoCo: none of the sweep's bounds or short cuts."""

    def distances(self, q):
        model, data = self.model, self.data
        data.qpos[:] = np.asarray(q)[self.linked]
        mujoco.mj_kinematics(model, data)
        return [self._between(a.geom, b.geom) for a, b, _ in self.pairs]

    def _between(self, moving, other):
        for _ in range(20):  # MuJoCo 3 may say exactly 0 of solids that are far apart.
            if distance := mujoco.mj_geomDistance(self.model, self.data, moving, other, FAR, None):
                break
            self.data.geom_xpos[moving] += (3e-12, 2e-12, 1e-12)
        return distance

    def least(self, q):
        return min(self.distances(q))
