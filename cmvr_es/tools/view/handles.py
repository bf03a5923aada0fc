"""The page's inputs, for a wholly simulated rig: a handle on each hand, a gripper slider, and keys."""

from collections import deque
from collections.abc import Callable, Coroutine, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import viser

from cmvr_es.base.joints import Side, Vector
from cmvr_es.base.proposals import Pose
from cmvr_es.tools.view.stage import Stage
from cmvr_es.tools.view.steering import Steering
from cmvr_es.tools.view.wearing import Wish

_NUDGE = 0.01
"""Metres."""
KEYS: dict[Any, tuple[str, Vector]] = {  # viser's camera has W, A, S, D, Q, E and the arrows.
    "I": ("forward", (_NUDGE, 0.0, 0.0)),
    "K": ("back", (-_NUDGE, 0.0, 0.0)),
    "J": ("left", (0.0, _NUDGE, 0.0)),
    "L": ("right", (0.0, -_NUDGE, 0.0)),
    "U": ("up", (0.0, 0.0, _NUDGE)),
    "O": ("down", (0.0, 0.0, -_NUDGE)),
}
_MOST_WAITING = 64


class _Hand:
    def __init__(self, server: viser.ViserServer, stage: Stage, side: Side) -> None:
        self.steering, self.is_held = Steering(stage, side), False
        self.moved_to: Pose | None = None
        self.gizmo = server.scene.add_transform_controls(
            f"/hand_{side}", 0.2, depth_test=False, visible=False
        )

    def show(self) -> None:
        if self.moved_to:
            self.steering.move(self.moved_to)
            self.moved_to = None
        if not self.is_held:  # A handle that was let go out of reach comes back to the hand.
            self.gizmo.position, self.gizmo.wxyz = map(np.array, self.steering.hand)
        self.gizmo.visible = True


class Handles:
    """viser's thread only queues what happened. `update`, in the view's loop, does the work."""

    def __init__(self, server: viser.ViserServer, stage: Stage) -> None:
        self._hands = {side: _Hand(server, stage, side) for side in stage.draggable}
        self._last = next(iter(self._hands.values()))
        """The keys move the hand that was last touched."""
        self._waiting: deque[Callable[[], None]] = deque(maxlen=_MOST_WAITING)
        for hand in self._hands.values():
            hand.gizmo.on_update(self._queued(partial(self._drag, hand)))
        for key, (way, offset) in KEYS.items():
            command = server.gui.add_command(f"Hand {way}", hotkey=key)
            command.on_trigger(self._queued(partial(self._nudge, offset)))
        server.gui.add_command("Close or open the grip", hotkey="G").on_trigger(self._queued(self._toggle))

    @property
    def closures(self) -> dict[Side, float]:
        """For the page's sliders, once there is a pose."""
        return {side: hand.steering.closure for side, hand in self._hands.items() if hand.gizmo.visible}

    def slide(self, side: Side, closure: float) -> None:
        if hand := self._hands.get(side):
            self._last = hand
            self._waiting.append(partial(hand.steering.close, closure))

    def update(self, poses: Mapping[Side, Vector]) -> Iterator[Wish]:
        if poses.keys() != self._hands.keys():
            self._waiting.clear()
            return
        for side, hand in self._hands.items():
            hand.steering.see(poses[side])
        while self._waiting:
            self._waiting.popleft()()
        for hand in self._hands.values():
            hand.show()
            if wish := hand.steering.news():
                yield wish

    def _queued(
        self, react: Callable[[Any], Callable[[], None]]
    ) -> Callable[[Any], Coroutine[Any, Any, None]]:
        """`react` reads the event at once, and returns what is to be done about it."""

        async def callback(event: Any) -> None:  # Async, so that viser keeps the events in order.
            if event.client is not None:  # Not one of our own updates.
                self._waiting.append(react(event))

        return callback

    def _drag(self, hand: _Hand, event: viser.TransformControlsEvent) -> Callable[[], None]:
        self._last, hand.is_held = hand, event.phase != "end"
        pose = Pose(tuple(hand.gizmo.position.tolist()), tuple(hand.gizmo.wxyz.tolist()))
        return partial(setattr, hand, "moved_to", pose)

    def _nudge(self, offset: Vector, _: object) -> Callable[[], None]:
        return partial(self._last.steering.nudge, offset)

    def _toggle(self, _: object) -> Callable[[], None]:
        steering = self._last.steering
        return lambda: steering.close(float(steering.closure < 0.75))
