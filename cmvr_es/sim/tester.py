"""The person at an emulated arm, who does what `cmvr-es hand` says.

This runs in Trio while the simulator's thread steps the physics, so it changes only what that merely reads.
"""

import math

import trio

from cmvr_es.base.errors import CmvrError, InputError
from cmvr_es.base.joints import Vector
from cmvr_es.edges.control import Answer
from cmvr_es.sim.hand import amount_in
from cmvr_es.sim.operator import READY
from cmvr_es.sim.rig import Rig

_POLL, _MOVE, _POWER_OFF = 0.005, 1.5, 0.5
"""Seconds: between looks, for a wearer's move, and for the motors to go dead."""
_WEARER_SPEED = 0.8
"""Rad/s, on average."""
_LONGEST_MOVE = 3.0
"""Seconds. `cmvr-es hand` waits only 5 for its answer."""
_LOADING_STEPS, _LOADING_STEP = 25, 0.02
"""A weight or a push comes on gently, in so many steps of so many seconds."""
_MOST_PUSH, _MOST_WEIGHT = 10.0, 6.0
"""Nm, and kg."""
_SPONGE = 0.4
"""The share of the gripper's stroke that it fills."""


class Tester:
    def __init__(self, rig: Rig) -> None:
        self._rig, self._weight, self._busy = rig, 0.0, trio.Lock()
        self._stops = rig.plant.stops.copy()

    async def take_order(self, command: str, _request: Answer) -> Answer:
        """A control-socket handler, which answers once the action is done."""
        try:
            async with self._busy:
                await self._do(command.split())
        except CmvrError as error:
            return {"ok": False, "error": str(error), "bad_input": isinstance(error, InputError)}
        return {"ok": True}

    async def _do(self, words: list[str]) -> None:
        rig = self._rig
        match words:
            case ["power-off" | "power-on" | "power-cycle" as switch]:
                await self._switch(switch)
            case ["release"]:
                await self._release()
            case ["let-go"]:
                rig.hand.release()
                if rig.wearer:
                    rig.glide(self._pose, _POLL, grip=0.0)
            case ["push" | "hang" | "sponge" as action, *_] if rig.wearer:
                raise InputError(
                    f"{action} is for the robot. Give its settings, or move the wearer with turn."
                )
            case ["push", name, way, *amount] if len(amount) <= 1:
                index, sign = rig.hand.direction(name, way)
                await self._load(
                    self._weight, {index: sign * amount_in(amount, 2.0, "a torque", "Nm", _MOST_PUSH)}
                )
            case ["hang", *amount] if len(amount) <= 1:
                await self._load(amount_in(amount, 1.0, "a mass", "kg", _MOST_WEIGHT), {})
            case ["sponge"]:
                self._insert_sponge()
            case _:
                await self._move(words)

    @property
    def _pose(self) -> Vector:
        return tuple(self._rig.plant.angles[: self._rig.plant.count])

    async def _switch(self, switch: str) -> None:
        core = self._rig.core
        if switch != "power-on":
            core.is_unpowered = True
            await trio.sleep(_POWER_OFF)
        if switch != "power-off" and core.is_unpowered:
            for motor in self._rig.motors:
                motor.power_up()
            core.is_unpowered = False

    async def _move(self, words: list[str]) -> None:
        """A passive arm is placed exactly. A live exoskeleton is led through its wearer's soft grip."""
        rig = self._rig
        goal = rig.hand.goal_for(words, self._pose, from_zero=not rig.is_enabled)
        if rig.is_enabled and not rig.wearer:
            raise CmvrError(
                "the motors are enabled, and hold the robot's pose. Use push, or send torque-off."
            )
        if rig.is_enabled:
            await self._lead(goal)
            return
        rig.hand.obey(words, self._pose)
        if rig.wearer and rig.wearer.still_from == -math.inf:
            rig.glide(goal, _POLL, grip=1.0)  # So that they do not snatch the arm when torque comes on.
        while rig.hand.is_moving:
            await trio.sleep(_POLL)

    async def _lead(self, goal: Vector) -> None:
        rig, pose = self._rig, self._pose
        assert rig.wearer
        if not rig.wearer.grip:  # They take hold where the arm has come to rest.
            rig.glide(pose, _POLL, grip=0.0)
            await trio.sleep(10 * _POLL)
        distance = max(abs(there - here) for there, here in zip(goal, pose, strict=True))
        rig.glide(goal, seconds := min(max(_MOVE, distance / _WEARER_SPEED), _LONGEST_MOVE), grip=1.0)
        await trio.sleep(seconds)

    async def _load(self, weight: float, pushes: dict[int, float]) -> None:
        plant, before = self._rig.plant, self._weight
        starts = {joint: plant.pull[joint] for joint in pushes}
        for step in range(1, _LOADING_STEPS + 1):
            done = step / _LOADING_STEPS
            plant.hang(before + done * (weight - before))
            for joint, start in starts.items():
                plant.pull[joint] = start + done * (pushes[joint] - start)
            await trio.sleep(_LOADING_STEP)
        self._weight = weight

    def _insert_sponge(self) -> None:
        model = self._rig.model
        if (gripper := model.gripper) is None:
            raise InputError("this arm has no gripper to hold a sponge.")
        opened, closed = model.joints[gripper].range
        if self._pose[gripper] > (met_at := closed + _SPONGE * (opened - closed)):
            raise CmvrError("the sponge does not fit between the fingers. Open the gripper first.")
        self._rig.plant.stops[gripper, 1] = met_at

    async def _release(self) -> None:
        """Undoes every action but the power's."""
        rig = self._rig
        rig.hand.release()
        if wearer := rig.wearer:
            if wearer.glide.seconds:
                await self._lead(tuple(wearer.mirror * angle for angle in READY))
                wearer.begin_again()
            return
        rig.plant.stops[:] = self._stops
        if self._weight or any(rig.plant.pull[:]):
            await self._load(0.0, dict.fromkeys(range(rig.plant.count), 0.0))
