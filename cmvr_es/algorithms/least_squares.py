"""Small damped least-squares problems with bounds, for compiled code."""

import math
from typing import Annotated

from cmvr_es.base.compiled import compiled
from cmvr_es.base.joints import clamp
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Floats, Record

_Matrix = Annotated[Array[ArmJoints], MAX_ARM_JOINTS]


class LeastSquares(Record):
    """Minimises damping |x|² plus each row's (weight (row . x - value))², within `lower` and `upper`."""

    count: int
    x: ArmJoints
    lower: ArmJoints
    upper: ArmJoints
    normal: _Matrix
    right: ArmJoints
    factor: _Matrix
    is_pinned: Annotated[Array[bool], MAX_ARM_JOINTS]

    @compiled
    def begin(self, count: int, damping: float) -> None:
        self.count = count
        for i in range(count):
            self.right[i], self.lower[i], self.upper[i] = 0.0, -math.inf, math.inf
            for j in range(count):
                self.normal[i][j] = damping if i == j else 0.0

    @compiled
    def add(self, row: Floats, value: float, weight: float) -> None:
        for i in range(self.count):
            scaled = weight * weight * row[i]
            self.right[i] += scaled * value
            for j in range(self.count):
                self.normal[i][j] += scaled * row[j]

    @compiled
    def solve(self) -> None:
        """By an active set, with a bound on the work. `x` ends within its bounds whatever happens."""
        for i in range(self.count):
            self.is_pinned[i] = False
        for _ in range(3 * self.count):
            self._solve_the_free()
            if not (self._pin_the_worst() or self._release_one()):
                break
        for i in range(self.count):
            self.x[i] = clamp(self.x[i], self.lower[i], self.upper[i])

    @compiled
    def root_of_determinant(self) -> float:
        """Of the normal matrix."""
        for i in range(self.count):
            self.is_pinned[i] = False
        self._factorise()
        root = 1.0
        for i in range(self.count):
            root *= self.factor[i][i]
        return root

    @compiled
    def _factorise(self) -> None:
        """Cholesky's, with a unit row and column for each pinned unknown."""
        factor = self.factor
        for i in range(self.count):
            for j in range(i + 1):
                is_unit = self.is_pinned[i] or self.is_pinned[j]
                rest = (1.0 if i == j else 0.0) if is_unit else self.normal[i][j]
                for k in range(j):
                    rest -= factor[i][k] * factor[j][k]
                factor[i][j] = math.sqrt(max(rest, 1e-18)) if i == j else rest / factor[j][j]

    @compiled
    def _solve_the_free(self) -> None:
        x, factor = self.x, self.factor
        self._factorise()
        for i in range(self.count):
            if not self.is_pinned[i]:
                rest = self.right[i]
                for j in range(self.count):
                    if self.is_pinned[j]:
                        rest -= self.normal[i][j] * x[j]
                    elif j < i:
                        rest -= factor[i][j] * x[j]
                x[i] = rest / factor[i][i]
        for i in range(self.count - 1, -1, -1):
            for j in range(i + 1, self.count):
                x[i] -= factor[j][i] * x[j]
            x[i] /= factor[i][i]

    @compiled
    def _pin_the_worst(self) -> bool:
        worst, most = -1, 0.0
        for i in range(self.count):
            excess = max(self.lower[i] - self.x[i], self.x[i] - self.upper[i])
            if excess > most:
                worst, most = i, excess
        if worst >= 0:
            self.x[worst], self.is_pinned[worst] = (
                clamp(self.x[worst], self.lower[worst], self.upper[worst]),
                True,
            )
        return worst >= 0

    @compiled
    def _release_one(self) -> bool:
        """That would rather move inward."""
        for i in range(self.count):
            if self.is_pinned[i] and self.lower[i] < self.upper[i]:
                pull = self.right[i]
                for j in range(self.count):
                    pull -= self.normal[i][j] * self.x[j]
                if (pull if self.x[i] == self.lower[i] else -pull) > 1e-12:
                    self.is_pinned[i] = False
                    return True
        return False
