"""The batch encoder, against the protobuf runtime given one record at a time."""

import pickle

import numpy as np
import pytest
import trio

from cmvr_es.base.proposals import PASSED, Obstacle, WorldState
from cmvr_es.control.ume.records import UmeTick
from cmvr_es.recording.columns import numbers
from cmvr_es.recording.schema import class_named
from cmvr_es.recording.ticks import encoder_for
from tests.planners import RAISED, bare_planner, frame, moved
from tests.recordings import recorded_world


def named(record, names):
    return {name: getattr(record, name) for name in names.split()}


def vectors(rows):
    return [{"values": row} for row in rows]


def view_of(view):
    state, fields = view.state, named(view, "received_at held_up round_trip problem")
    if state.count:
        fields["state"] = named(state, "time age mode engagement effort_source effort_valid held_back")
        fields["state"] |= {name: getattr(state, name)[: state.count] for name in ("q", "dq", "reference")}
        fields["state"] |= {
            "torque": state.torque[: state.torque_count],
            "effort": state.effort[: state.effort_count],
        }
    if view.has_released:
        fields["released"] = {"reason": view.released_because, "engagement": view.released_engagement}
    return fields | {"session": view.session or None}


def authority_of(slot, guidance):
    fields, target = {"reason": str(slot.reason)}, slot.setpoint.target
    if slot.permit.epoch:
        fields["permit"] = named(slot.permit, "epoch session kind engagement")
    if target.count:
        fields["setpoint"] = named(slot.setpoint, "sequence received_at expires_at")
        fields["setpoint"] |= {"q": target.positions, "dq": target.velocities}
    if slot.has_planner:
        plan, (tracks, expires_at, doubt) = pickle.loads(guidance)
        course = fields["course"] = {
            "heard_at": slot.heard_at,
            "expires_at": expires_at,
            "doubt": doubt and doubt._asdict(),
        }
        course["obstacles"] = [track._asdict() | {"centres": vectors(track.centres)} for track in tracks]
        if plan:
            course["plan"] = named(plan, "run aligning_until stopping_distance")
            course["plan"] |= {
                "times": plan.spline.times,
                "q": vectors(plan.spline.q),
                "dq": vectors(plan.spline.dq),
            }
    return fields


def expected(record, guidance):
    tick, out = record.tick, record.outputs
    readings, orders = tick.readings[: tick.arm_count], tick.orders[: tick.order_count]
    inputs = {
        "arms": [reading.plain()._asdict() for reading in readings],
        "orders": [named(order, "control reason") | {"session": order.session or None} for order in orders],
        "exiting": tick.exiting,
        "deadman_until": tick.deadman.until,
        "deadman_reason": tick.deadman.reason,
    }
    arms = [
        arm.command.plain()._asdict() | {"switch": arm.switch.value} for arm in tick.arms[: len(readings)]
    ]
    outputs = {"arms": arms, "mode": out.mode, "reason": str(tick.reason)}
    outputs["refusals"] = [str(refusal) for refusal in tick.refusals[: len(orders)]]
    if isinstance(record, UmeTick):
        inputs["robot"], lists = (
            view_of(record.robot),
            {"feedback": out.feedback, "target": out.intent.target.positions},
        )
        outputs |= {"engagement": out.intent.engagement, "target_time": out.intent.sampled_at}
        outputs |= {"feedback_level": out.feedback_level, "feedback_problem": str(out.feedback_problem)}
    else:
        inputs["authority"] = authority_of(record.slot, guidance.get(record.guidance_number))
        lists, gate = named(out, "reference effort"), out.gate.finding()
        outputs |= {
            "engagement": out.permit.epoch and out.permit.engagement,
            "effort_valid": out.effort_valid,
        }
        outputs["gate"] = None if gate == PASSED else gate._asdict()
    for index, arm in enumerate(arms):
        arm |= {name: values[index * 8 : index * 8 + 8] for name, values in lists.items()}
    return class_named("Tick")(
        index=tick.number, inputs=inputs, outputs=outputs, **named(tick, "time woke_late took")
    )


async def teleoperate(world):
    assert await world.ume.command("engage")
    assert await world.engage() is None
    await world.robot.command("disengage")
    await trio.sleep(0.1)
    world.ume.thread_stalled_until = world.robot.thread_stalled_until = trio.current_time() + 0.08
    await trio.sleep(0.2)
    await world.ume.command("estop")
    await trio.sleep(0.1)


async def plan(world):
    crate = Obstacle("crate", (0.1, 0.1, 0.1), (0.9, 0.0, 0.5), velocity=(0.0, 0.1, 0.0))
    async with bare_planner(world) as planner:
        await planner.go(RAISED)
        await planner.send(frame([(1.0, moved(j4=1.4))], world=WorldState((crate,), 0.5)))
        await planner.rest()
        await planner.send(frame([(1.0, RAISED)], world=WorldState((), 1.0, confidence=0.0)))
        await trio.sleep(0.1)


@pytest.mark.parametrize(
    ("act", "arms", "met"),
    [
        (teleoperate, "both", "fault orders refusals released setpoint session"),
        (plan, "right", "plan obstacles doubt"),
    ],
)
@pytest.mark.slow
async def test_it_gives_what_the_runtime_does(autojump_clock, tmp_path, act, arms, met):
    async with recorded_world(tmp_path, {"arms": arms}, {"arms": arms}) as world:
        for tape in world.tapes.values():
            tape.paused = True
        await act(world)
        batches, texts = {edge: tape.take() for edge, tape in world.tapes.items()}, []
    for edge, (rows, _, guidance, *_) in batches.items():
        encoder, link, last = encoder_for(edge), "robot" if edge == "ume" else "authority", None
        encoded = [
            data
            for start in range(0, len(rows), 37)
            for data in encoder.ticks(rows[start : start + 37], guidance)
        ]
        for row, data in enumerate(encoded):
            wanted = expected(encoder.kind.from_buffer_copy(rows[row : row + 1].view(np.uint8)), guidance)
            before, last = last, getattr(wanted.inputs, link).SerializeToString()
            if (tick := class_named("Tick").FromString(data)).inputs.WhichOneof("link") is None:
                assert before == last
                wanted.inputs.ClearField(link)
            assert tick == wanted
            texts.append(str(tick))
        assert len(encoded) == len(rows)
    assert set(met.split()) <= set(" ".join(texts).replace(":", " ").split())


def test_integers_of_every_length_share_a_batch():
    values = [0, 127, 128, 2**32, 2**64 - 1]
    column = numbers("Setpoint", sequence=np.array(values, np.uint64))
    assert [class_named("Setpoint").FromString(data).sequence for data in column] == values
