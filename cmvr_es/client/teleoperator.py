"""Lets any leader drive the robot as the exoskeleton does. docs/how-to/leaders.md is the manual."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NoReturn

from cmvr_es.base.errors import InputError
from cmvr_es.base.joints import Side, Vector, zeros
from cmvr_es.base.messages import OperationKind, RobotMode
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.proposals import Pose
from cmvr_es.client.errors import ASK_AGAIN, LeaseError, LeaseLostError
from cmvr_es.client.kinematics import angle_between, check_pose
from cmvr_es.client.leader_link import LeaderLink
from cmvr_es.client.operating import Operate, Operator
from cmvr_es.client.robot import FetchRefusals, Observer, Robot
from cmvr_es.client.values import Numbers, vector
from cmvr_es.wire.stream import ConnectCameras

LARGEST_TURN, LARGEST_SHIFT = 0.5, 0.15
"""Radians and metres from one target to the next. No hand is that quick, so more is a fault of the leader."""
_LONGEST_STEP = 0.1
"""Radians that one tool pose may move a joint, which tames the arm near a singularity."""
_ENGAGE_AGAIN = "Call engage() to go on."


class Teleoperator(Observer, Operator):
    """Streams a person's motion. The arm brakes when targets stop coming, and only `engage` resumes."""

    def __init__(
        self,
        link: LeaderLink,
        fetch_refusals: FetchRefusals,
        models: Mapping[Side, ArmModel],
        operate: Operate,
        cameras: ConnectCameras | None = None,
    ) -> None:
        super().__init__(link, fetch_refusals, cameras)
        self._operate = operate
        self._leader, self._robot = link, Robot(link, fetch_refusals, models, operate)
        self._grippers = {m.joint_names[m.gripper] for m in models.values() if m.gripper is not None}
        self._target: Vector = ()
        self._poses: dict[int, Pose] = {}
        """The last that each arm was asked for, by its first joint. It may be out of reach."""

    async def engage(self, q: Numbers | None = None) -> Vector:
        """Takes the lease, and returns the first target: `q`, or else where the arm is. Send at once.

        The robot goes slowly to meet the targets, and then follows them. Raises `LeaseError` if it refuses.
        """
        target = (await self.state()).reference if q is None else self._finite(q)
        await self._leader.engage(target)
        self._target, self._poses = target, {}
        return target

    async def disengage(self) -> None:
        """Gives the lease back, if it is held. The arm brakes and holds."""
        await self._leader.release("it called disengage()")

    async def home(self) -> None:
        """Disengages, and waits while the arm goes slowly to its home pose. Cancelling it stops the arm."""
        await self._leader.release("it called home()")
        await self._ask(OperationKind.HOME)

    async def send(self, q: Numbers) -> None:
        """The next target, for all joints. It does not wait. Raises `LeaseLostError` after any stop."""
        await self._aim(self._finite(q))
        self._poses = {}

    async def send_pose(
        self,
        position: Numbers,
        orientation: Numbers = (),
        *,
        gripper: float | None = None,
        arm: Side | None = None,
    ) -> Vector:
        """As `send`, for one arm's tool in the base frame. Returns the joint target that it came to.

        The arm goes as near as it can from where it is. Left out, the orientation is free and the gripper
        stays.
        """
        kinematics, joints = self._robot._arm(arm)
        goal = Pose(vector(position, "xyz", "position"), vector(orientation, "wxyz", "orientation", True))
        check_pose(goal)
        with _in_a_leaders_words():
            self._leader.check_lease()
        q = list(self._target)
        if gripper is not None:
            if not (names := self._grippers.intersection(self.joints[joints])):
                raise InputError("this arm has no gripper. Leave gripper out.")
            q[self.joints.index(names.pop())] = gripper
        seed = self._finite(q)[joints]
        actual = kinematics.tool_pose(seed)
        last = self._poses.get(joints.start, actual)
        if (shift := math.dist(goal.position, last.position)) > LARGEST_SHIFT:
            await self._refuse_jump("the tool's target", shift, LARGEST_SHIFT, "m")
        turn = (
            angle_between(goal.orientation, last.orientation or actual.orientation) if goal.orientation else 0
        )
        if turn > LARGEST_TURN:
            await self._refuse_jump("the tool's target", turn, LARGEST_TURN, "rad")
        q[joints] = kinematics.approach(goal, seed, _LONGEST_STEP)
        await self._aim(tuple(q))
        self._poses[joints.start] = goal
        return self._target

    async def effort(self) -> Vector:
        """Nm with which each joint presses on the world. Zero unless it is valid, fresh and being led."""
        state, link = await self.state(), self._leader
        is_felt = link.has_lease and link.is_fresh and state.mode is RobotMode.FOLLOWING
        return state.effort if is_felt and state.effort else zeros(len(self.joints))

    async def tool_pose(self, q: Numbers | None = None, *, arm: Side | None = None) -> Pose:
        """In the base frame, at `q` or else as measured. With two arms, say which."""
        return await self._robot.tool_pose(q, arm=arm)

    async def estop(self, reason: str = "estop() was called") -> None:
        """Latches the robot's software stop, engaged or not. It is no physical emergency stop."""
        await self._robot.estop(reason)

    def _finite(self, q: Numbers) -> Vector:
        if not math.isfinite(sum(target := vector(q, self.joints, "q"))):
            raise InputError("the target holds NaN or infinity. Give finite numbers.")
        return target

    async def _aim(self, target: Vector) -> None:
        with _in_a_leaders_words():
            self._leader.check_lease()
        for name, new, old in zip(self.joints, target, self._target, strict=True):
            if abs(new - old) > LARGEST_TURN and name not in self._grippers:
                await self._refuse_jump(f"the target of {name}", abs(new - old), LARGEST_TURN, "rad")
        with _in_a_leaders_words():
            await self._leader.aim(target)
        self._target = target

    async def _refuse_jump(self, what: str, size: float, most: float, unit: str) -> NoReturn:
        reason = f"{what} jumped by {size:.2f} {unit}, and the limit is {most:g}"
        await self._leader.abandon(reason)
        raise LeaseLostError(f"the lease was lost: {reason}. Call engage(q) to go there slowly.")


@contextmanager
def _in_a_leaders_words() -> Iterator[None]:
    """The link's advice is for planners."""
    try:
        yield
    except LeaseLostError as error:
        raise LeaseLostError(f"{str(error).removesuffix(ASK_AGAIN)}. {_ENGAGE_AGAIN}") from None
    except LeaseError:
        raise LeaseError("this leader is not engaged: call engage() first") from None
