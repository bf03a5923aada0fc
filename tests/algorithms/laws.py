"""The control laws' machine code, with plain values in and out."""

from cmvr_es.algorithms.drag import Drag
from cmvr_es.algorithms.effort import MomentSolver
from cmvr_es.base.joints import ArmReading, zeros
from cmvr_es.base.models.loading import load_model
from cmvr_es.base.settings.loading import load_robot_settings
from cmvr_es.control.robot.controller import RobotController
from tests.entries import Values, compensate, feed_back, solve

GROUPS = ("shoulder", "elbow", "wrist", "gripper")


def compensation(algorithm, q, dq):
    compensate(algorithm, Values(q), Values(dq))
    terms = {
        "dynamics": algorithm.body.torque,
        "friction": algorithm.friction,
        "stiction": algorithm.stiction,
    }
    return {name: torque[:8] for name, torque in terms.items()}


def feedback(algorithm, moments, errors):
    feed_back(algorithm, moments, Values(errors), torque := Values())
    return torque.each[:8]


def moments_of(solver, q, effort):
    solve(solver, Values(q), Values(effort))
    found = solver.moments
    return dict(zip(GROUPS, (found.shoulder[:], found.elbow, found.wrist[:], found.gripper), strict=True))


class FollowerLaw:
    """From measured torque to moments: the robot's own step, and then the exoskeleton's solver."""

    def __init__(self, side):
        model = load_model(f"openarm_{side}")
        settings = load_robot_settings(None, {"arms": side})
        self._robot = RobotController(settings, [model], 800.0, True)
        self._robot.followers[0].drag = Drag(settings.arm(side))  # The original takes no drag out.
        self._solver = MomentSolver(model)

    def __call__(self, q, dq, measured):
        robot = self._robot
        robot.io.tick.readings[0].take(ArmReading(0.0, q, dq, measured, zeros(8), (False,) * 8))
        robot.step()
        dynamics, effort = robot.followers[0].support[:8], robot.io.outputs.effort[:8]
        return {"dynamics": dynamics, "effort": effort, "moment": moments_of(self._solver, q, effort)}
