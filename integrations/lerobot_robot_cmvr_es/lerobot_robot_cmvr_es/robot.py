"""LeRobot's Robot, as a planner of robot-edge."""

import math
import time
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any, NamedTuple

from lerobot.robots import Robot
from lerobot.utils.errors import DeviceAlreadyConnectedError, DeviceNotConnectedError

from cmvr_es import client
from lerobot_robot_cmvr_es.config import CmvrEsConfig

TARGET_TIME = 1 / 30
"""Seconds in which each target is due. The gate goes after it until the next takes over, at any rate."""
PAUSE, FAR = 1.0, 0.2
"""After so many seconds without an action, one that is so many radians away is approached slowly."""


class _Layout(NamedTuple):
    arms: tuple[str, ...]
    joints: tuple[str, ...]
    cameras: dict[str, tuple[int, int]]


class CmvrEs(Robot):
    """Actions and observations are `JOINT.pos` in radians, and each camera's RGB picture under its name.

    Only `connect` takes the lease. After any stop, every action raises until the next `connect`.
    """

    config_class = CmvrEsConfig
    name = "cmvr_es"
    supports_position_hold = True

    def __init__(self, config: CmvrEsConfig) -> None:
        super().__init__(config)
        self.config = config
        self._session = ExitStack()
        self._robot: client.BlockingRobot | None = None
        self._stopped: str | None = None
        self._sent_at, self._sequence = -math.inf, -1

    @cached_property
    def _layout(self) -> _Layout:
        """LeRobot asks for the features before it connects, so they come from a brief read-only session."""
        config = self.config
        with client.observe(config.address, settings=config.settings, tls=config.tls) as robot:
            return _Layout(robot.arms, robot.joints, dict(robot.cameras))

    @property
    def cameras(self) -> dict[str, tuple[int, int]]:
        """Each one's width and height. They belong to robot-edge, and LeRobot only counts them."""
        return self._layout.cameras

    @property
    def action_features(self) -> dict[str, type]:
        return {f"{joint}.pos": float for joint in self._layout.joints}

    @property
    def observation_features(self) -> dict[str, Any]:
        return self.action_features | {name: (h, w, 3) for name, (w, h) in self.cameras.items()}

    @property
    def is_connected(self) -> bool:
        return self._robot is not None

    @property
    def is_calibrated(self) -> bool:
        """Calibration is the robot's own, and `connect` fails unless it is the expected one."""
        return True

    def calibrate(self) -> None:
        raise client.CmvrError(
            "LeRobot cannot calibrate this robot. Run `cmvr-es calibrate` on its computer."
        )

    def configure(self) -> None:
        """Gains and limits are in the robot's settings, out of a planner's reach."""

    def connect(self, calibrate: bool = True) -> None:
        if self.is_connected:
            raise DeviceAlreadyConnectedError(f"{self} is already connected.")
        config, arms = self.config, self._layout.arms
        opening = client.connect(
            config.address,
            settings=config.settings,
            arms="both" if len(arms) > 1 else arms[0],
            tls=config.tls,
            think_timeout=config.think_timeout,
        )
        with ExitStack() as session:
            robot = session.enter_context(opening)
            for name in self.cameras:  # One that is still starting would hold up the first frame.
                robot.picture(name)
            robot.acquire()
            self._session, self._robot = session.pop_all(), robot
        self._stopped, self._sent_at, self._sequence = None, -math.inf, -1

    def disconnect(self) -> None:
        """The arm brakes and holds, and the lease is free."""
        self._robot = None
        self._session.close()

    def get_observation(self) -> dict[str, Any]:
        robot = self._connected()
        pictures = {name: self._picture(robot, name) for name in self.cameras}
        return dict(zip(self.action_features, robot.state().q, strict=True)) | pictures

    def send_action(self, action: dict[str, Any]) -> dict[str, Any]:
        """Returns the target. The gate may slow it, or clamp it by up to 2 degrees, and raises otherwise."""
        robot, names = self._connected(), self.action_features
        if self._stopped is not None:
            raise client.LeaseLostError(
                f"the robot has stopped, and stays so until connect(). {self._stopped}"
            )
        try:
            if missing := [name for name in names if name not in action]:
                raise client.InputError(
                    f"the action lacks {', '.join(missing)}. Give each joint, in radians."
                )
            target = {name: float(action[name]) for name in names}
            self._drive(robot, list(target.values()))
        except client.CmvrError as error:
            self._stop(robot, error)
            raise
        return target

    def _drive(self, robot: client.BlockingRobot, q: list[float]) -> None:
        # The gate may have ended the last target since it accepted it, and the next must not undo that.
        last = robot.status().answer
        is_ended = not last.gate.accepted and last.gate.reason is not client.Reason.RELEASED
        if last.sequence == self._sequence and is_ended:  # For a lost lease, the next call raises.
            raise client.RejectedError(last.gate)
        if time.monotonic() - self._sent_at > PAUSE and self._is_far(q, robot.state()):
            robot.move_to(q)
        # Timed from a state, so that the gate refuses a target which the network has held up.
        answer = robot.send([(TARGET_TIME, q)], since=robot.state())
        if not answer.gate.accepted:
            raise client.RejectedError(answer.gate)
        self._sent_at, self._sequence = time.monotonic(), answer.sequence

    def _is_far(self, q: list[float], state: client.RobotState) -> bool:
        joints = zip(self._layout.joints, q, state.reference, strict=True)
        return any(abs(goal - now) > FAR for name, goal, now in joints if not name.endswith("gripper"))

    def _picture(self, robot: client.BlockingRobot, name: str) -> Any:
        try:
            picture = robot.picture(name)
            if picture.age > self.config.max_picture_age:
                raise client.CmvrError(
                    f"the newest picture from camera {name} is {picture.age:.2f} s old. Check the camera "
                    "with `cmvr-es doctor`, or raise --robot.max_picture_age."
                )
        except client.CmvrError as error:
            self._stop(robot, error)
            raise
        return picture.rgb

    def _stop(self, robot: client.BlockingRobot, cause: client.CmvrError) -> None:
        self._stopped = self._stopped or f"The cause: {cause}"
        with suppress(client.LinkError):  # Without a link, the robot has stopped by itself.
            robot.release()

    def _connected(self) -> client.BlockingRobot:
        if self._robot is None:
            raise DeviceNotConnectedError(f"{self} is not connected. Call connect() first.")
        return self._robot
