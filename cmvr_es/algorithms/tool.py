"""Where an arm's tool is, and how its joints move it.

All is in the base frame, as the arm was last placed.
"""

from typing import Annotated

from cmvr_es.algorithms.least_squares import LeastSquares
from cmvr_es.algorithms.vectors import Mat3, Vec3, cross, mat3, minus, scaled, store, vec3
from cmvr_es.base.compiled import compiled
from cmvr_es.base.models.description import ArmModel, Frame
from cmvr_es.base.models.rigid_body import Dynamics
from cmvr_es.base.models.sizing import size_of
from cmvr_es.base.records import MAX_ARM_JOINTS, ArmJoints, Array, Floats, Record, Triple

_MOMENT_ARM, _WEAKEST_LEVER = 0.2, 0.015
"""As shares of the reach: what a moment is weighed against a force with, and the lever under which a force
is faded out, since the joints hardly sense it."""


class Tool(Record):
    count: int
    """Of the joints that move it."""
    reach: float
    at_zero: Triple
    position: Triple
    anchors: Annotated[Array[Triple], MAX_ARM_JOINTS]
    jacobian: Annotated[Array[ArmJoints], 6]
    """Velocity, then angular velocity."""
    force: Triple
    moment: Triple
    column: ArmJoints
    solver: LeastSquares

    def __init__(self, model: ArmModel, frame: Frame | None = None) -> None:
        """`frame` is another one on the tool's link, to stand for it."""
        self.reach, self.at_zero[:] = size_of(model).reach, (frame or model.tool).position

    @compiled
    def locate(self, body: Dynamics) -> None:
        self.count = body.tool_link
        store(self.position, body.carried(self.at_zero))
        for joint in range(self.count):
            axis, anchor = vec3(body.axes[joint]), body.anchor_of(joint)
            velocity = cross(axis, minus(vec3(self.position), anchor))
            store(self.anchors[joint], anchor)
            for row in range(3):
                self.jacobian[row][joint], self.jacobian[3 + row][joint] = velocity[row], axis[row]

    @compiled
    def turn(self, body: Dynamics) -> Mat3:
        """From the zero pose."""
        return mat3(body.rotations[self.count])

    @compiled
    def rate(self, row: int, dq: Floats) -> float:
        total = 0.0
        for joint in range(self.count):
            total += self.jacobian[row][joint] * dq[joint]
        return total

    @compiled
    def manipulability(self) -> float:
        """As `base.models.sizing.manipulability`."""
        rows = 6 if self.count >= 6 else 3
        self.solver.begin(rows, 0.0)
        for joint in range(self.count):
            self._take_column(joint, 1.0 / self.reach, 1.0)
            self.solver.add(self.column, 0.0, 1.0)
        return self.solver.root_of_determinant()

    @compiled
    def explain(self, effort: Floats, first: int) -> None:
        """Finds the `force` and the `moment` at the tool that would cause these joint efforts."""
        solver, arm = self.solver, _MOMENT_ARM * self.reach
        solver.begin(6, (_WEAKEST_LEVER * self.reach) ** 2)
        for joint in range(self.count):
            self._take_column(joint, 1.0, arm)
            solver.add(self.column, effort[first + joint], 1.0)
        solver.solve()
        store(self.force, vec3(solver.x))
        store(self.moment, scaled(arm, (solver.x[3], solver.x[4], solver.x[5])))

    @compiled
    def torque(self, joint: int, force: Vec3, moment: Vec3) -> float:
        """What a wrench at the tool does to one joint."""
        total = 0.0
        for row in range(3):
            total += self.jacobian[row][joint] * force[row] + self.jacobian[3 + row][joint] * moment[row]
        return total

    @compiled
    def _take_column(self, joint: int, linear: float, angular: float) -> None:
        for row in range(6):
            self.column[row] = (linear if row < 3 else angular) * self.jacobian[row][joint]
