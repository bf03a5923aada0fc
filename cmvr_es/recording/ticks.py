"""Encodes the ring's records as `Tick` messages, many at a time. `recording.inputs` is the way back."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from cmvr_es.algorithms.obstacles import ObstacleSet
from cmvr_es.base.faults import Objection
from cmvr_es.base.joints import Vector
from cmvr_es.base.proposals import PASSED
from cmvr_es.control.robot.records import RobotTick, SlotRecord
from cmvr_es.control.tick import Tick
from cmvr_es.control.ume.attitude import ImuSample
from cmvr_es.control.ume.records import UmeTick, ViewRecord
from cmvr_es.recording.columns import Column, Values, bytes_of, changes, joined, nested, numbers, runs, words
from cmvr_es.recording.schema import class_named

Fields = dict[str, Any]
"""A message's keyword arguments. None leaves a field unset."""
R = TypeVar("R", RobotTick, UmeTick)


class TickEncoder(ABC, Generic[R]):
    """Takes an array of one edge's records, whose texts this process must know."""

    kind: type[R]

    def __init__(self) -> None:
        self.dtype = np.dtype(self.kind)
        self._last_link = b""

    def ticks(self, rows: Values, guidance: Mapping[int, bytes]) -> Column:
        """Each call goes on from the last, since the link is left out for as long as it stays the same."""
        return [data for run in runs(self._lengths(rows)) for data in self._ticks(rows[run], guidance)]

    def outputs(self, rows: Values) -> Column:
        """The `Outputs` messages alone."""
        return [data for run in runs(self._lengths(rows)) for data in joined(*self._outputs(rows[run]))]

    def _lengths(self, rows: Values) -> list[Values]:
        """All that decides how long a list of numbers is."""
        return [rows["tick"]["readings"]["count"], rows["tick"]["arms"]["command"]["count"]]

    @abstractmethod
    def _link_keys(self, rows: Values) -> list[Values]: ...

    @abstractmethod
    def _link(self, rows: Values, guidance: Mapping[int, bytes]) -> Column: ...

    def _own_inputs(self, rows: Values) -> list[Column]:
        return []

    @abstractmethod
    def _arm_numbers(self, rows: Values, arm: int) -> dict[str, Values]: ...

    @abstractmethod
    def _own_outputs(self, rows: Values) -> list[Column]: ...

    def _words(self, message: str, rows: Values, keys: list[Values], say: Callable[[R], Fields]) -> Column:
        """`keys` must cover all that `say` reads."""
        return words(
            message,
            keys,
            lambda row: say(self.kind.from_buffer_copy(rows[row : row + 1].view(np.uint8).data)),
        )

    def _ticks(self, rows: Values, guidance: Mapping[int, bytes]) -> Column:
        tick: Values = rows["tick"]
        timing = {name: tick[name] for name in ("time", "woke_late", "took")}
        order_keys = [tick["order_count"], tick["orders"], tick["exiting"], tick["deadman"]["reason"]]
        inputs = [
            *(self._reading(rows, arm) for arm in range(tick["arm_count"][0])),
            self._new_links(rows, guidance),
            numbers("Inputs", deadman_until=tick["deadman"]["until"]),
            self._words("Inputs", rows, order_keys, lambda record: _orders(record.tick)),
            *self._own_inputs(rows),
        ]
        return joined(
            numbers("Tick", index=tick["number"], **timing),
            nested("Tick", "inputs", *inputs),
            nested("Tick", "outputs", *self._outputs(rows)),
        )

    def _reading(self, rows: Values, arm: int) -> Column:
        reading = rows["tick"]["readings"][:, arm]
        lists = _lists(reading, "count", "q", "dq", "torque", "temperature", "driven")
        scalars = {name: reading[name] for name in ("time", "busy", "lost_replies")}

        def worded(record: Any) -> dict[str, Any]:
            plain = record.tick.readings[arm].plain()
            return {"fault": plain.fault, "stalled_for": plain.stalled_for}

        fault = self._words("Reading", rows, [reading["fault"]], worded)
        return nested("Inputs", "arms", numbers("Reading", **scalars, **lists), fault)

    def _new_links(self, rows: Values, guidance: Mapping[int, bytes]) -> Column:
        keys: list[Values] = self._link_keys(rows)
        first, last = (b"".join(bytes_of(key)[row].tobytes() for key in keys) for row in (0, -1))
        new = np.flatnonzero([first != self._last_link, *changes(keys).tolist()])
        self._last_link, column = last, [b""] * len(rows)
        if len(new):
            for row, data in zip(new.tolist(), self._link(_picked(rows, new), guidance), strict=True):
                column[row] = data
        return column

    def _outputs(self, rows: Values) -> list[Column]:
        tick: Values = rows["tick"]
        keys: list[Values] = [rows["outputs"]["mode"], tick["reason"], tick["order_count"], tick["refusals"]]

        def say(record: R) -> Fields:
            refusals = [str(refusal) for refusal in record.tick.refusals[: record.tick.order_count]]
            return {"mode": record.outputs.mode, "reason": str(record.tick.reason), "refusals": refusals}

        arms: list[Column] = [self._arm_output(rows, arm) for arm in range(tick["arm_count"][0])]
        return [*arms, self._words("Outputs", rows, keys, say), *self._own_outputs(rows)]

    def _arm_output(self, rows: Values, arm: int) -> Column:
        output = rows["tick"]["arms"][:, arm]
        lists = _lists(output["command"], "count", "q", "dq", "kp", "kd", "torque")
        lists |= self._arm_numbers(rows, arm)
        switch = self._words(
            "ArmOutput", rows, [output["switch"]], lambda r: {"switch": r.tick.arms[arm].switch.value}
        )
        return nested("Outputs", "arms", numbers("ArmOutput", **lists), switch)


class UmeEncoder(TickEncoder[UmeTick]):
    kind = UmeTick

    def _lengths(self, rows: Values) -> list[Values]:
        counts = [rows["robot"]["state"][name] for name in ("count", "torque_count", "effort_count")]
        return [*super()._lengths(rows), *counts, rows["outputs"]["intent"]["target"]["count"]]

    def _link_keys(self, rows: Values) -> list[Values]:
        return [rows["robot"]]

    def _link(self, rows: Values, guidance: Mapping[int, bytes]) -> Column:
        view, state = rows["robot"], rows["robot"]["state"]
        names = ("session", "has_released", "released_engagement", "released_because", "problem")
        columns = [
            numbers("RobotView", **{name: view[name] for name in ("received_at", "held_up", "round_trip")}),
            self._words(
                "RobotView", rows, [view[name] for name in names], lambda record: _view(record.robot)
            ),
        ]
        if state["count"][0]:
            values = {
                name: state[name] for name in ("time", "age", "engagement", "effort_valid", "held_back")
            }
            values |= _lists(state, "count", "q", "dq", "reference")
            values |= _lists(state, "torque_count", "torque") | _lists(state, "effort_count", "effort")
            said = self._words(
                "RobotState",
                rows,
                [state["mode"], state["effort_source"]],
                lambda r: {"mode": r.robot.state.mode, "effort_source": r.robot.state.effort_source},
            )
            columns.append(nested("RobotView", "state", numbers("RobotState", **values), said))
        return nested("Inputs", "robot", *columns)

    def _own_inputs(self, rows: Values) -> list[Column]:
        return [self._words("Inputs", rows, [rows["imu"]], lambda record: _imu(record.imu))]

    def _arm_numbers(self, rows: Values, arm: int) -> dict[str, Values]:
        """The target is in the robot's joints. Its arms have as many as each other, if not as ours."""
        target = _lists(rows["outputs"]["intent"]["target"], "count", "q")["q"]
        return {
            "feedback": rows["outputs"]["feedback"][:, _own_joints(rows, arm)],
            "target": np.array_split(target, rows["tick"]["arm_count"][0], axis=1)[arm],
        }

    def _own_outputs(self, rows: Values) -> list[Column]:
        outputs, intent = rows["outputs"], rows["outputs"]["intent"]
        return [
            numbers(
                "Outputs",
                engagement=intent["engagement"],
                target_time=intent["sampled_at"],
                feedback_level=outputs["feedback_level"],
                clutched=outputs["is_clutched"],
            ),
            self._words(
                "Outputs",
                rows,
                [outputs["feedback_problem"]],
                lambda r: {"feedback_problem": str(r.outputs.feedback_problem)},
            ),
        ]


class RobotEncoder(TickEncoder[RobotTick]):
    kind = RobotTick

    def _lengths(self, rows: Values) -> list[Values]:
        slot = rows["slot"]
        return [*super()._lengths(rows), slot["setpoint"]["target"]["count"], slot["has_planner"]]

    def _link_keys(self, rows: Values) -> list[Values]:
        return [rows["slot"], rows["guidance_number"]]

    def _link(self, rows: Values, guidance: Mapping[int, bytes]) -> Column:
        slot, setpoint = rows["slot"], rows["slot"]["setpoint"]
        columns = [self._words("Authority", rows, [slot["permit"], slot["reason"]], lambda r: _slot(r.slot))]
        if slot["has_planner"][0]:
            courses = [_course(guidance.get(number)) for number in rows["guidance_number"].tolist()]
            columns.append(
                nested("Authority", "course", numbers("Course", heard_at=slot["heard_at"]), courses)
            )
        elif setpoint["target"]["count"][0]:
            values = {name: setpoint[name] for name in ("sequence", "received_at", "expires_at")}
            values |= _lists(setpoint["target"], "count", "q", "dq")
            columns.append(nested("Authority", "setpoint", numbers("Setpoint", **values)))
        return nested("Inputs", "authority", *columns)

    def _arm_numbers(self, rows: Values, arm: int) -> dict[str, Values]:
        return {name: rows["outputs"][name][:, _own_joints(rows, arm)] for name in ("reference", "effort")}

    def _own_outputs(self, rows: Values) -> list[Column]:
        outputs, permit = rows["outputs"], rows["outputs"]["permit"]
        engagement = np.where(permit["epoch"], permit["engagement"], 0)
        return [
            numbers("Outputs", engagement=engagement, effort_valid=outputs["effort_valid"]),
            self._words("Outputs", rows, [outputs["gate"]], lambda record: _gate(record.outputs.gate)),
        ]


def encoder_for(edge: str) -> RobotEncoder | UmeEncoder:
    return UmeEncoder() if edge == "ume" else RobotEncoder()


def _picked(rows: Values, indices: NDArray[np.intp]) -> Values:
    """As `rows[indices]`, which would copy field by field."""
    return bytes_of(rows)[indices].view(rows.dtype)[:, 0]


def _own_joints(rows: Values, arm: int) -> slice:
    count = rows["tick"]["readings"]["count"][0, arm]
    return slice(arm * count, (arm + 1) * count)


def _lists(records: Values, count: str, *names: str) -> dict[str, Values]:
    return {name: records[name][:, : records[count][0]] for name in names}


def _orders(tick: Tick) -> Fields:
    orders = [
        {"control": order.control, "reason": order.reason, "session": order.session or None}
        for order in tick.orders[: tick.order_count]
    ]
    return {"orders": orders, "exiting": tick.exiting, "deadman_reason": tick.deadman.reason}


def _imu(sample: ImuSample) -> Fields:
    fields = {name: getattr(sample, name) for name in ("count", "time", "corrupt_count", "problem")}
    return {"imu": fields | {"gravity": sample.gravity[:]} if any(fields.values()) else None}


def _view(view: ViewRecord) -> Fields:
    released = {"reason": view.released_because, "engagement": view.released_engagement}
    return {
        "session": view.session or None,
        "released": released if view.has_released else None,
        "problem": view.problem,
    }


def _slot(slot: SlotRecord) -> Fields:
    permit = {name: getattr(slot.permit, name) for name in ("epoch", "session", "kind", "engagement")}
    return {"permit": permit if slot.permit.epoch else None, "reason": str(slot.reason)}


def _gate(gate: Objection) -> Fields:
    finding = gate.finding()
    return {"gate": None if finding == PASSED else finding._asdict()}


@lru_cache(maxsize=2)
def _course(guidance: bytes | None) -> bytes:
    """All of a `Course` but its heartbeat, which is all that changes in most."""
    plan, (tracks, expires_at, doubt) = pickle.loads(guidance) if guidance else (None, ObstacleSet())
    if plan:
        plan = plan._asdict()
        times, q, dq = plan.pop("spline")
        plan |= {"times": times, "q": _vectors(q), "dq": _vectors(dq)}
    obstacles = [track._asdict() | {"centres": _vectors(track.centres)} for track in tracks]
    course = class_named("Course")(
        plan=plan, obstacles=obstacles, expires_at=expires_at, doubt=doubt and doubt._asdict()
    )
    return bytes(course.SerializeToString())


def _vectors(rows: tuple[Vector, ...]) -> list[Fields]:
    return [{"values": row} for row in rows]
