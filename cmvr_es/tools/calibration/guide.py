"""The guided procedure for one arm. It only asks and reads: a person does all the moving."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple, Protocol

from cmvr_es.base.errors import CmvrError
from cmvr_es.base.joints import Vector
from cmvr_es.base.models.description import ArmModel
from cmvr_es.base.models.openarms import EXCHANGED_JOINTS, OPENARMS, how_to_choose, openarm_like
from cmvr_es.tools.calibration.gripper import Gripper
from cmvr_es.tools.calibration.instructions import TEST_MOVE, trial_move, zero_pose

MOST_TRIES = 5
LEAST_MOVE = math.radians(15.0)
MOST_WOBBLE = math.radians(1.5)
MOST_ZERO_ERROR = math.radians(4.0)
_SAMPLES, _SAMPLE_INTERVAL = 6, 0.04
_FOLD_MARGIN = math.radians(15.0)

Objection = Callable[[Vector], str | None]
"""Says what is wrong with the motors' angles as an answer to a step, if anything."""


class Person(Protocol):
    def tell(self, text: str) -> None: ...

    def ask(self, instruction: str) -> None:
        """Returns once they say that they have done it."""


class Findings(NamedTuple):
    offset: Vector
    direction: tuple[int, ...]
    gripper_travel: float | None
    warnings: tuple[str, ...]


class Guide:
    def __init__(
        self,
        model: ArmModel,
        gripper: Gripper | None,
        read_angles: Callable[[], Vector],
        sleep: Callable[[float], None],
        person: Person,
    ) -> None:
        self._model, self._gripper, self._person = model, gripper, person
        self._read_angles, self._sleep = read_angles, sleep
        self._names = [joint.name for joint in model.joints]
        self._arm = [index for index in range(len(model.joints)) if index != model.gripper]
        self._steps, self._step = len(self._arm) + (4 if gripper else 2), 0

    def run(self) -> Findings:
        self._person.tell("\n  ".join(["The zero pose:", *zero_pose(self._model)]))
        zero = self._measure("Hold the arm in the zero pose.", self._arm)
        direction = [1] * len(zero)
        for index in self._arm:
            direction[index] = self._direction(index, zero)
        again = self._measure("Hold the arm in the zero pose again.", self._arm, partial(self._strayed, zero))
        offset = [fmean(pair) for pair in zip(zero, again, strict=True)]
        travel, warnings = None, []
        if gripper := self._gripper:
            index, (closed, opened) = gripper.joint, self._gripper_ends(gripper.joint)
            direction[index] = gripper.opening if opened > closed else -gripper.opening
            offset[index] = closed - direction[index] * gripper.closed
            warnings.append(gripper.disagreement(travel := abs(opened - closed)))
        warnings += map(_fold_warning, self._names, offset)
        folded = tuple(math.remainder(angle, math.tau) for angle in offset)
        return Findings(folded, tuple(direction), travel, tuple(filter(None, warnings)))

    def _direction(self, index: int, zero: Vector) -> int:
        move, name = trial_move(self._model, index), self._names[index]
        instruction = (
            f"From the zero pose, turn only {name} (motor {index + 1} from the base) about "
            f"{_degrees(TEST_MOVE)}, {move.words}."
        )
        angles = self._measure(instruction, [index], partial(self._misturned, index, zero))
        direction = move.sign if angles[index] > zero[index] else -move.sign
        self._person.tell(f"  {name} turned {_degrees(angles[index] - zero[index])}: direction {direction}.")
        return direction

    def _gripper_ends(self, index: int) -> tuple[float, float]:
        closed = self._measure("Close the gripper fully, without squeezing.", [index])[index]

        def too_little(angles: Vector) -> str | None:
            if abs(travel := angles[index] - closed) >= LEAST_MOVE:
                return None
            return f"The gripper's motor, id {index + 1}, turned only {_degrees(travel)}. Open it further."

        opened = self._measure("Open the gripper fully.", [index], too_little)[index]
        self._person.tell(f"  The gripper opens {_degrees(opened - closed)}.")
        return closed, opened

    def _misturned(self, index: int, zero: Vector, angles: Vector) -> str | None:
        turned, names = [abs(now - then) for now, then in zip(angles, zero, strict=True)], self._names
        # A loose gripper may flop about. It matters only if it turns in place of this joint.
        others = [i for i in (range(len(zero)) if turned[index] < LEAST_MOVE else self._arm) if i != index]
        most, other = max(((turned[i], i) for i in others), default=(0.0, index))
        if turned[index] < LEAST_MOVE <= most:
            if {index, other} == EXCHANGED_JOINTS and (named := openarm_like(self._model)):
                return _other_openarm(self._model, named, index, other)
            return (
                f"The motor with id {other + 1} ({names[other]}) turned, not id {index + 1}. If you did turn "
                f"{names[index]}, the ids are swapped: give each motor its number from the base as its id."
            )
        if turned[index] < LEAST_MOVE:
            return (
                f"{names[index]} turned only {_degrees(turned[index])}. Turn it at least "
                f"{_degrees(LEAST_MOVE)}. If you did, check that this bus is the {self._model.side} arm's."
            )
        if most > turned[index] / 2.0:
            return f"{names[other]} is also {_degrees(most)} from the zero pose. Put it back."
        return None

    def _strayed(self, zero: Vector, angles: Vector) -> str | None:
        error, index = max((abs(angles[i] - zero[i]), i) for i in self._arm)
        if error <= MOST_ZERO_ERROR:
            return None
        return (
            f"{self._names[index]} is {_degrees(error)} from where it was in step 1. Correct it, or start "
            "again if step 1 was wrong."
        )

    def _measure(self, instruction: str, still: Sequence[int], check: Objection = lambda _: None) -> Vector:
        """The motors' mean angles, once the joints in `still` are still and `check` has no objection."""
        self._step += 1
        for _ in range(MOST_TRIES):
            self._person.ask(f"[{self._step}/{self._steps}] {instruction}")
            samples = []
            for _ in range(_SAMPLES):
                self._sleep(_SAMPLE_INTERVAL)
                samples.append(self._read_angles())
            tracks = list(zip(*samples, strict=True))
            angles = tuple(map(fmean, tracks))
            wobble, index = max((max(tracks[i]) - min(tracks[i]), i) for i in still)
            moving = f"{self._names[index]} moved {_degrees(wobble)} while it was read. Hold it still."
            if not (problem := moving if wobble > MOST_WOBBLE else check(angles)):
                return angles
            self._person.tell(f"  {problem}")
        raise CmvrError(f"step {self._step} failed {MOST_TRIES} times. {problem}")


def _other_openarm(model: ArmModel, named: str, asked: int, turned: int) -> str:
    (likely,) = OPENARMS.keys() - {named}
    return (
        f"The motor with id {turned + 1} turned, not id {asked + 1}. If the hand moved as asked, this is the "
        f"wrist of an {OPENARMS[likely]}, which has j6 and j7 in the other order from the {OPENARMS[named]} "
        f"in the settings. Stop, {how_to_choose(likely, model)}, and calibrate again. The ids are right as "
        "long as they count up from the base."
    )


def _fold_warning(name: str, offset: float) -> str | None:
    """At power-up a motor folds its angle to within half a turn of its own zero."""
    if math.pi - abs(math.remainder(offset, math.tau)) < _FOLD_MARGIN:
        return (
            f"{name}'s zero is half a turn from its motor's own, so it may read a full turn off after "
            "power-up. Remount the motor, or set its zero with Damiao's tool, and calibrate again."
        )
    if abs(offset) > math.pi:
        return f"{name} has counted a full turn since power-up. Cycle the motors' power in the zero pose."
    return None


def _degrees(angle: float) -> str:
    return f"{abs(math.degrees(angle)):.0f} degrees"
